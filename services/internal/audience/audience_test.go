package audience

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

var tenant = Member{Name: "shop", Root: "platform", ForeignProblems: []string{"repo:bank/a.yaml:1: bad key iban"}}

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"held (repo:shop/apps/a.yaml:3)":        "held (apps/a.yaml:3)",
		"(repo:shop/pawl.yaml:2, pawl.yaml:4)":  "(pawl.yaml:2, repo:platform/pawl.yaml:4)",
		"set at repo:bank/secret/plan.yaml:9.":  "set at a file in another repository.",
		"as repo:bank/a.yaml:1: bad key iban":   "as there is a problem in another repository of the fleet",
		"registry.example/repo:1/x is an image": "registry.example/repo:1/x is an image",
	} {
		if got := tenant.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestRelocateLeavesTheOriginalAlone(t *testing.T) {
	for file, want := range map[string]string{
		"repo:shop/a.yaml":      "a.yaml",
		"clusters/a.yaml":       "repo:platform/clusters/a.yaml",
		"repo:bank/a.yaml":      "",
		"cluster:prod/Kind/a/b": "cluster:prod/Kind/a/b",
	} {
		decision := &pawlv1.Decision{Findings: []*pawlv1.Finding{{Location: &pawlv1.Location{File: file, Line: 1}}}}
		if got := Relocate(tenant, decision).GetFindings()[0].GetLocation().GetFile(); got != want {
			t.Errorf("%s became %q, want %q", file, got, want)
		}
		if decision.GetFindings()[0].GetLocation().GetFile() != file {
			t.Errorf("the original of %s has changed", file)
		}
	}
}
