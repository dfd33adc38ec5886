package decide_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// another adds a release with a pin of its own.
func (f *fixture) another(cluster, chart, current string, annotations ...string) *fixture {
	pin := proto.CloneOf(f.pin)
	pin.Id = cluster + chart
	pin.Version = &pawlv1.Span{Text: current, Value: current}
	f.feed(cluster, chart, annotations...).last().PinId = pin.GetId()
	f.Inventory.Pins = append(f.Inventory.Pins, pin)
	return f
}

func (f *fixture) last() *pawlv1.Release {
	return f.Inventory.GetReleases()[len(f.Inventory.GetReleases())-1]
}

func countCommits(result propose.Result) int {
	return len(lists.Set(lists.Map(result.Change.GetUpdates(), (*pawlv1.Update).GetBatch)))
}

func TestGroups(t *testing.T) {
	const member, policy = "group=mesh", "chart=minor"
	mesh := func() *fixture {
		return newFixture(index, "1.0.0").feed("a", "base", policy, member).
			publish("base", "1.0.0 1.0.1 1.0.2 1.1.0").
			publish("mesh", "v1.0.0 v1.0.1 v1.0.2").publish("viewer", "2.0.0 2.1.0")
	}
	for name, c := range map[string]struct {
		fixture *fixture
		want    string
		commits int
	}{
		"a shared version stays shared": {
			mesh().another("a", "mesh", "v1.0.0", policy, member), "update 1.0.2, update v1.0.2", 1,
		},
		"one member's skip binds all": {
			mesh().another("a", "mesh", "v1.0.0", policy, member, "skip=1.0.2"), "update 1.0.1, update v1.0.1", 1,
		},
		"other versions move with it": {
			mesh().another("a", "viewer", "2.0.0", policy, member), "update 1.1.0, update 2.1.0", 1,
		},
		"one that is current is no bar": {
			mesh().another("a", "viewer", "2.1.0", policy, member), "update 1.1.0, current", 1,
		},
		"one that is held is": {
			mesh().another("a", "viewer", "2.0.0", policy, member, "hold=Testing"), "blocked, held", 0,
		},
		"and one in error": {
			mesh().another("a", "unlisted", "2.0.0", policy, member), "blocked, error", 0,
		},
		"and one that cannot keep up": {mesh().another("a", "mesh", "v1.0.0", member), "blocked, unmanaged", 0},
		"but not one in another cluster": {
			mesh().another("b", "viewer", "2.0.0", policy, member, "hold=Testing"), "update 1.1.0, held", 1,
		},
		"clusters alike share one commit": {
			mesh().another("b", "base", "1.0.1", policy, member), "update 1.1.0, update 1.1.0", 1,
		},
		"one outside it has its own": {
			mesh().another("a", "viewer", "2.0.0", policy), "update 1.1.0, update 2.1.0", 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := propose.Plan(c.fixture.Inputs)
			got := strings.Join(lists.Map(result.Decisions, stateAndTarget), ", ")
			if commits := countCommits(result); got != c.want || commits != c.commits {
				t.Errorf("%s in %d commits, want %s in %d", got, commits, c.want, c.commits)
			}
		})
	}
}

func TestWhatAPinCanSpell(t *testing.T) {
	behindV := newFixture(index, "1.0.0").feed("a", "shop", "chart=*").publish("shop", "v1.0.0 v1.1.0 1.2.0")
	behindV.last().Version = "v1.0.0"
	behindV.expect(t, "update 1.1.0", `1.2.0 cannot be written: a "v" is put in front`)

	variable := newFixture(index, "1.0.0").feed("a", "shop", "chart=*").publish("shop", "1.0.0 1.0.1 1.10")
	variable.pin.Unquotable = true
	variable.expect(t, "update 1.0.1", "1.10 cannot be written: it would become a number")

	followed := newFixture(index, "1.0.0").feed("a", "crds").publish("crds", "v1.0.0 v1.0.1")
	followed.last().Follows = true
	followed.last().Version = "v1.0.0"
	followed.feed("a", "shop", "chart=*").
		publish("shop", "1.0.0 1.0.1 1.0.2").
		expect(t, "update 1.0.1", "1.0.2 is not published for crds")
}

func TestAHeldReleaseKeepsThePinsThatItsValuesFollow(t *testing.T) {
	f := newFixture(index, "1.0.0").
		feed("a", "shop", "chart=*").
		publish("shop", "1.0.0 1.0.1").
		another("a", "job", "1.0.0", "hold=Testing")
	f.pin.AffectedPins = []string{"ajob"}
	f.expect(t, "blocked", "the values of web/job in a change with it, and that is held")
}
