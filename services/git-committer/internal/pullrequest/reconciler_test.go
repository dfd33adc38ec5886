package pullrequest

import (
	"errors"
	"strings"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
)

func TestOpening(t *testing.T) {
	t.Run("a proposal becomes one commit on a branch, with a status and labels", func(t *testing.T) {
		f := newFixture(t)
		f.settings.PullRequests.Labels = []string{"dependencies"}
		base := f.repo.Tip("main")

		pull := f.openShop()

		ct.Equal(t, "title", pull.Title, "Update shop chart to 1.4.9")
		ct.Equal(t, "branch", pull.Head, shopBranch)
		ct.Equal(t, "parent", f.repo.Git("rev-parse", shopBranch+"~"), base)
		ct.Equal(t, "main", f.repo.Tip("main"), base)
		ct.Equal(t, "shop.yaml", f.repo.File(shopBranch, "shop.yaml"), ct.Manifest("shop", "1.4.9"))
		ct.Equal(t, "labels", strings.Join(f.forge.labels, ","), "dependencies")
		f.expectStatus(forge.Passed, "May be merged")
		f.expectAnnounced("opened")
	})

	t.Run("a repeated job or round opens no second pull request", func(t *testing.T) {
		f := newFixture(t)
		f.openShop()
		writes := f.forge.writes
		f.runJob()
		f.storeRound(f.propose("shop", "1.4.9", 0))
		f.runJob()
		ct.Equal(t, "writes to the forge", f.forge.writes, writes)
	})

	t.Run("a stale precondition pushes nothing, and asks for another round", func(t *testing.T) {
		f := newFixture(t)
		f.scan()
		f.storeRound(f.propose("shop", "1.4.9", 0))
		f.repo.Commit("main", "shop.yaml", ct.Manifest("shop", "1.4.3"))
		f.runJob()
		ct.Equal(t, "branch", f.repo.Tip(shopBranch), "")
		ct.Equal(t, "writes to the forge", f.forge.writes, 0)
		ct.Equal(t, "unfinished", f.head().GetReconciliation().GetUnfinished(), true)
	})

	t.Run("a branch with a person's commits is left alone", func(t *testing.T) {
		f := newFixture(t)
		f.repo.Git("branch", shopBranch, "main")
		f.repo.Commit(shopBranch, "README.md", "mine\n")
		ct.Equal(t, "branch", f.openShop().Head, shopBranch+".2")
	})

	t.Run("the listing passes the limit on to the policy-engine", func(t *testing.T) {
		f := newFixture(t)
		f.settings.PullRequests.Limit = 7
		f.openShop()
		listing := f.scan()
		ct.Equal(t, "limit", listing.GetLimit(), 7)
		ct.Equal(t, "pull requests", len(listing.GetRequests()), 1)
	})
}

func TestUpdating(t *testing.T) {
	t.Run("a newer version replaces the commit and the description", func(t *testing.T) {
		f := newFixture(t)
		pull := f.openShop()
		f.runRound(f.propose("shop", "1.5.0", 1))
		ct.Equal(t, "title", pull.Title, "Update shop chart to 1.5.0")
		ct.Equal(t, "commits", f.repo.Git("rev-list", "--count", "main.."+shopBranch), "1")
		ct.Equal(t, "shop.yaml", f.repo.File(shopBranch, "shop.yaml"), ct.Manifest("shop", "1.5.0"))
		f.expectAnnounced("opened updated")
	})

	t.Run("an unrelated commit to the base causes no push", func(t *testing.T) {
		f := newFixture(t)
		f.openShop()
		tip := f.repo.Tip(shopBranch)
		f.repo.Commit("main", "README.md", "hello\n")
		f.runRound(f.propose("shop", "1.4.9", 1))
		ct.Equal(t, "branch", f.repo.Tip(shopBranch), tip)
		f.expectAnnounced("opened")
	})

	t.Run("the status follows the merge status", func(t *testing.T) {
		f := newFixture(t)
		f.openShop()
		proposal := f.propose("shop", "1.4.9", 1)
		proposal.MergeStatus = &pawlv1.MergeStatus{Reason: "The window is closed"}
		f.runRound(proposal)
		f.expectStatus(forge.Failed, "The window is closed")
	})

	t.Run("a commit that cannot be replaced stops passing", func(t *testing.T) {
		f := newFixture(t)
		f.openShop()
		f.repo.SetPreReceiveHook("exit 1")
		f.runRound(f.propose("shop", "1.5.0", 1))
		f.expectStatus(forge.Failed, "Out of date: Pawl could not update the branch")
	})
}

