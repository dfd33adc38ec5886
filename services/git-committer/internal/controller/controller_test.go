package controller

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

const (
	committedEvent   = pawlv1.EventKind_EVENT_KIND_COMMITTED
	writeFailedEvent = pawlv1.EventKind_EVENT_KIND_WRITE_FAILED
)

// fixture is a controller for one repository. The test plays the policy-engine.
type fixture struct {
	t          *testing.T
	repo       *ct.Repository
	bus        *bus.Bus
	clock      ct.Clock
	controller *Controller
	rounds     int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, repo: ct.NewRepository(t), clock: ct.NewClock()}
	f.connect()
	return f
}

// connect gives the fixture a new controller on an empty bus.
func (f *fixture) connect() {
	f.t.Helper()
	env := ct.NewEnv(f.t, f.repo.Opener.Config, f.clock)
	template, err := commitmsg.NewTemplate("")
	ct.Must(f.t, err)
	checker, err := precondition.NewChecker(f.t.Context(), env)
	ct.Must(f.t, err)
	f.bus = env.Bus
	f.controller = New(env, []config.Target{f.repo.Target}, f.repo.Opener, template, checker)
}

// newRound returns a round of a new scan generation. A nil change makes a round with nothing to write.
func (f *fixture) newRound(change *pawlv1.Change) *pawlv1.Round {
	f.t.Helper()
	generation, err := f.bus.NextGeneration(f.t.Context())
	ct.Must(f.t, err)
	f.rounds++
	round := &pawlv1.Round{
		Id:         fmt.Sprint("round-", f.rounds),
		Repository: f.repo.Target.Repository,
		Sweep:      generation,
		VoidAfter:  timestamppb.New(f.clock.Now().Add(time.Hour)),
	}
	if change != nil {
		round.ChangeBlob = ct.PutBlob(f.t, f.bus, change)
	}
	return round
}

// run stores a round, runs its job, and returns the latest outcome.
func (f *fixture) run(round *pawlv1.Round) *pawlv1.Outcome {
	f.t.Helper()
	ct.Put(f.t, f.bus, bus.Rounds, f.repo.ID(), round)
	ct.Must(f.t, f.controller.HandleJob(f.t.Context(), f.repo.ID()))
	return ct.Get(f.t, f.bus, bus.Outcomes, f.repo.ID())
}

func (f *fixture) shopChange() *pawlv1.Change { return f.repo.Change(ct.Update("shop", "1.4.9")) }

// expectCommits checks the subjects of the commits after the repository's first, oldest first.
func (f *fixture) expectCommits(subjects ...string) {
	f.t.Helper()
	got := strings.Split(f.repo.Git("log", "--reverse", "--format=%s", "main"), "\n")[1:]
	ct.Equal(f.t, "commits", strings.Join(got, "; "), strings.Join(subjects, "; "))
}

func (f *fixture) expectEvents(kind pawlv1.EventKind, count int) []*pawlv1.Event {
	f.t.Helper()
	events := ct.Events(f.t, f.bus, kind)
	if len(events) != count {
		f.t.Fatalf("got %d events of kind %v, want %d", len(events), kind, count)
	}
	return events
}

func (f *fixture) expectNoPendingPush() {
	f.t.Helper()
	ct.Equal(f.t, "pending push", ct.Get(f.t, f.bus, bus.PendingPushes, f.repo.ID()), nil)
}

func (f *fixture) retryDelay(outcome *pawlv1.Outcome) time.Duration {
	return f.clock.Until(outcome.GetRetryAt().AsTime())
}

const (
	shopSubject   = "Update shop chart to 1.4.9"
	personSubject = "A person's commit"
)

func TestWrite(t *testing.T) {
	t.Run("each update is one commit, and the round is announced once", func(t *testing.T) {
		f := newFixture(t)
		outcome := f.run(f.newRound(f.repo.Change(ct.Update("shop", "1.4.9"), ct.Update("cart", "2.0.0"))))

		ct.Equal(t, "result", outcome.GetResult(), pawlv1.Result_RESULT_PUSHED)
		f.expectCommits("Update cart chart to 2.0.0", shopSubject)
		ct.Equal(t, "shop.yaml", f.repo.File("main", "shop.yaml"), ct.Manifest("shop", "1.4.9"))
		ct.Equal(t, "files of the last commit", f.repo.Git("diff", "--name-only", "main~", "main"), "shop.yaml")
		announced := f.expectEvents(committedEvent, 1)[0].GetCommits()
		ct.Equal(t, "announced commits", len(announced), 2)
		ct.Equal(t, "last announced commit", announced[len(announced)-1].GetHash(), f.repo.Tip("main"))
		f.expectNoPendingPush()
	})

	t.Run("a batch is one commit", func(t *testing.T) {
		f := newFixture(t)
		cart := ct.Update("cart", "1.4.9")
		cart.Batch = "shop"
		f.run(f.newRound(f.repo.Change(ct.Update("shop", "1.4.9"), cart)))
		f.expectCommits("Update cart chart to 1.4.9 and shop chart to 1.4.9")
	})

	t.Run("a repeated job makes no second commit", func(t *testing.T) {
		f := newFixture(t)
		round := f.newRound(f.shopChange())
		f.run(round)
		ct.Equal(t, "result", f.run(round).GetResult(), pawlv1.Result_RESULT_PUSHED)
		f.expectCommits(shopSubject)
		f.expectEvents(committedEvent, 1)
	})

	t.Run("a round from before the last push does not undo a force push", func(t *testing.T) {
		f := newFixture(t)
		first := f.newRound(f.shopChange())
		second := f.newRound(f.shopChange())
		f.run(first)
		f.repo.Git("update-ref", "refs/heads/main", "main~")
		f.run(second)
		f.expectCommits()
	})
}

