package matrix

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// WriteFailure says why the updates that are due in a repository are not being written.
type WriteFailure struct {
	// Repository is the repository's name.
	Repository string
	// Commits and PullRequests each have a cause, or are empty if that way of writing works.
	Commits, PullRequests string
}

// DescribeFailedWrite returns the cause and the next try of a write that has failed. It returns "" for any other
// outcome.
func DescribeFailedWrite(outcome *pawlv1.Outcome) string {
	if outcome.GetRetryAt() == nil {
		return ""
	}
	nextTry := outcome.GetRetryAt().AsTime().Format("2006-01-02 15:04:05 MST")
	result := text.Word(outcome.GetResult(), "RESULT_")
	return fmt.Sprintf("%s: %s (next try after %s)", result, outcome.GetReason(), nextTry)
}

// progress says whether time alone will move a pin.
type progress struct {
	isStuck bool
	// cause says what the pin is stuck behind. It is empty if the decision's own reason says so.
	cause string
}

// stuckFinder works out the progress of one round's pins.
type stuckFinder struct {
	repository string
	failures   []WriteFailure
	byID       map[string]*pawlv1.Decision
	known      map[*pawlv1.Decision]progress
}

func newStuckFinder(repository string, decisions []*pawlv1.Decision, failures []WriteFailure) *stuckFinder {
	byID := make(map[string]*pawlv1.Decision, len(decisions))
	for _, decision := range decisions {
		byID[decision.GetId()] = decision
	}
	return &stuckFinder{repository: repository, failures: failures, byID: byID, known: map[*pawlv1.Decision]progress{}}
}

func (f *stuckFinder) progressOf(decision *pawlv1.Decision) progress {
	switch StateOf(decision) {
	case Error, Blocked, Held, Declined:
		return progress{isStuck: true}
	case Update:
		return f.progressOfWrite(decision)
	case Waiting:
		if _, isKnown := f.known[decision]; !isKnown {
			// The first entry ends the search if pins wait for each other.
			f.known[decision] = progress{}
			f.known[decision] = f.progressOfWaits(decision)
		}
		return f.known[decision]
	default:
		return progress{}
	}
}

func (f *stuckFinder) progressOfWrite(decision *pawlv1.Decision) progress {
	repository := repopath.Member(decision.GetLocation().GetFile())
	if repository == "" {
		repository = f.repository
	}
	for _, failure := range f.failures {
		cause := failure.Commits
		if decision.GetByRequest() {
			cause = failure.PullRequests
		}
		if failure.Repository == repository && cause != "" {
			return progress{isStuck: true, cause: "it cannot be written: " + cause}
		}
	}
	return progress{}
}

func (f *stuckFinder) progressOfWaits(decision *pawlv1.Decision) progress {
	for _, wait := range decision.GetWaits() {
		if wait.GetNeedsPerson() {
			return progress{isStuck: true}
		}
		for _, id := range wait.GetAwaitedPins() {
			if cause := f.whyNeverTaken(f.byID[id]); cause != "" {
				return progress{isStuck: true, cause: cause}
			}
		}
	}
	return progress{}
}

// whyNeverTaken says why a pin in an earlier wave will not take the version that a later wave awaits, or returns "".
// awaited may be nil.
func (f *stuckFinder) whyNeverTaken(awaited *pawlv1.Decision) string {
	state := StateOf(awaited)
	found := f.progressOf(awaited)
	if !found.isStuck && state != Current && state != Unmanaged {
		return ""
	}
	if found.cause != "" && state == Waiting {
		return found.cause
	}
	clusters := text.List(text.SortNames(lists.Map(awaited.GetReleases(), (*pawlv1.ReleaseRef).GetCluster)), 3)
	switch state {
	case Update:
		return fmt.Sprintf("in %s %s", clusters, found.cause)
	case Current:
		return fmt.Sprintf("in %s it stays at %s: %s", clusters, awaited.GetCurrent(), awaited.GetReason())
	case Error:
		return fmt.Sprintf("in %s it has an error: %s", clusters, awaited.GetReason())
	default:
		return fmt.Sprintf("in %s it is %s: %s", clusters, state, awaited.GetReason())
	}
}