func withdrawal() *pawlv1.Proposal {
	return &pawlv1.Proposal{Key: "shop-abc123", Number: 1, Withdrawal: "the policy has changed"}
}

func TestClosing(t *testing.T) {
	t.Run("a withdrawal is marked, so that it is not read as a decline", func(t *testing.T) {
		f := newFixture(t)
		pull := f.openShop()
		f.runRound(withdrawal())
		ct.Equal(t, "state", pull.State, forge.Closed)
		ct.Equal(t, "marked", body.ReadMarker(pull.Body).GetWithdrawn(), true)
		ct.Equal(t, "branch", f.repo.Tip(shopBranch), "")
		ct.Equal(t, "listed pull requests", len(f.scan().GetRequests()), 0)
		f.expectAnnounced("opened withdrawn")
	})

	t.Run("a withdrawal that was decided on an older base closes nothing", func(t *testing.T) {
		f := newFixture(t)
		pull := f.openShop()
		f.storeRound(withdrawal())
		f.repo.Commit("main", "README.md", "hello\n")
		f.runJob()
		ct.Equal(t, "state", pull.State, forge.Open)
	})

	t.Run("a person's close is a decline, and stays in the listing", func(t *testing.T) {
		f := newFixture(t)
		f.openShop().State = forge.Closed
		f.scan()
		listed := f.scan().GetRequests()
		if len(listed) != 1 || listed[0].GetState() != pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED {
			t.Errorf("got %v, want one declined pull request", listed)
		}
		f.expectAnnounced("opened declined")
	})

	t.Run("a decline that the listing lacks stops a new pull request", func(t *testing.T) {
		f := newFixture(t)
		f.scan()
		f.forge.pulls = []*forge.PullRequest{{Number: 1, State: forge.Closed, Base: "main", Head: shopBranch}}
		f.runRound(f.propose("shop", "1.4.9", 0))
		ct.Equal(t, "pull requests", len(f.forge.pulls), 1)
		ct.Equal(t, "listed pull requests", len(f.scan().GetRequests()), 1)
	})
}

func TestAPersonsCommitsAreKept(t *testing.T) {
	tests := map[string]func(*fixture) *pawlv1.Proposal{
		"by an update":    func(f *fixture) *pawlv1.Proposal { return f.propose("shop", "1.5.0", 1) },
		"by a withdrawal": func(*fixture) *pawlv1.Proposal { return withdrawal() },
	}
	for name, proposal := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			pull := f.openShop()
			f.repo.Commit(shopBranch, "README.md", "mine\n")
			tip := f.repo.Tip(shopBranch)

			f.runRound(proposal(f))
			f.runRound(proposal(f))

			ct.Equal(t, "branch", f.repo.Tip(shopBranch), tip)
			ct.Equal(t, "state", pull.State, forge.Open)
			ct.Equal(t, "comments", len(f.forge.comments), 1)
			f.expectAnnounced("opened edited")
		})
	}
}

