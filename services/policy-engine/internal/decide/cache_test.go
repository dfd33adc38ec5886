package decide_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// describeResult has a line for each part of a result that must not depend on the cache.
func describeResult(result propose.Result) []string {
	lines := []string{fmt.Sprint("needs ", result.PullRequests, result.Incomplete, result.FinishedRollbacks)}
	lines = append(lines, fmt.Sprint("awaits fixes ", result.AwaitsFixes))
	add := func(message proto.Message) { lines = append(lines, prototext.MarshalOptions{}.Format(message)) }
	for _, decision := range result.Decisions {
		decision = proto.CloneOf(decision)
		decision.JudgedAt = nil
		add(decision)
	}
	for _, found := range result.Problems {
		add(found)
	}
	for _, proposal := range result.Proposals {
		add(proposal)
	}
	for _, request := range result.Digests {
		add(request)
	}
	for _, request := range result.Histories {
		add(request)
	}
	for _, request := range result.ArchivesToKeep {
		add(request)
	}
	add(result.Layout)
	add(result.Change)
	return lines
}

// firstDifference returns "" if two descriptions are equal.
func firstDifference(got, want []string) string {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Sprintf("got  %s\nwant %s", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Sprintf("got %d parts, want %d", len(got), len(want))
	}
	return ""
}

func TestTheCacheChangesNoResult(t *testing.T) {
	const (
		worlds = 30
		rounds = 20
	)
	for seed := range uint64(worlds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(seed)
			cache := decide.NewCache()
			var changes []string
			for range rounds {
				inputs := w.inputs()
				fresh := propose.Plan(inputs)
				inputs.Cache = cache
				cached := propose.Plan(inputs)
				if difference := firstDifference(describeResult(cached), describeResult(fresh)); difference != "" {
					t.Fatalf("after %s:\n%s", strings.Join(changes, "; "), difference)
				}
				changes = append(changes, w.change(inputs.Inventory, fresh))
			}
		})
	}
}

// decidedAgain returns the pins that a change makes a round decide again, in a fleet of two clusters and two charts.
func decidedAgain(policyFile string, change func(*decide.Inputs)) []string {
	cache := decide.NewCache()
	inputs := largeFleet(2, 2, policyFile)
	inputs.Cache = cache
	propose.Plan(inputs)

	inputs = largeFleet(2, 2, policyFile)
	inputs.Cache = cache
	inputs.Now = inputs.Now.Add(time.Minute)
	change(&inputs)
	var ids []string
	for _, decision := range propose.Plan(inputs).Decisions {
		if decision.GetJudgedAt().AsTime().Equal(inputs.Now) {
			ids = append(ids, decision.GetId())
		}
	}
	return ids
}

func TestOnlyAffectedPinsAreDecidedAgain(t *testing.T) {
	changeValues := func(inputs *decide.Inputs) { inputs.Inventory.Releases[0].ValuesDigest = "new" }
	cases := map[string]struct {
		policyFile string
		change     func(*decide.Inputs)
		want       string
	}{
		"nothing": {
			change: func(*decide.Inputs) {},
		},
		"a release's values": {
			change: changeValues,
			want:   "cluster0/chart0",
		},
		"values in a first wave": {
			policyFile: twoWaves,
			change:     changeValues,
			want:       "cluster0/chart0",
		},
		"a release's version": {
			change: func(inputs *decide.Inputs) {
				inputs.Inventory.Releases[0].Version = "1.4.9"
				inputs.Inventory.Pins[0].Version.Value = "1.4.9"
			},
			want: "cluster0/chart0 cluster0/chart0/image",
		},
		"a cluster": {
			change: func(inputs *decide.Inputs) { inputs.Inventory.Clusters[1].KubeVersion = "1.35.0" },
			want:   "cluster1/chart0 cluster1/chart1",
		},
		"a catalog": {
			change: func(inputs *decide.Inputs) {
				inputs.Scans["s"].Catalogs.Catalogs[1].Versions[49].Version = "1.4.10"
			},
			want: "cluster0/chart1 cluster1/chart1",
		},
		"pull requests that no pin uses": {
			change: func(inputs *decide.Inputs) { inputs.PullRequests = &pawlv1.PullRequests{Error: "502"} },
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if got := strings.Join(decidedAgain(c.policyFile, c.change), " "); got != c.want {
				t.Errorf("decided again: %q, want %q", got, c.want)
			}
		})
	}
}
