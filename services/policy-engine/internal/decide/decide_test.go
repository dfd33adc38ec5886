package decide_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestChoosingAVersion(t *testing.T) {
	signature := "sha256-" + strings.Repeat("1", 64)
	cases := map[string]struct {
		origin    decidetest.Origin
		current   string
		policy    string
		published string
		want      string
	}{
		"an equal tag is not newer": {
			origin:    decidetest.OCITag,
			current:   "3.4.0",
			policy:    "*",
			published: "3.4 3.4.0 v3.4.0",
			want:      "current",
		},
		"an equal version in an index is not newer": {
			origin:    decidetest.HelmIndex,
			current:   "3.4.0",
			policy:    "*",
			published: "3.4 3.4.0 v3.4.0 3.4.0+b2",
			want:      "current",
		},
		"a tie keeps the spelling": {
			origin:    decidetest.HelmIndex,
			current:   "3.3.0",
			policy:    "*",
			published: "3.4 3.4.0 v3.4.0",
			want:      "update 3.4.0",
		},
		"a tie keeps the v": {
			origin:    decidetest.OCITag,
			current:   "v3.3.0",
			policy:    "*",
			published: "3.4 3.4.0 v3.4.0",
			want:      "update v3.4.0",
		},
		"spelled as published": {
			origin:    decidetest.OCITag,
			current:   "17",
			policy:    "major",
			published: "17 18",
			want:      "update 18",
		},
		"ordered as numbers": {
			origin:    decidetest.HelmIndex,
			current:   "1.9.0",
			policy:    "minor",
			published: "1.9.0 1.9.1 1.10.0",
			want:      "update 1.10.0",
		},
		"no pre-release unless the policy asks for it": {
			origin:    decidetest.HelmIndex,
			current:   "1.4.0",
			policy:    "major",
			published: "1.4.1 1.5.0-rc.1",
			want:      "update 1.4.1",
		},
		"a pre-release by opt-in": {
			origin:    decidetest.HelmIndex,
			current:   "1.4.0",
			policy:    ">=1.4.0-0",
			published: "1.4.1 1.5.0-rc.1",
			want:      "update 1.5.0-rc.1",
		},
		"out of a pre-release": {
			origin:    decidetest.HelmIndex,
			current:   "1.5.0-rc.1",
			policy:    "patch",
			published: "1.5.0-rc.2 1.5.0",
			want:      "update 1.5.0",
		},
		"a date with a leading zero": {
			origin:    decidetest.HelmIndex,
			current:   "2026.12.0",
			policy:    "major",
			published: "2026.12.0 2027.01.0",
			want:      "update 2027.01.0",
		},
		"a v prefix": {
			origin:    decidetest.OCITag,
			current:   "v0.8.0",
			policy:    "major",
			published: "v0.8.0 v0.9.0",
			want:      "update v0.9.0",
		},
		"+ in a chart version": {
			origin:    decidetest.OCIChart,
			current:   "2.0.0+r1",
			policy:    "minor",
			published: "2.0.0_r1 2.1.0_r1",
			want:      "update 2.1.0+r1",
		},
		"_ in a tag": {
			origin:    decidetest.OCITag,
			current:   "2.0.0_r1",
			policy:    "minor",
			published: "2.0.0_r1 2.1.0_r1",
			want:      "update 2.1.0_r1",
		},
		"never backwards": {
			origin:    decidetest.HelmIndex,
			current:   "6.3.0",
			policy:    "<6.3",
			published: "6.1.0 6.2.0",
			want:      "current",
		},
		"from a version that is gone": {
			origin:    decidetest.HelmIndex,
			current:   "1.4.2",
			policy:    "~1.4",
			published: "1.4.9",
			want:      "update 1.4.9",
		},
		"signatures, aliases and dates": {
			origin:    decidetest.OCITag,
			current:   "1.0.0",
			policy:    "*",
			published: "1.0.1 2 2.1 latest 20270109 " + signature + " " + signature + ".sig",
			want:      "update 1.0.1",
		},
		"a range is floating": {
			origin:    decidetest.HelmIndex,
			current:   "1.4.x",
			policy:    "~1.4",
			published: "1.4.9",
			want:      "floating",
		},
		"a short version is a range": {
			origin:    decidetest.HelmIndex,
			current:   "1.4",
			policy:    "~1.4",
			published: "1.4.9",
			want:      "floating",
		},
		"a short version is exact if the index lists it": {
			origin:    decidetest.HelmIndex,
			current:   "1.4",
			policy:    "minor",
			published: "1.4 1.5",
			want:      "update 1.5",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			// The order in which the source lists the versions must not matter.
			versions := strings.Fields(c.published)
			for range 2 {
				decidetest.New(c.origin, c.current).
					Feed("prod", "shop", "chart="+c.policy).
					Publish("shop", strings.Join(versions, " ")).
					Expect(t, c.want, "")
				slices.Reverse(versions)
			}
		})
	}
}

func TestAnUnlistedCurrentVersionGetsAWarning(t *testing.T) {
	result := decidetest.New(decidetest.HelmIndex, "6.3.0").
		Feed("prod", "shop", "chart=*").
		Publish("shop", "6.1.0 6.2.0").
		Expect(t, "current", "nothing newer")

	got := lists.Map(result.Problems, problem.String)
	want := []string{"shop.yaml:12: source does not list shop 6.3.0, the version in git"}
	if !slices.Equal(got, want) {
		t.Errorf("problems = %q, want %q", got, want)
	}
}

