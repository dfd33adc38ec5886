package api

import (
	"context"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/enginetest"
)

const (
	reading  = pawlv1.Phase_PHASE_READING
	scanning = pawlv1.Phase_PHASE_SCANNING
	deciding = pawlv1.Phase_PHASE_JUDGING
	writing  = pawlv1.Phase_PHASE_WRITING
	settled  = pawlv1.Phase_PHASE_SETTLED
)

func TestWatchRoundSendsEachPhase(t *testing.T) {
	f := newFixture(t, runmode.Mode{})
	round := &pawlv1.Round{Id: "round", Sweep: 2, ChangeBlob: "change"}
	var phases []pawlv1.Phase
	var last *pawlv1.WatchRoundResponse
	// Each response makes the test do what ends that phase.
	onSend := func(response *pawlv1.WatchRoundResponse) {
		phases = append(phases, response.GetPhase())
		last = response
		switch response.GetPhase() {
		case reading:
			f.PublishInventory(2)
		case scanning:
			f.PublishScan(2)
		case deciding:
			enginetest.Put(f.Fixture, bus.Rounds, enginetest.RepositoryID, round)
		case writing:
			commits := f.Blob(&pawlv1.Commits{Commits: []*pawlv1.Commit{{}}})
			outcome := &pawlv1.Outcome{Round: round, CommitsBlob: commits}
			enginetest.Put(f.Fixture, bus.Outcomes, enginetest.RepositoryID, outcome)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	request := &pawlv1.WatchRoundRequest{RepositoryId: enginetest.RepositoryID, Sweep: 2}
	enginetest.Must(t, f.server.WatchRound(request, stream[pawlv1.WatchRoundResponse]{ctx: ctx, onSend: onSend}))
	if want := []pawlv1.Phase{reading, scanning, deciding, writing, settled}; !slices.Equal(phases, want) {
		t.Errorf("got the phases %v, want %v", phases, want)
	}
	if len(last.GetCommits()) != 1 || last.GetRound().GetId() != "round" {
		t.Errorf("the last response is %v, want the round and its commit", last)
	}
}

func TestWatchRoundRefusesAnUnknownRepository(t *testing.T) {
	f := newFixture(t, runmode.Mode{})
	request := &pawlv1.WatchRoundRequest{RepositoryId: "other"}
	err := f.server.WatchRound(request, stream[pawlv1.WatchRoundResponse]{ctx: t.Context()})
	expectStatus(t, err, codes.NotFound, "no repository")
}

func TestPhaseOfAPublishedRound(t *testing.T) {
	idle := &pawlv1.Round{Id: "idle", Sweep: 1, ControlsRevision: 1}
	changing := &pawlv1.Round{Id: "changing", Sweep: 1, ControlsRevision: 1, ChangeBlob: "change"}
	claiming := &pawlv1.Round{Id: "claiming", Sweep: 1, ControlsRevision: 1, Claim: &pawlv1.Claim{}}
	proposing := &pawlv1.Round{Id: "proposing", Sweep: 1, ControlsRevision: 1, ProposalsBlob: "proposals"}
	for name, c := range map[string]struct {
		round      *pawlv1.Round
		outcome    *pawlv1.Outcome
		claimedFor string
		reconciled *pawlv1.Round
		want       pawlv1.Phase
		wantRound  *pawlv1.Round
	}{
		"nothing to write":      {round: idle, want: settled, wantRound: idle},
		"older controls":        {round: &pawlv1.Round{Sweep: 1}, want: deciding},
		"a claim to make":       {round: claiming, claimedFor: "earlier", want: writing},
		"a claim that was made": {round: claiming, claimedFor: "claiming", want: settled, wantRound: claiming},
		"pull requests to open": {round: proposing, want: writing},
		"pull requests opened":  {round: proposing, reconciled: proposing, want: settled, wantRound: proposing},
		"a stale change": {
			round:   changing,
			outcome: &pawlv1.Outcome{Round: changing, Result: pawlv1.Result_RESULT_STALE},
			want:    writing,
		},
		"an idle round after a push": {
			round:     idle,
			outcome:   &pawlv1.Outcome{Round: changing},
			want:      settled,
			wantRound: changing,
		},
	} {
		t.Run(name, func(t *testing.T) {
			const id = enginetest.RepositoryID
			f := newFixture(t, runmode.Mode{})
			enginetest.Put(f.Fixture, bus.Rounds, id, c.round)
			if c.outcome != nil {
				enginetest.Put(f.Fixture, bus.Outcomes, id, c.outcome)
			}
			if c.claimedFor != "" {
				enginetest.Put(f.Fixture, bus.Claims, id, &pawlv1.ClaimResult{RoundId: c.claimedFor})
			}
			if c.reconciled != nil {
				head := &pawlv1.PullRequestsHead{Reconciliation: &pawlv1.Tending{Round: c.reconciled}}
				enginetest.Put(f.Fixture, bus.PullRequests, id, head)
			}
			got := f.server.progress(&pawlv1.WatchRoundRequest{RepositoryId: id, Sweep: 1, ControlsRevision: 1})
			if got.GetPhase() != c.want || got.GetRound().GetId() != c.wantRound.GetId() {
				t.Errorf("got %v, want the phase %s and the round %q", got, c.want, c.wantRound.GetId())
			}
		})
	}
}
