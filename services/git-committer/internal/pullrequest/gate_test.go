package pullrequest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
)

// fakeGate has the settings and the merge queue of a fakeForge.
type fakeGate struct {
	requiresStatus, losesStatuses bool
	queue                         []forge.QueueEntry
	statusErr                     error
}

func (f *fakeGate) LosesStatuses() bool { return f.losesStatuses }

func (f *fakeGate) RequiresStatus(context.Context, string, string) (bool, error) {
	return f.requiresStatus, nil
}

func (f *fakeGate) Queue(context.Context, string) ([]forge.QueueEntry, error) {
	return slices.Clone(f.queue), nil
}

func (f *fakeGate) Dequeue(_ context.Context, number int) error {
	f.queue = slices.DeleteFunc(f.queue, func(entry forge.QueueEntry) bool { return entry.Number == number })
	return nil
}

func (f *fakeForge) FindStatus(_ context.Context, pull forge.PullRequest, name string) (*forge.Check, error) {
	for _, check := range f.checks[pull.Commit] {
		if check.Name == name {
			return &check, nil
		}
	}
	return nil, nil
}

// openOther opens a person's pull request, on a new branch that starts at another branch.
func (f *fixture) openOther(branch, start string) forge.PullRequest {
	f.t.Helper()
	f.repo.Git("branch", branch, start)
	if start == "main" {
		f.repo.Commit(branch, "README.md", branch+"\n")
	}
	pull, err := f.forge.Open(f.t.Context(), "main", branch, forge.Content{})
	ct.Must(f.t, err)
	return pull
}

// enqueue adds a pull request to the merge queue. The queue's commit for it is named trial.
func (f *fixture) enqueue(number int, trial string) {
	entry := forge.QueueEntry{Number: number, Commit: f.forge.current(number).Commit}
	entry.Trial.Commit = trial
	f.forge.queue = append(f.forge.queue, entry)
}

// descriptions returns the description of the status on each commit, or "none".
func (f *fixture) descriptions(commits ...string) string {
	var found []string
	for _, commit := range commits {
		if len(f.forge.checks[commit]) == 0 {
			found = append(found, "none")
		}
		for _, check := range f.forge.checks[commit] {
			found = append(found, check.Description)
		}
	}
	return strings.Join(found, "; ")
}

func (f *fixture) frozenShop() *pawlv1.Proposal {
	proposal := f.propose("shop", "1.4.9", 1)
	proposal.MergeStatus = &pawlv1.MergeStatus{Reason: "Frozen"}
	return proposal
}

func TestOtherPeoplesPullRequestsPassOnlyWhereTheStatusIsRequired(t *testing.T) {
	f := newFixture(t)
	other := f.openOther("topic", "main")
	ct.Equal(t, "listed commit", f.scan().GetOthers()[0].GetCommit(), other.Commit)
	ct.Equal(t, "status while it is not required", f.descriptions(other.Commit), "none")

	f.forge.requiresStatus = true
	f.forge.statusErr = errors.New("refused")
	ct.Equal(t, "the listing's error after a refusal", f.scan().GetError(), "")
	f.forge.statusErr = nil
	f.scan()
	ct.Equal(t, "status", f.descriptions(other.Commit), notPawls.Description)
	writes := f.forge.writes
	f.scan()
	ct.Equal(t, "writes", f.forge.writes, writes)
}

func TestACopyOfPawlsPullRequestDoesNotPassItsCommit(t *testing.T) {
	f := newFixture(t)
	f.forge.requiresStatus = true
	commit := f.openShop().Commit
	f.openOther("copy", shopBranch)
	delete(f.forge.checks, commit)
	f.scan()
	ct.Equal(t, "status", f.descriptions(commit), "none")

	f.enqueue(2, "trial")
	f.runRound(f.frozenShop())
	ct.Equal(t, "statuses", f.descriptions(commit, "trial"), "Frozen; Frozen")
}

func TestQueueCommitsFollowPawlsPullRequest(t *testing.T) {
	f := newFixture(t)
	f.forge.requiresStatus = true
	f.openShop()
	f.enqueue(f.openOther("first", "main").Number, "ahead")
	f.enqueue(1, "own")
	f.enqueue(f.openOther("last", "main").Number, "behind")
	statuses := func() string { return f.descriptions("ahead", "own", "behind") }

	f.scan()
	ct.Equal(t, "before a round", statuses(), "Not one of Pawl's updates; none; none")
	f.runRound(f.propose("shop", "1.4.9", 1))
	ct.Equal(t, "after a round", statuses(), "Not one of Pawl's updates; May be merged; May be merged")
	f.runRound(f.frozenShop())
	ct.Equal(t, "in a freeze", statuses(), "Not one of Pawl's updates; Frozen; Frozen")
	ct.Equal(t, "entries left", len(f.forge.queue), 2)
}

func TestAFreezeComesBeforeOtherWork(t *testing.T) {
	f := newFixture(t)
	f.openShop()
	f.forge.openErr = &forge.RateLimitError{Until: f.clock.Now().AddDate(0, 0, 1)}
	proposals := []*pawlv1.Proposal{f.propose("cart", "1.4.9", 0), f.frozenShop()}
	f.runRound(proposals...)
	f.expectStatus(forge.Failed, "Frozen")

	f.forge.losesStatuses = true
	clear(f.forge.checks)
	f.runRound(proposals...) // comes during the back-off
	f.expectStatus(forge.Failed, "Frozen")
}

func TestALostStatusIsPendingWhileNothingIsDecided(t *testing.T) {
	f := newFixture(t)
	f.forge.losesStatuses = true
	f.openShop()
	undecided := &pawlv1.Proposal{Key: "shop-abc123", Number: 1}
	f.runRound(undecided)
	f.expectStatus(forge.Passed, "May be merged")
	clear(f.forge.checks)
	f.runRound(undecided)
	f.expectStatus(forge.Pending, awaitsDecision.Description)
}

func TestARoundSaysWhetherItsErrorLeavesAStatusPassing(t *testing.T) {
	for _, statusErr := range []error{nil, errors.New("refused")} {
		f := newFixture(t)
		f.openShop()
		f.forge.openErr = errors.New("another pull request cannot be opened")
		f.forge.statusErr = statusErr
		proposals := []*pawlv1.Proposal{f.propose("cart", "1.4.9", 0), f.frozenShop()}
		for _, when := range []string{"at first", "during the back-off"} {
			f.runRound(proposals...)
			reconciliation := f.head().GetReconciliation()
			ct.Equal(t, "has an error "+when, reconciliation.GetError() != "", true)
			ct.Equal(t, "merges are forbidden "+when, reconciliation.GetMergesForbidden(), statusErr == nil)
		}
	}
}
