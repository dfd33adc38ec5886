package decide_test

import (
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

func TestChoosingAVersion(t *testing.T) {
	signature := "sha256-" + strings.Repeat("1", 64)
	for name, c := range map[string]struct {
		from                             origin
		current, policy, published, want string
	}{
		"equal rank is not newer":     {ociTag, "3.4.0", "*", "3.4 3.4.0 v3.4.0", "current"},
		"nor in an index":             {index, "3.4.0", "*", "3.4 3.4.0 v3.4.0 3.4.0+b2", "current"},
		"a tie keeps the spelling":    {index, "3.3.0", "*", "3.4 3.4.0 v3.4.0", "update 3.4.0"},
		"a tie keeps the v":           {ociTag, "v3.3.0", "*", "3.4 3.4.0 v3.4.0", "update v3.4.0"},
		"spelled as published":        {ociTag, "17", "major", "17 18", "update 18"},
		"ordered as numbers":          {index, "1.9.0", "minor", "1.9.0 1.9.1 1.10.0", "update 1.10.0"},
		"no pre-release unasked":      {index, "1.4.0", "major", "1.4.1 1.5.0-rc.1", "update 1.4.1"},
		"a pre-release by opt-in":     {index, "1.4.0", ">=1.4.0-0", "1.4.1 1.5.0-rc.1", "update 1.5.0-rc.1"},
		"out of a pre-release":        {index, "1.5.0-rc.1", "patch", "1.5.0-rc.2 1.5.0", "update 1.5.0"},
		"a date with a leading zero":  {index, "2026.12.0", "major", "2026.12.0 2027.01.0", "update 2027.01.0"},
		"a v prefix":                  {ociTag, "v0.8.0", "major", "v0.8.0 v0.9.0", "update v0.9.0"},
		"+ in a chart version":        {ociChart, "2.0.0+r1", "minor", "2.0.0_r1 2.1.0_r1", "update 2.1.0+r1"},
		"_ in a tag":                  {ociTag, "2.0.0_r1", "minor", "2.0.0_r1 2.1.0_r1", "update 2.1.0_r1"},
		"never backwards":             {index, "6.3.0", "<6.3", "6.1.0 6.2.0", "current"},
		"from a version that is gone": {index, "1.4.2", "~1.4", "1.4.9", "update 1.4.9"},
		"signatures, aliases and dates": {
			ociTag, "1.0.0", "*", "1.0.1 2 2.1 latest 20270109 " + signature + " " + signature + ".sig", "update 1.0.1",
		},
		"a range is not a pin":          {index, "1.4.x", "~1.4", "1.4.9", "floating"},
		"nor is a short version":        {index, "1.4", "~1.4", "1.4.9", "floating"},
		"unless the index spells it so": {index, "1.4", "minor", "1.4 1.5", "update 1.5"},
	} {
		t.Run(name, func(t *testing.T) {
			versions := strings.Fields(c.published)
			for range 2 {
				newFixture(c.from, c.current).
					feed("prod", "shop", "chart="+c.policy).
					publish("shop", strings.Join(versions, " ")).
					expect(t, c.want, "")
				slices.Reverse(versions)
			}
		})
	}
}

func TestMissingCurrentVersionIsWarnedOf(t *testing.T) {
	result := newFixture(index, "6.3.0").
		feed("prod", "shop", "chart=*").
		publish("shop", "6.1.0 6.2.0").
		expect(t, "current", "nothing newer")
	if len(result.Problems) != 1 ||
		problem.String(result.Problems[0]) != "shop.yaml:12: source does not list shop 6.3.0, the version in git" {
		t.Errorf("problems = %v", result.Problems)
	}
}

func shop(annotations ...string) *fixture {
	return newFixture(index, "1.4.2").
		feed("prod", "shop", annotations...).
		publish("shop", "1.4.2 1.4.8 1.4.9 1.5.0 2.0.0")
}

func TestPolicies(t *testing.T) {
	for name, c := range map[string]struct {
		fixture      *fixture
		want, reason string
	}{
		"none":                {shop(), "unmanaged", "no policy"},
		"skip":                {shop("chart=~1.4", "skip=1.4.9"), "update 1.4.8", "1.4.9 is skipped (shop.yaml:6)"},
		"skip all":            {shop("chart=~1.4", "skip=>1.4.2"), "current", "is skipped"},
		"hold":                {shop("chart=~1.4", "hold=Audit"), "held", "Audit"},
		"hold with no reason": {shop("chart=~1.4", "hold="), "held", "no reason given"},
		"hold with no policy": {shop("hold=Audit"), "held", "Audit"},
		"error before hold":   {shop("chart=~one", "hold=Audit"), "error", "shop.yaml:6"},
		"a misspelt hold":     {shop("chart=~1.4", "hodl=Audit"), "error", `did you mean "pawl.dev/hold"`},
		"a rule":              {shop().rules("{chart: minor}"), "update 1.5.0", "policy minor"},
		"a rule for large steps": {
			shop("chart=*").rules("{match: {update: major}, hold: Ask first}"),
			"update 1.5.0", "2.0.0 is held: Ask first",
		},
		"a patch to what git has": {
			shop("chart=~1.4", "delivery=cluster"), "blocked", "a Flux Kustomization would revert a patch",
		},
		"all must allow": {
			shop("chart=*").feed("staging", "shop", "chart=~1.4"), "update 1.4.9", "* and ~1.4",
		},
		"one without a policy": {
			shop("chart=*").feed("staging", "shop"), "current", "web/shop in staging, which has no policy",
		},
		"one on hold": {shop("chart=*").feed("staging", "shop", "chart=*", "hold=Audit"), "held", "Audit"},
		"all must publish": {
			shop("chart=~1.4").feed("prod", "cart", "chart=*").publish("cart", "1.4.2 1.4.8"),
			"update 1.4.8", "1.4.9 is not published for cart",
		},
	} {
		t.Run(name, func(t *testing.T) { c.fixture.expect(t, c.want, c.reason) })
	}
}

func TestWhatTheInventorySays(t *testing.T) {
	f := shop("chart=~1.4")
	f.pin.AlsoSets = []string{"spec.values.job.tag"}
	f.expect(t, "update 1.4.9", "spec.values.job.tag changes with it")
	f.pin.Unsafe = "it cannot be edited"
	f.expect(t, "blocked", "1.4.9 is allowed, but it cannot be edited")
	f.pin.External = "the chart is in git"
	f.expect(t, "external", "the chart is in git")
	f.Inventory.Releases[0].Suspended = problem.At("shop.yaml", 9)
	f.expect(t, "held", "spec.suspend is set (shop.yaml:9)")
}

func TestUnknownIsNotEmpty(t *testing.T) {
	f := shop("chart=~1.4")
	f.Scans["s"] = fleet.Scan{Catalogs: f.Scans["s"].Catalogs, Error: "503"}
	result := f.expect(t, "error", "503; the versions it last listed are kept")
	if result.Decisions[0].GetLatest() != "2.0.0" {
		t.Errorf("latest = %q", result.Decisions[0].GetLatest())
	}
}

func TestTagMovesOnlyWithItsDigest(t *testing.T) {
	f := newFixture(ociTag, "1.4.2").feed("prod", "shop", "chart=~1.4").publish("shop", "1.4.2 1.4.9")
	f.pin.Digest = &pawlv1.Span{Text: "sha256:old"}
	if result := f.expect(t, "waiting 1.4.9", "not been read yet"); !result.Incomplete ||
		result.Digests[0].GetTag() != "1.4.9" {
		t.Errorf("incomplete %t, digests %v", result.Incomplete, result.Digests)
	}
	target := f.Scans["s"].Catalogs.GetCatalogs()[0].GetVersions()[1]
	target.DigestError = "404"
	f.expect(t, "error", "cannot read the digest of 1.4.9: 404")
	target.Digest = "sha256:new"
	target.DigestError = ""
	if edits := f.expect(t, "update 1.4.9", "").Change.GetUpdates()[0].GetEdits(); len(edits) != 2 ||
		edits[1].GetValue() != "sha256:new" {
		t.Errorf("edits = %v", edits)
	}
}
