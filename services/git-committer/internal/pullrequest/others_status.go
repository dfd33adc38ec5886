package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// maxOtherStatuses is how many of other people's pull requests get a status for one listing. GitHub takes one write a
// second, and Pawl's own pull requests wait meanwhile.
const maxOtherStatuses = 30

// notPawls is the status of a commit that Pawl has no say in.
var notPawls = forge.Check{Name: statusName, Description: "Not one of Pawl's updates", Result: forge.Passed}

// passOthers gives a passing status to other people's pull requests and their commits in the merge queue, if the base
// branch requires Pawl's status. A failure costs only those statuses.
func (j *job) passOthers(ctx context.Context) {
	maps.DeleteFunc(j.head.GetOtherStatuses(), func(commit, _ string) bool {
		return !slices.ContainsFunc(j.others, func(other *pawlv1.OtherPullRequest) bool {
			return other.GetCommit() == commit
		})
	})
	if len(j.others) == 0 {
		return
	}
	err := j.passOthersIfRequired(forge.Optional(ctx))
	bus.OptionalWrites.Record(ctx, j.bus, j.repositoryID(), "the status of other people's pull requests", err)
}

func (j *job) passOthersIfRequired(ctx context.Context) error {
	isRequired, err := j.isStatusRequired(ctx)
	if err != nil || !isRequired {
		return err
	}
	// The queue comes first, because it gives up on a commit that waits too long.
	failure := j.passFrontOfQueue(ctx)
	writes := 0
	for _, other := range slices.Backward(j.others) {
		commit := other.GetCommit()
		if commit == "" || j.head.GetOtherStatuses()[commit] != "" || j.isHeadOfPawls(commit) {
			continue
		}
		hasWritten, err := j.passOther(ctx, other)
		if err != nil {
			failure = fmt.Errorf("#%d: %w", other.GetNumber(), err)
		}
		if hasWritten {
			writes++
		}
		if _, isLimited := errors.AsType[*forge.RateLimitError](err); isLimited || writes == maxOtherStatuses {
			break
		}
		if errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	return failure
}

// isStatusRequired asks the forge, and stores the answer so that every scan lists the pull requests from then on.
func (j *job) isStatusRequired(ctx context.Context) (bool, error) {
	isRequired, err := j.remote.forge.RequiresStatus(ctx, j.remote.base, statusName)
	if err == nil {
		j.head.StatusRequired = isRequired
	}
	return isRequired, err
}

// isHeadOfPawls reports whether a commit is the head of an open pull request of Pawl's, for any fleet. A status belongs
// to the commit, so passing somebody's copy of that pull request would pass the original too.
func (j *job) isHeadOfPawls(commit string) bool {
	for _, pull := range j.known {
		if isOpen(pull) && pull.GetCommit() == commit {
			return true
		}
	}
	return slices.ContainsFunc(j.others, func(other *pawlv1.OtherPullRequest) bool {
		return other.GetByPawl() && other.GetCommit() == commit
	})
}

// passOther sets the status on a commit that has none. It never replaces a status, which may be that of a pull request
// that Pawl has opened into another branch. hasWritten is also true for a write that failed.
func (j *job) passOther(ctx context.Context, other *pawlv1.OtherPullRequest) (hasWritten bool, err error) {
	pull := forge.PullRequest{Number: int(other.GetNumber()), Head: other.GetBranch(), Commit: other.GetCommit()}
	status, err := j.remote.forge.FindStatus(ctx, pull, statusName)
	if err != nil {
		return false, err
	}
	if status == nil {
		if err := j.remote.forge.SetCheck(ctx, pull, notPawls); err != nil {
			return true, err
		}
	}
	if j.head.OtherStatuses == nil {
		j.head.OtherStatuses = map[string]string{}
	}
	j.head.OtherStatuses[pull.Commit] = text.HashID(fmt.Sprint(cmp.Or(status, &notPawls)))
	return status == nil, nil
}