func TestAStalePreconditionWritesNothing(t *testing.T) {
	tests := []struct {
		name       string
		invalidate func(*fixture)
		wantReason string
	}{
		{
			name:       "the file has changed",
			invalidate: func(f *fixture) { f.repo.Commit("main", "shop.yaml", ct.Manifest("shop", "1.4.3")) },
			wantReason: "shop.yaml has changed",
		},
		{
			name: "the controls have changed",
			invalidate: func(f *fixture) {
				ct.Put(f.t, f.bus, bus.Controls, bus.ControlsKey, &pawlv1.Controls{Revision: 1})
			},
			wantReason: "a suspension, an approval or a rollback has changed",
		},
		{
			name:       "the change has expired",
			invalidate: func(f *fixture) { f.clock.Advance(time.Hour) },
			wantReason: "the change has expired, or its window has closed",
		},
		{
			name:       "another writer has claimed the branch",
			invalidate: func(f *fixture) { f.repo.Git("update-ref", "refs/pawl/writers/main/other.0", "main") },
			wantReason: "another Pawl has claimed the branch",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			round := f.newRound(f.shopChange())
			test.invalidate(f)
			tip := f.repo.Tip("main")

			outcome := f.run(round)

			ct.Equal(t, "result", outcome.GetResult(), pawlv1.Result_RESULT_STALE)
			ct.Equal(t, "reason", outcome.GetReason(), test.wantReason)
			ct.Equal(t, "retry time", outcome.GetRetryAt(), nil)
			ct.Equal(t, "tip", f.repo.Tip("main"), tip)
			f.expectEvents(writeFailedEvent, 0)
		})
	}
}

// loseNextRace makes a person's commit reach main while the next push is under way.
func (f *fixture) loseNextRace(path, content string) {
	f.t.Helper()
	f.repo.Git("branch", "rival", "main")
	f.repo.Commit("rival", path, content)
	// git forbids a hook to move a ref while it knows that the pushed objects are quarantined.
	f.repo.SetPreReceiveHook(`rm "$0"; unset GIT_QUARANTINE_PATH; git update-ref refs/heads/main rival`)
}

func TestALostRace(t *testing.T) {
	t.Run("the update goes on top of an unrelated commit", func(t *testing.T) {
		f := newFixture(t)
		f.loseNextRace("README.md", "hello\n")
		ct.Equal(t, "result", f.run(f.newRound(f.shopChange())).GetResult(), pawlv1.Result_RESULT_PUSHED)
		f.expectCommits(personSubject, shopSubject)
		f.expectEvents(committedEvent, 1)
	})

	t.Run("a commit to the same file makes the change stale", func(t *testing.T) {
		f := newFixture(t)
		f.loseNextRace("shop.yaml", ct.Manifest("shop", "1.4.3"))
		ct.Equal(t, "result", f.run(f.newRound(f.shopChange())).GetResult(), pawlv1.Result_RESULT_STALE)
		f.expectCommits(personSubject)
		f.expectNoPendingPush()
	})
}

