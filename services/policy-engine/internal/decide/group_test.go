package decide_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestGroups(t *testing.T) {
	const (
		inGroup = "group=mesh"
		minor   = "chart=minor"
	)
	// mesh has the group's first release, which could go from 1.0.0 to 1.1.0. Each case adds a second release.
	mesh := func() *decidetest.Fixture {
		return decidetest.New(decidetest.HelmIndex, "1.0.0").
			Feed("a", "base", minor, inGroup).
			Publish("base", "1.0.0 1.0.1 1.0.2 1.1.0").
			Publish("mesh", "v1.0.0 v1.0.1 v1.0.2").
			Publish("viewer", "2.0.0 2.1.0")
	}
	cases := map[string]struct {
		fixture *decidetest.Fixture
		want    string
		commits int
	}{
		"a shared version stays shared": {
			fixture: mesh().AddPin("a", "mesh", "v1.0.0", minor, inGroup),
			want:    "update 1.0.2, update v1.0.2",
			commits: 1,
		},
		"one member's skip binds all": {
			fixture: mesh().AddPin("a", "mesh", "v1.0.0", minor, inGroup, "skip=1.0.2"),
			want:    "update 1.0.1, update v1.0.1",
			commits: 1,
		},
		"a member at another version moves in the same commit": {
			fixture: mesh().AddPin("a", "viewer", "2.0.0", minor, inGroup),
			want:    "update 1.1.0, update 2.1.0",
			commits: 1,
		},
		"a current member blocks nothing": {
			fixture: mesh().AddPin("a", "viewer", "2.1.0", minor, inGroup),
			want:    "update 1.1.0, current",
			commits: 1,
		},
		"a held member blocks the group": {
			fixture: mesh().AddPin("a", "viewer", "2.0.0", minor, inGroup, "hold=Testing"),
			want:    "blocked, held",
			commits: 0,
		},
		"a member in error blocks the group": {
			fixture: mesh().AddPin("a", "unlisted", "2.0.0", minor, inGroup),
			want:    "blocked, error",
			commits: 0,
		},
		"an unmanaged member at the same version blocks the group": {
			fixture: mesh().AddPin("a", "mesh", "v1.0.0", inGroup),
			want:    "blocked, unmanaged",
			commits: 0,
		},
		"a held member in another cluster blocks nothing": {
			fixture: mesh().AddPin("b", "viewer", "2.0.0", minor, inGroup, "hold=Testing"),
			want:    "update 1.1.0, held",
			commits: 1,
		},
		"equal updates in two clusters share a commit": {
			fixture: mesh().AddPin("b", "base", "1.0.1", minor, inGroup),
			want:    "update 1.1.0, update 1.1.0",
			commits: 1,
		},
		"a release outside the group has its own commit": {
			fixture: mesh().AddPin("a", "viewer", "2.0.0", minor),
			want:    "update 1.1.0, update 2.1.0",
			commits: 2,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result := c.fixture.Plan()
			got := strings.Join(lists.Map(result.Decisions, decidetest.StateAndTarget), ", ")
			if commits := decidetest.CountCommits(result); got != c.want || commits != c.commits {
				t.Errorf("got %s in %d commits, want %s in %d", got, commits, c.want, c.commits)
			}
		})
	}
}

func TestVersionsThatAPinCannotHold(t *testing.T) {
	t.Run("the release puts a v in front of the pin", func(t *testing.T) {
		f := decidetest.New(decidetest.HelmIndex, "1.0.0").
			Feed("a", "shop", "chart=*").
			Publish("shop", "v1.0.0 v1.1.0 1.2.0")
		f.LastRelease().Version = "v1.0.0"
		f.Expect(t, "update 1.1.0", `1.2.0 cannot be written: a "v" is put in front`)
	})
	t.Run("the pin cannot be quoted", func(t *testing.T) {
		f := decidetest.New(decidetest.HelmIndex, "1.0.0").
			Feed("a", "shop", "chart=*").
			Publish("shop", "1.0.0 1.0.1 1.10")
		f.Pin.Unquotable = true
		f.Expect(t, "update 1.0.1", "1.10 cannot be written: it would become a number")
	})
	t.Run("a chart that follows the pin lacks the version", func(t *testing.T) {
		f := decidetest.New(decidetest.HelmIndex, "1.0.0").
			Feed("a", "crds").
			Publish("crds", "v1.0.0 v1.0.1")
		f.LastRelease().Follows = true
		f.LastRelease().Version = "v1.0.0"
		f.Feed("a", "shop", "chart=*").Publish("shop", "1.0.0 1.0.1 1.0.2")
		f.Expect(t, "update 1.0.1", "1.0.2 is not published for crds")
	})
}

func TestAHeldReleaseBlocksThePinsThatChangeItsValues(t *testing.T) {
	f := decidetest.New(decidetest.HelmIndex, "1.0.0").
		Feed("a", "shop", "chart=*").
		Publish("shop", "1.0.0 1.0.1").
		AddPin("a", "job", "1.0.0", "hold=Testing")
	f.Pin.AffectedPins = []string{f.LastRelease().GetPinId()}
	f.Expect(t, "blocked", "the values of web/job in a change with this pin, and that release is held")
}
