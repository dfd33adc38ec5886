package helm_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

func loadVersion(t *testing.T, version, metadata, changelog string) *helm.Chart {
	t.Helper()
	loaded, err := helm.Files{
		"Chart.yaml":   []byte("apiVersion: v2\nname: shop\nversion: " + version + "\n" + metadata),
		"CHANGELOG.md": []byte(changelog),
	}.Load()
	must(t, err)
	return loaded
}

func TestReleaseNotes(t *testing.T) {
	for name, c := range map[string]struct{ metadata, changelog, wantNotes, wantLink string }{
		"a changelog, down to the earlier version": {
			metadata:  "home: h\nsources: [s]",
			changelog: "# Changelog\n## [1.5.0](compare/1.4.2...1.5.0)\n- b\n## 1.4.20\n- a\n## v1.4.2 (old)\n- known",
			wantNotes: "## [1.5.0](compare/1.4.2...1.5.0)\n- b\n## 1.4.20\n- a",
			wantLink:  "s",
		},
		"changes as strings, and an outdated changelog": {
			metadata:  "home: h\nannotations: {artifacthub.io/changes: '[a, b]'}",
			changelog: "## 0.1.0\n- outdated",
			wantNotes: "- a\n- b",
			wantLink:  "h",
		},
		"changes as objects, and a link to a changelog": {
			metadata: "annotations: {artifacthub.io/changes: '[{kind: added, description: a}]', " +
				"artifacthub.io/links: '[{name: Changelog, url: u}]'}",
			wantNotes: "- added: a",
			wantLink:  "u",
		},
		"nothing": {},
	} {
		t.Run(name, func(t *testing.T) {
			earlier := loadVersion(t, "1.4.2", "", "")
			notes, link := loadVersion(t, "1.5.0", c.metadata, c.changelog).ReleaseNotes(earlier)
			if notes != c.wantNotes || link != c.wantLink {
				t.Errorf("got %q and %q, want %q and %q", notes, link, c.wantNotes, c.wantLink)
			}
		})
	}
}
