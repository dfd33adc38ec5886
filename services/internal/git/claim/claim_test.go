package claim

import (
	"slices"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAPlaceHasOnlyTheClaimsThatOverlapIt(t *testing.T) {
	refs := map[string]string{"refs/heads/main": "1", "refs/pawl/writers/main/Not a claim": "2"}
	for store, place := range map[string]Place{
		"root":   {Branch: "main"},
		"apps":   {Branch: "main", Folder: "apps/"},
		"nested": {Branch: "main", Folder: "apps/eu west/"},
		"apps2":  {Branch: "main", Folder: "apps2/"},
		"other":  {Branch: "main/next"},
	} {
		refs[place.Ref(&pawlv1.Claim{Store: store, Suspensions: 3})] = store
	}
	for place, want := range map[Place][]string{
		{Branch: "main"}:                  {"apps", "apps2", "nested", "root"},
		{Branch: "main", Folder: "apps/"}: {"apps", "nested", "root"},
		{Branch: "main/next"}:             {"other"},
		{Branch: "next"}:                  nil,
	} {
		if got := lists.Map(place.Find(refs), (*pawlv1.Claim).GetStore); !slices.Equal(got, want) {
			t.Errorf("%v has the claims %q, want %q", place, got, want)
		}
	}
}

func TestOthersAndIsMade(t *testing.T) {
	ours := &pawlv1.Claim{Store: "a", Suspensions: 2}
	for name, test := range map[string]struct {
		claims []*pawlv1.Claim
		others int
		isMade bool
	}{
		"no claim":                   {},
		"ours":                       {claims: []*pawlv1.Claim{ours}, isMade: true},
		"ours, before a suspension":  {claims: []*pawlv1.Claim{{Store: "a", Suspensions: 1}}},
		"ours, newer than our store": {claims: []*pawlv1.Claim{{Store: "a", Suspensions: 3}}, others: 1},
		"ours and another":           {claims: []*pawlv1.Claim{ours, {Store: "b", Suspensions: 2}}, others: 1},
	} {
		t.Run(name, func(t *testing.T) {
			others := len(Others(test.claims, ours))
			isMade := IsMade(test.claims, ours)
			if others != test.others || isMade != test.isMade {
				t.Errorf("%d others and made is %t, want %d and %t", others, isMade, test.others, test.isMade)
			}
		})
	}
}
