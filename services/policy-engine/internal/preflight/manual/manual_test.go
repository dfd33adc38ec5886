package manual_test

import (
	"slices"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manual"
)

func edition(version, file, content string) manual.Edition {
	return manual.Edition{Version: version, Files: helm.Files{file: []byte(content)}}
}

func TestNewInstructions(t *testing.T) {
	const oldEntry = "## 1.0.0\n- BREAKING: the first\n"
	for name, c := range map[string]struct {
		file, before, after string
		want                []string
	}{
		"a line under an old heading": {
			file: "README.md", before: "## Upgrading\n", after: "## Upgrading\nStop it first.\n## Values\nport\n",
			want: []string{"Upgrading"},
		},
		"an underlined heading": {
			file: "README.md", after: "Shop\n====\nMigrating\n---\nStop it first.\n", want: []string{"Migrating"},
		},
		"only the version in a command moves": {
			file:   "README.md",
			before: "## Upgrading\nhelm upgrade --version 1.0.0\n",
			after:  "## Upgrading\nhelm upgrade --version 1.1.0\n",
		},
		"a comment in code":       {file: "README.md", after: "## Usage\n```\n# upgrade it\nhelm upgrade\n```\n"},
		"the title has the word":  {file: "README.md", after: "# Upgrade controller\n## Values\nport\n"},
		"a file about other work": {file: "CONTRIBUTING.md", after: "## Upgrading Go\nEdit go.mod.\n"},
		"a file about upgrading": {
			file: "docs/UPGRADING.md", before: "# Guide\n", after: "# Guide\n## 1.1\nStop it.\n", want: []string{"1.1"},
		},
		"a breaking entry": {
			file: "CHANGELOG.md", before: oldEntry, after: "## 1.1.0\n**BREAKING**: a key moves\n" + oldEntry,
			want: []string{"1.1.0"},
		},
		"a breaking section": {
			file: "CHANGELOG.md", after: "## [v1.1.0](https://x.example)\n### Breaking changes\n- a\n" + oldEntry,
			want: []string{"v1.1.0: Breaking changes"},
		},
		"an ordinary entry": {
			file: "CHANGELOG.md", before: oldEntry,
			after: "## 1.1.0\n- Upgrade redis\n- A non-breaking fix\n- No breaking changes\n" + oldEntry,
		},
		"a condition in the notes": {file: helm.NotesFile, after: "{{ if .Values.migration }}Hello{{ end }}"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			current := edition("1.0.0", c.file, c.before)
			for _, found := range manual.NewInstructions(current, edition("1.1.0", c.file, c.after)) {
				got = append(got, found.Places...)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAStepBackHasNoInstructions(t *testing.T) {
	found := manual.NewInstructions(edition("2.0.0", "UPGRADE.md", "new"), edition("1.0.0", "UPGRADE.md", "old"))
	if found != nil {
		t.Errorf("got %v", found)
	}
}
