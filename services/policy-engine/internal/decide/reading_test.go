package decide_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestAnExactSemverRefIsAnExactPin(t *testing.T) {
	for _, c := range []struct{ written, published, want string }{
		{"1.0.0", "1.0.0 1.0.1 2.0.0", "update 1.0.1"},
		{"1.0.0", "1.0.0 1.0.1_up2", "update 1.0.1+up2"},
		{"v1.0.0", "v1.0.0 v1.0.1", "update v1.0.1"},
		{"1.0", "1.0 1.0.1", "floating"},
		{"1.0.x", "1.0.0 1.0.1", "floating"},
	} {
		f := decidetest.New(decidetest.OCIChart, c.written)
		f.Pin.Field = pawlv1.PinField_PIN_FIELD_RANGE
		f.Feed("prod", "shop", "chart=minor").Publish("shop", c.published).Expect(t, c.want, "")
	}
}

func TestADefaultPolicyMakesFindingNothingAFailure(t *testing.T) {
	minor := policy.Settings{}
	if err := minor.Set(policy.KeyChart, "minor", nil); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		defaults             policy.Settings
		isExpected, wantFail bool
	}{{}, {defaults: minor, wantFail: true}, {defaults: minor, isExpected: true}} {
		nothing := &pawlv1.NothingFound{Problem: problem.Warning(problem.At(".", 1), "none"), Expected: c.isExpected}
		f := &decidetest.Fixture{}
		f.Inventory = &pawlv1.Inventory{NothingFound: nothing}
		f.Defaults = c.defaults
		if problems := f.Plan().Problems; len(problems) != 1 || problems[0].GetHidesPins() != c.wantFail {
			t.Errorf("for %+v the problems are %v", c, problems)
		}
	}
}
