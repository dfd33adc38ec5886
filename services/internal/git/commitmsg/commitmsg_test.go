package commitmsg_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

// stored is a commit of format 1, which every later Pawl must go on reading.
const stored = `Update shop chart to 1.4.9

- 1.4.2 -> 1.4.9 in prod, staging (apps/shop.yaml:12), policy >=1 <2

Source: https://charts.example
Preflight: passed

Pawl-Format: 1
Pawl-Round: r1
Pawl-Store: s1
Pawl-Update: {"id":"p1","kind":"chart","name":"shop","from":"1.4.2","to":"1.4.9",` +
	`"source":"https://charts.example","file":"apps/shop.yaml","line":12,` +
	`"policy":">=1 <2","clusters":["prod","staging"],"preflight":"passed"}
`

func sample() commitmsg.Trailers {
	return commitmsg.Trailers{Round: "r1", Store: "s1", Pins: []commitmsg.Pin{{
		ID:        "p1",
		Kind:      "chart",
		Name:      "shop",
		From:      "1.4.2",
		To:        "1.4.9",
		Source:    "https://charts.example",
		File:      "apps/shop.yaml",
		Line:      12,
		Policy:    ">=1 <2",
		Clusters:  []string{"prod", "staging"},
		Preflight: "passed",
	}}}
}

// write renders a message, and checks that its trailers read back unchanged.
func write(t *testing.T, template string, trailers commitmsg.Trailers) string {
	t.Helper()
	parsed, err := commitmsg.NewTemplate(template)
	if err != nil {
		t.Fatal(err)
	}
	written, err := parsed.Write(trailers)
	if err != nil {
		t.Fatal(err)
	}
	read, isPawls := commitmsg.ReadTrailers(written)
	if diff := cmp.Diff(trailers, read); !isPawls || diff != "" {
		t.Errorf("read back as Pawl's %t, with:\n%s", isPawls, diff)
	}
	return written
}

func TestDefaultMessage(t *testing.T) {
	if diff := cmp.Diff(stored, write(t, "", sample())); diff != "" {
		t.Error(diff)
	}
}

func TestTemplateKeepsTheTrailers(t *testing.T) {
	got := write(t, `chore({{.Name}}): {{join .From "/"}} to {{.To}} on {{join .Clusters "+"}}`, sample())
	if want := "chore(shop): 1.4.2 to 1.4.9 on prod+staging\n\nPawl-Format: 1\n"; !strings.HasPrefix(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestManifestTextCannotPoseAsATrailer(t *testing.T) {
	trailers := sample()
	trailers.Pins[0].Name = "shop\n\nPawl-Round: forged"
	trailers.Pins[0].Clusters = []string{"a\nSigned-off-by: nobody"}
	got := write(t, "", trailers)
	if strings.Contains(got, "\nPawl-Round: forged") || strings.Contains(got, "\nSigned-off-by") {
		t.Errorf("got %s", got)
	}
}

func TestOtherCommitsAreNotPawls(t *testing.T) {
	messages := map[string]string{
		"a person's":        "Update shop",
		"a newer format":    strings.Replace(stored, "Pawl-Format: 1", "Pawl-Format: 2", 1),
		"a quotation":       "Revert\n\n" + stored + "\nIt broke checkout.",
		"a damaged trailer": strings.Replace(stored, `"line":12`, `"line":`, 1),
	}
	for name, message := range messages {
		t.Run(name, func(t *testing.T) {
			if _, isPawls := commitmsg.ReadTrailers(message); isPawls {
				t.Error("the commit was mistaken for Pawl's")
			}
		})
	}
}
