package decide_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// decisionCases is a table of fixtures, by the name of the subtest, with the first decision that each must get.
type decisionCases map[string]struct {
	fixture *decidetest.Fixture
	// want is the state and the target, as in "update 1.4.9", and reason is a part of the reason.
	want   string
	reason string
}

func runCases(t *testing.T, cases decisionCases) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { c.fixture.Expect(t, c.want, c.reason) })
	}
}