func TestAutoMerge(t *testing.T) {
	passed := []forge.Check{{Name: "ci", Result: forge.Passed}}
	tests := []struct {
		name   string
		checks []forge.Check
		// prepare, if set, runs just before the round.
		prepare func(*fixture, *pawlv1.Proposal)
		// wantNote starts the reason for not merging. It is empty if the pull request is to be merged.
		wantNote string
	}{
		{name: "merges once the checks have passed", checks: passed},
		{name: "waits for a running check", checks: []forge.Check{{Name: "ci"}}, wantNote: "checks are running: ci"},
		{
			name:     "stops at a failed check",
			checks:   []forge.Check{{Name: "lint"}, {Name: "ci", Result: forge.Failed}},
			wantNote: "checks have failed: ci",
		},
		{name: "waits for a first check", wantNote: "it has no checks yet"},
		{
			name: "merges without checks after awaitChecks",
			prepare: func(f *fixture, _ *pawlv1.Proposal) {
				f.clock.Advance(f.settings.PullRequests.AwaitChecks.Std())
			},
		},
		{
			name:     "obeys the merge status",
			checks:   passed,
			prepare:  func(_ *fixture, p *pawlv1.Proposal) { p.MergeStatus = &pawlv1.MergeStatus{Reason: "Frozen"} },
			wantNote: "Frozen",
		},
		{
			name:     "reports the forge's refusal",
			checks:   passed,
			prepare:  func(f *fixture, _ *pawlv1.Proposal) { f.forge.mergeErr = &forge.UnmergeableError{Reason: "no"} },
			wantNote: "the forge will not merge it: no",
		},
		{
			name:   "rebuilds a branch that is behind",
			checks: passed,
			prepare: func(f *fixture, _ *pawlv1.Proposal) {
				f.repo.Commit("main", "README.md", "hello\n")
				f.forge.mergeErr = &forge.UnmergeableError{IsBehind: true}
			},
			wantNote: "its branch was rebuilt on the tip",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			pull := f.openShop()
			f.forge.checks[pull.Commit] = append(f.forge.checks[pull.Commit], test.checks...)
			proposal := f.propose("shop", "1.4.9", 1)
			proposal.AutoMerge = true
			if test.prepare != nil {
				test.prepare(f, proposal)
			}

			f.runRound(proposal)

			if test.wantNote != "" {
				if note := f.note(); !strings.HasPrefix(note, test.wantNote) {
					t.Errorf("got the note %q, want %q", note, test.wantNote)
				}
				return
			}
			ct.Equal(t, "shop.yaml", f.repo.File("main", "shop.yaml"), ct.Manifest("shop", "1.4.9"))
			ct.Equal(t, "branch", f.repo.Tip(shopBranch), "")
			ct.Equal(t, "announced commits", len(ct.Events(t, f.bus, pawlv1.EventKind_EVENT_KIND_COMMITTED)), 1)
		})
	}
}

func TestFailures(t *testing.T) {
	t.Run("a failing forge backs off, keeps the listing, and is announced at the third failure", func(t *testing.T) {
		f := newFixture(t)
		f.openShop()
		f.forge.listErr = errors.New("the forge is down")
		for failure, wantEvents := range []int{0, 0, 1, 1} {
			f.scan()
			listing := f.scan() // comes during the back-off
			ct.Equal(t, "failures", int(f.head().GetFailures()), failure+1)
			ct.Equal(t, "error", listing.GetError(), "the forge is down")
			ct.Equal(t, "listed pull requests", len(listing.GetRequests()), 1)
			ct.Equal(t, "events", len(ct.Events(t, f.bus, pawlv1.EventKind_EVENT_KIND_WRITE_FAILED)), wantEvents)
			f.clock.Advance(5 * time.Second << failure)
		}
		f.forge.listErr = nil
		f.scan()
		ct.Equal(t, "failures after recovery", f.head().GetFailures(), 0)
	})

	t.Run("a failing proposal does not stop the next", func(t *testing.T) {
		f := newFixture(t)
		f.runRound(f.propose("cart", "not a version", 0), f.propose("shop", "1.4.9", 0))
		ct.Equal(t, "failures", f.head().GetFailures(), 1)
		f.expectAnnounced("opened")
	})

	t.Run("a rate limit ends the round, and sets the retry time", func(t *testing.T) {
		f := newFixture(t)
		until := f.clock.Now().Add(time.Hour)
		f.forge.openErr = &forge.RateLimitError{Until: until}
		f.runRound(f.propose("cart", "1.4.9", 0), f.propose("shop", "1.4.9", 0))
		ct.Equal(t, "writes to the forge", f.forge.writes, 1)
		ct.Equal(t, "retry time", f.head().GetRetryAt().GetSeconds(), until.Unix())
	})

	t.Run("a missing forge is an obstacle, not a failure", func(t *testing.T) {
		f := newFixture(t)
		f.settings.Forges = nil
		if got := f.scan().GetObstacle(); !strings.HasPrefix(got, "no forge is configured") {
			t.Errorf("got the obstacle %q", got)
		}
		ct.Equal(t, "failures", f.head().GetFailures(), 0)
	})
}
