package decide_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestAdoptingAFloatingPin(t *testing.T) {
	floating := func(versionRange string) *decidetest.Fixture {
		f := decidetest.Shop().SetVersion(versionRange)
		f.Pin.Adoption = &pawlv1.Adoption{Range: versionRange, Version: &pawlv1.Edit{Value: "%s"}}
		f.Adopt = true
		return f
	}
	removeSource := func(f *decidetest.Fixture) { f.LastRelease().Source = nil }

	runCases(t, decisionCases{
		"the version that Flux would choose": {
			fixture: floating("~1.4"),
			want:    "update 1.4.9",
			reason:  "the version that a cluster would choose now for ~1.4",
		},
		"no version in the range": {
			fixture: floating("~3.0"),
			want:    "blocked",
			reason:  "there is no version of shop within ~3.0",
		},
		"a source that is down": {
			fixture: floating("~1.4").FailScan("503"),
			want:    "error",
			reason:  "503",
		},
		"no source": {
			fixture: floating("~1.4").With(removeSource),
			want:    "blocked",
			reason:  "web/shop in prod has no source that lists versions",
		},
		"no source for another release of the pin": {
			fixture: floating("~1.4").Feed("staging", "shop").With(removeSource),
			want:    "blocked",
			reason:  "web/shop in staging has no source that lists versions",
		},
	})
}
