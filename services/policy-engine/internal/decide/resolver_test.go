package decide_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fingerprint"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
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

// groupSums returns a fingerprint of all that each group's pins and renders lead to.
func groupSums(f *fleet.Fleet) []fingerprint.Sum {
	type reachable struct {
		group   fleet.EvaluationGroup
		renders *fleet.Renders
	}
	hasher := fleet.NewHasher()
	var sums []fingerprint.Sum
	for _, group := range f.Groups {
		sums = append(sums, hasher.Sum(reachable{group: group, renders: f.RendersOf(group.Pins)}))
		hasher.Prune() // so that no sum depends on the groups before it
	}
	return sums
}

func fleetSum(f *fleet.Fleet) fingerprint.Sum {
	whole := []any{f.Pins, f.Places, f.Problems, f.Repositories, f.UsesPullRequests, f.ValidUntil.Unix()}
	for _, pin := range f.Pins {
		whole = append(whole, f.Pin(pin.ID()) == pin)
		for _, m := range pin.Members {
			whole = append(whole, slices.Index(f.MembersOf(m.History), m), slices.Index(m.History.Counterparts, m))
		}
	}
	return fleet.NewHasher().Sum(whole)
}

func TestAnUpdatedModelEqualsANewModel(t *testing.T) {
	const (
		worlds = 16
		rounds = 20
	)
	var kept, rebuilt int
	for seed := range uint64(worlds) {
		w := newWorld(seed)
		var resolver fleet.Resolver
		var before []fingerprint.Sum
		var changes []string
		for range rounds {
			inputs := w.inputs()
			updated, mayDiffer := resolver.Resolve(inputs.Inputs)
			fresh := fleet.Resolve(inputs.Inputs, candidate.NewIndexes(nil))
			sums := groupSums(updated)
			where := fmt.Sprintf("seed %d, after %s", seed, strings.Join(changes, "; "))
			if !slices.Equal(sums, groupSums(fresh)) || fleetSum(updated) != fleetSum(fresh) {
				t.Fatalf("%s: the models differ", where)
			}
			for i, differs := range mayDiffer {
				switch {
				case differs:
					rebuilt++
				case sums[i] != before[i]:
					t.Fatalf("%s: the group of %s has changed unnoticed", where, updated.Groups[i].Pins[0].ID())
				default:
					kept++
				}
			}
			before = sums
			changes = append(changes, w.change(inputs.Inventory, propose.Plan(inputs)))
		}
	}
	if kept < worlds*rounds || rebuilt < worlds*rounds/2 {
		t.Errorf("updates have kept only %d groups, and changed only %d", kept, rebuilt)
	}
}

// groupsThatMayDiffer returns the first pin of each group that an update reports, in a fleet of 3 clusters.
func groupsThatMayDiffer(policyFile string, change func(*decide.Inputs)) string {
	var resolver fleet.Resolver
	inputs := largeFleet(3, 2, policyFile)
	resolver.Resolve(inputs.Inputs)
	inputs = nextInputs(inputs)
	change(&inputs)
	f, mayDiffer := resolver.Resolve(inputs.Inputs)
	if mayDiffer == nil {
		return "a new model"
	}
	var ids []string
	for i, group := range f.Groups {
		if mayDiffer[i] && !group.Pins[0].IsUnmanagedImage() {
			ids = append(ids, group.Pins[0].ID())
		}
	}
	return strings.Join(ids, " ")
}

func TestAnUpdateReportsOnlyTheGroupsThatAChangeReaches(t *testing.T) {
	const allOfChart0 = "cluster0/chart0 cluster1/chart0 cluster2/chart0"
	changeRelease := func(change func(*pawlv1.Release)) func(*decide.Inputs) {
		return func(inputs *decide.Inputs) {
			inputs.Inventory.Releases[0] = proto.CloneOf(inputs.Inventory.GetReleases()[0])
			change(inputs.Inventory.GetReleases()[0])
		}
	}
	values := changeRelease(func(release *pawlv1.Release) { release.ValuesDigest = "new" })
	version := changeRelease(func(release *pawlv1.Release) { release.Version = "1.4.9" })
	rename := changeRelease(func(release *pawlv1.Release) { release.Name = "other" })
	publish := func(inputs *decide.Inputs) {
		catalogs := proto.CloneOf(inputs.Scans["s"].Catalogs)
		catalogs.Catalogs[0].Versions[49].Version = "1.4.10"
		inputs.Scans = map[string]fleet.Scan{"s": {Catalogs: catalogs}}
	}
	cases := map[string]struct {
		policyFile string
		change     func(*decide.Inputs)
		want       string
	}{
		"nothing":            {change: func(*decide.Inputs) {}},
		"values":             {change: values, want: "cluster0/chart0"},
		"values in a wave":   {policyFile: twoWaves, change: values, want: "cluster0/chart0"},
		"a version":          {change: version, want: "cluster0/chart0"},
		"a version in waves": {policyFile: twoWaves, change: version, want: allOfChart0},
		"one of two charts":  {change: publish, want: allOfChart0},
		"a name":             {change: rename, want: "a new model"},
	}
	for name, c := range cases {
		if got := groupsThatMayDiffer(c.policyFile, c.change); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
