package explain_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/explain"
)

func TestListingQuarantines(t *testing.T) {
	const reverted = "1.4.2 1.4.9 1.4.2"
	cases := map[string]struct {
		fixture *decidetest.Fixture
		// versions is empty if no quarantine is to be listed.
		versions  []string
		runningIn []string
		liftedIn  []string
	}{
		"only upgrades": {
			fixture: decidetest.Shop("chart=*").AddHistory("prod", "1.4.0 1.4.2"),
		},
		"a revert": {
			fixture:  decidetest.Shop("chart=*").AddHistory("prod", reverted),
			versions: []string{"1.4.9", "1.4.8"},
		},
		"another cluster still runs a barred version": {
			fixture: decidetest.Shop("chart=*").
				AddPin("staging", "shop", "1.4.8", "chart=*").
				AddHistory("prod", reverted),
			versions:  []string{"1.4.9", "1.4.8"},
			runningIn: []string{"staging"},
		},
		"a barred version is accepted": {
			fixture:  decidetest.Shop("chart=*", "accept=1.4.8").AddHistory("prod", reverted),
			versions: []string{"1.4.9", "1.4.8"},
			liftedIn: []string{"prod"},
		},
		"the pin has gone past the barred versions": {
			fixture: decidetest.Shop("chart=*").SetVersion("1.5.0").AddHistory("prod", reverted+" 1.5.0"),
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			listed := explain.ListQuarantines(c.fixture.Inputs).Items
			if c.versions == nil {
				if len(listed) != 0 {
					t.Errorf("quarantines = %v, want none", listed)
				}
				return
			}
			if len(listed) != 1 {
				t.Fatalf("quarantines = %v, want one", listed)
			}
			if got := listed[0].GetVersions(); !slices.Equal(got, c.versions) {
				t.Errorf("versions = %q, want %q", got, c.versions)
			}
			if got := listed[0].GetRunningIn(); !slices.Equal(got, c.runningIn) {
				t.Errorf("running in %q, want %q", got, c.runningIn)
			}
			if got := listed[0].GetLiftedIn(); !slices.Equal(got, c.liftedIn) {
				t.Errorf("lifted in %q, want %q", got, c.liftedIn)
			}
		})
	}
}

func TestTheListOfQuarantinesSaysWhatItLacks(t *testing.T) {
	t.Run("git's history has not been read", func(t *testing.T) {
		f := decidetest.Shop("chart=*")
		f.InGit = true
		if needs := explain.ListQuarantines(f.Inputs).Needs; !needs.Incomplete || len(needs.Histories) != 1 {
			t.Errorf("needs = %+v, want a pending history request", needs)
		}
	})
	t.Run("a source is down", func(t *testing.T) {
		problems := explain.ListQuarantines(decidetest.Shop("chart=*").FailScan("503").Inputs).Problems
		if len(problems) != 1 || !strings.Contains(problems[0].GetMessage(), "503") {
			t.Errorf("problems = %v, want one about the source", problems)
		}
	})
}
