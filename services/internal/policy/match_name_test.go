package policy_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/internal/policy"
)

func TestAReleaseGoesByTheNameOfItsObject(t *testing.T) {
	for written, want := range map[policy.Glob]bool{
		"shop":        true,
		"argocd/shop": true,
		"shop:redis":  true,
		"shop:cart":   false,
		"sho":         false,
		"redis":       false,
	} {
		match := policy.Match{Release: []policy.Glob{written}}
		if got := match.Matches(policy.Subject{Namespace: "argocd", Release: "shop:redis"}); got != want {
			t.Errorf("release: %s matches: %t; want %t", written, got, want)
		}
	}
}
