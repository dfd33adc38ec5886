package propose_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

func TestMend(t *testing.T) {
	mended := "2.0.0 " + inPlace.String()
	cases := map[string]struct {
		fixture *decidetest.Fixture
		command decide.FixCommand
		// want has each pin's state and target, and reason is a part of the first pin's reason.
		want, written, reason string
	}{
		"the newest version": {
			fixture: decidetest.Shop(anyVersion).Mend(renaming()),
			want:    "update 2.0.0", written: mended,
		},
		"a version that needs no edit": {
			fixture: decidetest.Shop(anyVersion).Mend(renaming()),
			command: decide.FixCommand{To: "1.4.9"},
			want:    "update 1.4.9", written: "1.4.9",
		},
		"gates, fix: off and a declined request do not count": {
			fixture: atLastOld(decidetest.ByPullRequest).Mend(renaming()).DeclinePullRequest().
				Rules("{fix: 'off', minAge: 30d, window: 0 2 * * * for 1h}"),
			want: "update 2.0.0", written: mended,
		},
		"all waves at once": {
			fixture: twoWaveFleet("1.5.0").Mend(renaming(shared)),
			want:    "update 2.0.0, update 2.0.0", written: mended + " 2.0.0",
		},
		"one cluster of shared values": {
			fixture: twoWaveFleet("1.5.0").Mend(renaming(shared)),
			command: decide.FixCommand{Clusters: []string{"prod"}},
			want:    "update 2.0.0", written: "2.0.0 " + beside.String(),
		},
		"the last cluster removes the old keys": {
			fixture: twoWaveFleet("2.0.0").Mend(renaming(shared, bothKeys)),
			want:    "update 2.0.0, current", written: mended,
		},
		"a held cluster stays": {
			fixture: atLastOld("hold=no").AddPin("edge", "shop", "1.5.0", anyVersion).Mend(renaming(shared)),
			want:    "held, update 2.0.0", written: "2.0.0 " + beside.String(),
		},
		"remaining findings": {
			fixture: atLastOld().Mend(renaming(immutable)),
			want:    "update 2.0.0", written: mended, reason: "the selector changes",
		},
		"no proved edit": {
			fixture: atLastOld().Mend(renaming(unmendable)),
			want:    "blocked", reason: "fails preflight",
		},
		"outside the range": {
			fixture: decidetest.Shop("chart=minor").Mend(renaming()),
			command: decide.FixCommand{To: "2.0.0"},
			want:    "blocked", reason: "outside policy minor",
		},
		"quarantined": {
			fixture: atLastOld().AddHistory("prod", "1.5.0 2.0.0 1.5.0").Mend(renaming()),
			command: decide.FixCommand{To: "2.0.0"},
			want:    "blocked", reason: "quarantined",
		},
		"no policy": {
			fixture: decidetest.Shop().Mend(renaming()),
			want:    "unmanaged",
		},
		"no policy, and a version": {
			fixture: decidetest.Shop().Mend(renaming()),
			command: decide.FixCommand{To: "v2.0.0"},
			want:    "update 2.0.0", written: mended,
		},
		"an older version": {
			fixture: atLastOld().Mend(renaming()),
			command: decide.FixCommand{To: "1.4.9"},
			want:    "blocked", reason: "use pawl rollback",
		},
		"an unknown version": {
			fixture: atLastOld().Mend(renaming()),
			command: decide.FixCommand{To: "9.9.9"},
			want:    "blocked", reason: "lists no version 9.9.9",
		},
		"a step finishes its series": {
			fixture: decidetest.Shop(anyVersion, "step=major").Mend(renaming()),
			want:    "update 1.5.0", written: "1.5.0",
		},
		"a group": {
			fixture: atLastOld("group=g").AddPin("prod", "cart", "1.0.0", anyVersion, "group=g").
				Publish("cart", "1.0.0 1.1.0").Mend(renaming()),
			want: "update 2.0.0, update 1.1.0", written: mended + " 1.1.0",
		},
		"an unknown cluster": {
			fixture: atLastOld().Mend(renaming()),
			command: decide.FixCommand{Clusters: []string{"nowhere"}},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.command.Release = "shop"
			result := propose.Mend(c.fixture.Inputs, c.command)
			got := strings.Join(lists.Map(result.Decisions, decidetest.StateAndTarget), ", ")
			if written := writtenBy(result.Changes[""]); got != c.want || written != c.written || result.Incomplete {
				t.Fatalf("got %q and %q, want %q and %q: %v", got, written, c.want, c.written, result.Decisions)
			}
			if c.reason != "" && !strings.Contains(result.Decisions[0].GetReason(), c.reason) {
				t.Errorf("the reason is %q, want %q", result.Decisions[0].GetReason(), c.reason)
			}
		})
	}
}
