package propose_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// In each case the policy of the shop in prod asks for commits, and something else makes its pin go by pull request.
func TestAPinThatGoesByPullRequestForAnotherPolicy(t *testing.T) {
	cases := map[string]func() *decidetest.Fixture{
		"an unmanaged release follows the pin": func() *decidetest.Fixture {
			f := decidetest.Shop("chart=~1.4").
				Feed("prod", "crds", decidetest.ByPullRequest).
				Publish("crds", "1.4.2 1.4.9")
			f.LastRelease().Follows = true
			return f
		},
		"the values of an unmanaged release change with the pin": func() *decidetest.Fixture {
			f := decidetest.Shop("chart=~1.4").AddPin("prod", "job", "1.0.0", decidetest.ByPullRequest)
			f.Pin.AffectedPins = []string{f.LastRelease().GetPinId()}
			return f
		},
		"an unmanaged release is in the pin's group": func() *decidetest.Fixture {
			return decidetest.Shop("chart=~1.4", "group=g").
				AddPin("prod", "job", "1.0.0", decidetest.ByPullRequest, "group=g")
		},
		"an image has the chart's version as its tag": func() *decidetest.Fixture {
			f := decidetest.Shop("chart=~1.4").
				AddImage("api", "1.4.2", "1.4.2 1.4.9", "images=patch", decidetest.ByPullRequest)
			f.Inventory.Pins = []*pawlv1.Pin{f.Pin}
			f.Inventory.Images[0].PinId = f.Pin.GetId()
			return f
		},
	}
	for name, build := range cases {
		t.Run(name, func(t *testing.T) {
			t.Run("it waits for the list of pull requests", func(t *testing.T) {
				result := build().Expect(t, "waiting", "the pull requests have not been read yet")
				if !result.PullRequests || !result.Incomplete {
					t.Errorf("needs = %+v, want the pull requests to be awaited", result.Needs)
				}
			})
			t.Run("it is proposed", func(t *testing.T) {
				result := build().WithForge().Plan()
				got := decidetest.Summarize(result)
				isProposed := strings.HasPrefix(got, "update") && strings.HasSuffix(got, "review 1.4.9")
				if !isProposed || result.Change != nil {
					t.Errorf("got %s, want only a pull request for 1.4.9", got)
				}
			})
		})
	}
}

// The pin that asks for pull requests is managed, but a partial round does not decide it.
func TestAPartialRoundFollowsThePolicyOfAnAffectedPin(t *testing.T) {
	f := decidetest.Shop("chart=~1.4").
		AddPin("prod", "job", "1.0.0", "chart=*", decidetest.ByPullRequest).
		Publish("job", "1.0.0").
		WithForge()
	f.Pin.AffectedPins = []string{f.LastRelease().GetPinId()}

	final := propose.Finalize(decide.Selected(f.Inputs, fleet.Selection{Release: "shop"}))
	decision := final.Pins[0].Shown.Decision
	if decidetest.StateAndTarget(decision) != "update 1.4.9" || !decision.GetByRequest() {
		t.Errorf("decision = %v, want 1.4.9 by pull request", decision)
	}
}
