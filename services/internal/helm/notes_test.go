package helm_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/internal/helm"
)

func TestNotes(t *testing.T) {
	const changelog = "# Changelog\n## [1.5.0](compare/1.4.2...1.5.0)\n- b\n## 1.4.20\n- a\n## v1.4.2 (old)\n- known"
	load := func(version, metadata, changelog string) *helm.Chart {
		loaded, err := helm.Files{"Chart.yaml": []byte("apiVersion: v2\nname: shop\nversion: " + version + "\n" + metadata), "CHANGELOG.md": []byte(changelog)}.Load()
		if err != nil {
			t.Fatal(err)
		}
		return loaded
	}
	for _, c := range []struct{ metadata, changelog, notes, link string }{
		{"home: h\nsources: [s]", changelog, "## [1.5.0](compare/1.4.2...1.5.0)\n- b\n## 1.4.20\n- a", "s"},
		{"home: h\nannotations: {artifacthub.io/changes: '[a, b]'}", "## 0.1.0\n- outdated", "- a\n- b", "h"},
		{"annotations: {artifacthub.io/changes: '[{kind: added, description: a}]', artifacthub.io/links: '[{name: Changelog, url: u}]'}", "", "- added: a", "u"},
		{"", "", "", ""},
	} {
		if notes, link := load("1.5.0", c.metadata, c.changelog).Notes(load("1.4.2", "", "")); notes != c.notes || link != c.link {
			t.Errorf("%s: got %q and %q", c.metadata, notes, link)
		}
	}
}