func TestRecoveryFromAPendingPush(t *testing.T) {
	// crashAfterPush leaves what a process leaves that dies just after its push: the commit in git, and a bus that
	// has the pending push but no outcome and no event.
	crashAfterPush := func(t *testing.T) (*fixture, *pawlv1.Round) {
		t.Helper()
		f := newFixture(t)
		round := f.newRound(f.shopChange())
		pending := &pawlv1.PendingPush{Commit: f.repo.Tip("main"), RoundIds: []string{round.GetId()}}
		change := f.shopChange()
		f.run(round)

		f.connect()
		round.ChangeBlob = ct.PutBlob(t, f.bus, change)
		ct.Put(t, f.bus, bus.PendingPushes, f.repo.ID(), pending)
		return f, round
	}

	t.Run("the same round reports the commit that landed", func(t *testing.T) {
		f, round := crashAfterPush(t)
		ct.Equal(t, "result", f.run(round).GetResult(), pawlv1.Result_RESULT_PUSHED)
		f.expectCommits(shopSubject)
		f.expectEvents(committedEvent, 1)
		f.expectNoPendingPush()
	})

	t.Run("a later round with nothing to write announces the commit", func(t *testing.T) {
		f, round := crashAfterPush(t)
		f.run(f.newRound(nil))
		ct.Equal(t, "announced round", f.expectEvents(committedEvent, 1)[0].GetRoundId(), round.GetId())
		f.expectNoPendingPush()
	})

	t.Run("a push that never landed is made", func(t *testing.T) {
		f := newFixture(t)
		round := f.newRound(f.shopChange())
		pending := &pawlv1.PendingPush{Commit: f.repo.Tip("main"), RoundIds: []string{round.GetId()}}
		ct.Put(t, f.bus, bus.PendingPushes, f.repo.ID(), pending)
		f.run(round)
		f.expectCommits(shopSubject)
		f.expectNoPendingPush()
	})
}

func TestFailures(t *testing.T) {
	t.Run("a refusal is announced at once, and backs off until a person asks for a scan", func(t *testing.T) {
		f := newFixture(t)
		f.repo.SetPreReceiveHook("echo protected branch; exit 1")
		outcome := f.run(f.newRound(f.shopChange()))
		ct.Equal(t, "result", outcome.GetResult(), pawlv1.Result_RESULT_REFUSED)
		ct.Equal(t, "retry delay", f.retryDelay(outcome), 5*time.Minute)
		if reason := f.expectEvents(writeFailedEvent, 1)[0].GetReason(); !strings.Contains(reason, "protected branch") {
			t.Errorf("the reason %q lacks the server's message", reason)
		}

		f.repo.SetPreReceiveHook("exit 0")
		scheduled := f.newRound(f.shopChange())
		outcome = f.run(scheduled)
		ct.Equal(t, "answered round", outcome.GetRound().GetId(), scheduled.GetId())
		ct.Equal(t, "failures", outcome.GetFailures(), 1)
		f.expectCommits()

		forced := f.newRound(f.shopChange())
		forced.Forced = forced.GetSweep()
		ct.Equal(t, "failures", f.run(forced).GetFailures(), 0)
		f.expectCommits(shopSubject)
	})

	t.Run("a transient error doubles its delay, and is announced once, at the third failure", func(t *testing.T) {
		f := newFixture(t)
		change := f.shopChange()
		restore := f.repo.TakeOffline()
		for failure, wantEvents := range []int{0, 0, 1, 1} {
			outcome := f.run(f.newRound(change))
			ct.Equal(t, "result", outcome.GetResult(), pawlv1.Result_RESULT_FAILED)
			ct.Equal(t, "retry delay", f.retryDelay(outcome), 5*time.Second<<failure)
			f.expectEvents(writeFailedEvent, wantEvents)
			f.clock.Advance(f.retryDelay(outcome))
		}
		restore()
		f.run(f.newRound(change))
		f.expectCommits(shopSubject)
	})

	t.Run("twenty stale rounds in a row count as a failure", func(t *testing.T) {
		f := newFixture(t)
		change := f.shopChange()
		f.repo.Commit("main", "shop.yaml", ct.Manifest("shop", "1.4.3"))
		for range 19 {
			ct.Equal(t, "result", f.run(f.newRound(change)).GetResult(), pawlv1.Result_RESULT_STALE)
		}
		ct.Equal(t, "last result", f.run(f.newRound(change)).GetResult(), pawlv1.Result_RESULT_FAILED)
		f.expectEvents(writeFailedEvent, 1)
	})
}

func TestClaims(t *testing.T) {
	runClaimingRound := func(f *fixture) *pawlv1.ClaimResult {
		round := f.newRound(f.shopChange())
		round.Claim = &pawlv1.Claim{Store: f.bus.StoreID}
		f.run(round)
		return ct.Get(f.t, f.bus, bus.Claims, f.repo.ID())
	}

	t.Run("the round's claim is pushed", func(t *testing.T) {
		f := newFixture(t)
		ct.Equal(t, "error", runClaimingRound(f).GetError(), "")
		refs := f.repo.Git("for-each-ref", "--format=%(refname)", "refs/pawl")
		ct.Equal(t, "claims", refs, "refs/pawl/writers/main/"+f.bus.StoreID+".0")
	})

	t.Run("a refused claim does not stop the change", func(t *testing.T) {
		f := newFixture(t)
		f.repo.SetPreReceiveHook("! grep -q refs/pawl")
		ct.Equal(t, "failures", runClaimingRound(f).GetFailures(), 1)
		f.expectCommits(shopSubject)
	})
}