func TestPolicies(t *testing.T) {
	runCases(t, decisionCases{
		"no policy": {
			fixture: decidetest.Shop(),
			want:    "unmanaged",
			reason:  "no policy",
		},
		"skip": {
			fixture: decidetest.Shop("chart=~1.4", "skip=1.4.9"),
			want:    "update 1.4.8",
			reason:  "1.4.9 is skipped (shop.yaml:6)",
		},
		"skip all": {
			fixture: decidetest.Shop("chart=~1.4", "skip=>1.4.2"),
			want:    "current",
			reason:  "is skipped",
		},
		"hold": {
			fixture: decidetest.Shop("chart=~1.4", "hold=Audit"),
			want:    "held",
			reason:  "Audit",
		},
		"hold with no reason": {
			fixture: decidetest.Shop("chart=~1.4", "hold="),
			want:    "held",
			reason:  "no reason given",
		},
		"hold with no policy": {
			fixture: decidetest.Shop("hold=Audit"),
			want:    "held",
			reason:  "Audit",
		},
		"an error comes before a hold": {
			fixture: decidetest.Shop("chart=~one", "hold=Audit"),
			want:    "error",
			reason:  "shop.yaml:6",
		},
		"a misspelt hold": {
			fixture: decidetest.Shop("chart=~1.4", "hodl=Audit"),
			want:    "error",
			reason:  `did you mean "pawl.dev/hold"`,
		},
		"a rule": {
			fixture: decidetest.Shop().Rules("{chart: minor}"),
			want:    "update 1.5.0",
			reason:  "policy minor",
		},
		"a rule for large steps": {
			fixture: decidetest.Shop("chart=*").Rules("{match: {update: major}, hold: Ask first}"),
			want:    "update 1.5.0",
			reason:  "2.0.0 is held: Ask first",
		},
		"a direct update of a release in git": {
			fixture: decidetest.Shop("chart=~1.4", "delivery=cluster"),
			want:    "blocked",
			reason:  "the next sync would revert a patch",
		},
		"every release of the pin must allow the version": {
			fixture: decidetest.Shop("chart=*").Feed("staging", "shop", "chart=~1.4"),
			want:    "update 1.4.9",
			reason:  "* and ~1.4",
		},
		"a release of the pin has no policy": {
			fixture: decidetest.Shop("chart=*").Feed("staging", "shop"),
			want:    "current",
			reason:  "web/shop in staging, which has no policy",
		},
		"a release of the pin is held": {
			fixture: decidetest.Shop("chart=*").Feed("staging", "shop", "chart=*", "hold=Audit"),
			want:    "held",
			reason:  "Audit",
		},
		"every chart of the pin must have the version": {
			fixture: decidetest.Shop("chart=~1.4").Feed("prod", "cart", "chart=*").Publish("cart", "1.4.2 1.4.8"),
			want:    "update 1.4.8",
			reason:  "1.4.9 is not published for cart",
		},
	})
}

// Each step adds a fact that takes precedence over the facts before it.
func TestFactsFromTheInventory(t *testing.T) {
	f := decidetest.Shop("chart=~1.4")

	f.Pin.AlsoSets = []string{"spec.values.job.tag"}
	f.Expect(t, "update 1.4.9", "spec.values.job.tag changes with it")

	f.Pin.Unsafe = "it cannot be edited"
	f.Expect(t, "blocked", "1.4.9 is allowed, but it cannot be edited")

	f.Pin.External = "the chart is in git"
	f.Expect(t, "external", "the chart is in git")

	f.LastRelease().Suspended = problem.At("shop.yaml", 9)
	f.Expect(t, "held", "spec.suspend is set (shop.yaml:9)")
}

func TestAFailedScanKeepsTheKnownVersions(t *testing.T) {
	f := decidetest.Shop("chart=~1.4").FailScan("503")
	result := f.Expect(t, "error", "503; the versions it last listed are kept")
	if latest := result.Decisions[0].GetLatest(); latest != "2.0.0" {
		t.Errorf("latest = %q, want 2.0.0", latest)
	}
}

func TestATagMovesOnlyWithItsDigest(t *testing.T) {
	f := decidetest.New(decidetest.OCITag, "1.4.2").
		Feed("prod", "shop", "chart=~1.4").
		Publish("shop", "1.4.2 1.4.9")
	f.Pin.Digest = &pawlv1.Span{Text: "sha256:old"}
	target := f.ChartVersion(1)

	result := f.Expect(t, "waiting 1.4.9", "not been read yet")
	if !result.Incomplete || result.Digests[0].GetTag() != "1.4.9" {
		t.Errorf("incomplete = %t, digests = %v, want 1.4.9 pending", result.Incomplete, result.Digests)
	}

	target.DigestError = "404"
	f.Expect(t, "error", "cannot read the digest of 1.4.9: 404")

	target.Digest = "sha256:new"
	target.DigestError = ""
	result = f.Expect(t, "update 1.4.9", "")
	edits := result.Change.GetUpdates()[0].GetEdits()
	if len(edits) != 2 || edits[1].GetValue() != "sha256:new" {
		t.Errorf("edits = %v, want the tag and the digest", edits)
	}
}
