package decide_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// nextInputs returns inputs whose inventory shares all its messages with the earlier inputs, as one from the bus does.
func nextInputs(inputs decide.Inputs) decide.Inputs {
	earlier := inputs.Inventory
	inputs.Inventory = &pawlv1.Inventory{
		PolicyFile: earlier.GetPolicyFile(),
		Clusters:   slices.Clone(earlier.GetClusters()),
		Releases:   slices.Clone(earlier.GetReleases()),
		Pins:       slices.Clone(earlier.GetPins()),
		Images:     slices.Clone(earlier.GetImages()),
	}
	inputs.Now = inputs.Now.Add(time.Minute)
	return inputs
}

func narrowFirstRelease(inventory *pawlv1.Inventory) {
	release := proto.CloneOf(inventory.GetReleases()[0])
	release.Annotations = []*pawlv1.Annotation{decidetest.Annotation("chart", "<1.4.5", "file")}
	inventory.Releases[0] = release
}

func TestKeptSettingsFollowEveryInput(t *testing.T) {
	const rules = `rules:
- {match: {labels: {tier: slow}}, skip: 1.4.9}
- {match: {path: held}, skip: 1.4.9}
`
	cases := map[string]func(*pawlv1.Inventory){
		"an annotation": narrowFirstRelease,
		"pawl.yaml": func(inventory *pawlv1.Inventory) {
			inventory.PolicyFile = []byte(rules + "- {skip: 1.4.9}\n")
		},
		"a cluster's labels": func(inventory *pawlv1.Inventory) {
			inventory.Clusters[0] = &pawlv1.Cluster{Name: "cluster0", Labels: map[string]string{"tier": "slow"}}
		},
		"a pin's file": func(inventory *pawlv1.Inventory) {
			inventory.Pins[0] = proto.CloneOf(inventory.GetPins()[0])
			inventory.Pins[0].Location.File = "held"
		},
	}
	for name, change := range cases {
		t.Run(name, func(t *testing.T) {
			inputs := largeFleet(2, 2, rules)
			// Each rule matches something from the start.
			inputs.Inventory.Clusters[1].Labels = map[string]string{"tier": "slow"}
			inputs.Inventory.Pins[6].Location.File = "held"
			inputs.Cache = decide.NewCache()
			before := propose.Plan(inputs)

			inputs = nextInputs(inputs)
			change(inputs.Inventory)
			cached := propose.Plan(inputs)
			inputs.Cache = nil
			if got := firstDifference(describeResult(cached), describeResult(propose.Plan(inputs))); got != "" {
				t.Error(got)
			}
			if proto.Equal(before.Change, cached.Change) {
				t.Errorf("the change has had no effect: %v", cached.Problems)
			}
		})
	}
}

func TestOnlyAChangedReleaseIsResolvedAndDecidedAgain(t *testing.T) {
	inputs := largeFleet(3, 2, "")
	inputs.Cache = decide.NewCache()
	before := decide.All(inputs)
	inputs = nextInputs(inputs)
	narrowFirstRelease(inputs.Inventory)

	settingsOf := func(decided *decide.Decided) uintptr {
		return reflect.ValueOf(decided.Pin.Primary().PolicyFor(policy.Patch).Settings).Pointer()
	}
	var resolved, decided []string
	for i, after := range decide.All(inputs).Pins {
		if settingsOf(after) != settingsOf(before.Pins[i]) {
			resolved = append(resolved, after.Pin.ID())
		}
		if after.Result != before.Pins[i].Result {
			decided = append(decided, after.Pin.ID())
		}
	}
	if want := []string{"cluster0/chart0", "cluster0/chart0/image"}; !slices.Equal(resolved, want) {
		t.Errorf("resolved again: %q, want %q", resolved, want)
	}
	if want := []string{"cluster0/chart0"}; !slices.Equal(decided, want) {
		t.Errorf("decided again: %q, want %q", decided, want)
	}
}
