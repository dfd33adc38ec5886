package explain_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/explain"
)

func TestLint(t *testing.T) {
	cases := map[string]struct {
		fixture *decidetest.Fixture
		// want is a part of the only problem, or "" for no problem.
		want    string
		isError bool
	}{
		"a sound policy": {
			fixture: decidetest.Shop("chart=~1.4"),
		},
		"a misspelt annotation": {
			fixture: decidetest.Shop("chart=~1.4", "hodl=Audit"),
			want:    `did you mean "pawl.dev/hold"`,
			isError: true,
		},
		"a range that excludes the current version": {
			fixture: decidetest.Shop("chart=~2.0"),
			want:    "~2.0 excludes the current version of shop, 1.4.2",
		},
		"a policy on a floating pin": {
			fixture: decidetest.Shop("chart=~1.4").SetVersion("1.4.x"),
			want:    "pawl.dev/chart has no effect",
		},
		"a shared pin whose policies overlap": {
			fixture: decidetest.Shop("chart=~1.4").Feed("staging", "shop", "chart=*"),
			want:    "only what both allow is taken",
		},
		"a shared pin with an unmanaged release": {
			fixture: decidetest.Shop("chart=~1.4").Feed("staging", "shop"),
			want:    "web/shop in staging has none",
			isError: true,
		},
		"a step of patches": {
			fixture: decidetest.Shop("chart=*", "step=patch"),
			want:    `pawl.dev/step: "patch" is not valid`,
			isError: true,
		},
		"a step for a tag that is a version": {
			fixture: decidetest.Workload("1.0", "1.0", "image.api=major", "step.api=minor"),
		},
		"a step for a tag that is no version": {
			fixture: decidetest.Workload("main-a", "main-a", "image.api=glob:main-*", "step.api=minor"),
			want:    "pawl.dev/step.api has no effect: the tag main-a has no minor or major",
		},
		"an order for a policy that takes no order": {
			fixture: decidetest.Workload("1.0", "1.0", "image.api=minor", "image-order.api=numerical"),
			want:    "pawl.dev/image-order.api has no effect",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			problems := explain.Lint(c.fixture.Inputs)
			if c.want == "" {
				if len(problems) != 0 {
					t.Errorf("problems = %v, want none", problems)
				}
				return
			}
			if len(problems) != 1 || !strings.Contains(problems[0].GetMessage(), c.want) {
				t.Fatalf("problems = %v, want only %q", problems, c.want)
			}
			if isError := problems[0].GetSeverity() == pawlv1.Severity_SEVERITY_ERROR; isError != c.isError {
				t.Errorf("severity = %s, want an error: %t", problems[0].GetSeverity(), c.isError)
			}
		})
	}
}

func TestLintReportsAPolicyWithoutReleases(t *testing.T) {
	at := problem.At("pawl.yaml", 1)
	for found, want := range map[*pawlv1.Problem]int{
		problem.ErrorHidingPins(at, "no release was found"): 1,
		problem.Warning(at, "no release was found"):         0,
	} {
		var inputs decide.Inputs
		inputs.Inventory = &pawlv1.Inventory{NothingFound: &pawlv1.NothingFound{Problem: found}}
		if got := explain.Lint(inputs); len(got) != want {
			t.Errorf("for %v, Lint = %v", found, got)
		}
	}
}
