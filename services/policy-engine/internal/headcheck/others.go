package headcheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/checkresult"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// These bound the work that other people's pull requests can cause.
const (
	maxOthers          = 30
	maxReleasesPerHead = 500
	othersTimeout      = 10 * time.Minute
)

var errTooSlow = fmt.Errorf("its releases were not rendered within %s", othersTimeout)

// Others says which pull requests of other people get a check, and a comment with its result. The zero value is none.
type Others struct {
	// Branches selects the pull requests from the repository's own branches, and Forks those from forks.
	Branches, Forks bool
}

func (o Others) isAny() bool { return o.Branches || o.Forks }

// selectFrom returns the pull requests to check. If there are too many, forks give way, and then the oldest.
func (o Others) selectFrom(listing *pawlv1.PullRequests) []*pawlv1.OtherPullRequest {
	var branches, forks []*pawlv1.OtherPullRequest
	for _, pull := range slices.Backward(listing.GetOthers()) {
		switch {
		case pull.GetByPawl():
		case pull.GetFork() && o.Forks:
			forks = append(forks, pull)
		case !pull.GetFork() && o.Branches:
			branches = append(branches, pull)
		}
	}
	all := slices.Concat(branches, forks)
	return all[:min(len(all), maxOthers)]
}

func isForComment(merge *pawlv1.Merge) bool { return merge.GetCommentOn() != 0 }

// othersMerges returns the merges of other people's pull requests. Commits that have never been checked come first, so
// that a base branch that keeps moving cannot keep them waiting.
func (c *Checker) othersMerges(listing *pawlv1.PullRequests, current state) []*pawlv1.Merge {
	var unchecked, checked []*pawlv1.Merge
	for _, pull := range c.others.selectFrom(listing) {
		merge := &pawlv1.Merge{
			Ref:               pull.GetRef(),
			Commit:            pull.GetCommit(),
			BaseRevision:      current.revision,
			BaseInventoryBlob: current.head.GetInventoryBlob(),
			CommentOn:         pull.GetNumber(),
			Fork:              pull.GetFork(),
		}
		if c.checkedCommits[pull.GetCommit()] {
			checked = append(checked, merge)
		} else {
			unchecked = append(unchecked, merge)
		}
	}
	return slices.Concat(unchecked, checked)
}

// requestForgeCalls asks git-committer, once in each scan generation, to list the pull requests and to write the
// comments that it has not been able to write. Rounds ask for a listing only if some update goes by pull request.
func (c *Checker) requestForgeCalls(ctx context.Context, head *pawlv1.InventoryHead) error {
	if !c.others.isAny() || c.requestedIn >= head.GetSweep() {
		return nil
	}
	c.requestedIn = head.GetSweep()
	return errors.Join(
		c.bus.Enqueue(ctx, bus.ReconcilePullRequests, c.repositoryID),
		c.bus.Enqueue(ctx, bus.CommentOnChecks, c.repositoryID),
	)
}

// checkForComment checks someone else's pull request. isFinal is true if repeating the check would not change it.
func (c *Checker) checkForComment(
	ctx context.Context, head *pawlv1.InventoryHead, preview *pawlv1.MergePreview,
) (_ *pawlv1.HeadCheckResult, isFinal bool, _ error) {
	manifests, err := bus.GetBlob[*pawlv1.ManifestChanges](ctx, c.bus, preview.GetManifestsBlob())
	if err != nil {
		return nil, false, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, othersTimeout, errTooSlow)
	defer cancel()
	result, err := c.compare(limited, head, preview, manifests)
	if err != nil && errors.Is(context.Cause(limited), errTooSlow) {
		result = &pawlv1.HeadCheckResult{Error: errTooSlow.Error()}
	} else if err != nil {
		return nil, false, err
	}
	result.Manifests = manifests
	result.Conflict = preview.GetConflict()
	// A source that was down may come back, and a chart or an image that was missing may be published.
	mayChange := slices.ContainsFunc(result.GetComparisons(), func(comparison *pawlv1.Comparison) bool {
		return comparison.GetError() != "" || comparison.GetRefused() || len(comparison.GetUnverified()) > 0
	})
	return checkresult.ForComment(result), !mayChange && preview.GetError() == "", nil
}

// awaitsOwnCheck reports whether one of Pawl's own pull requests has no result yet.
func (c *Checker) awaitsOwnCheck(merges []*pawlv1.Merge) bool {
	hasResult := map[string]bool{}
	for _, check := range bus.HeadChecks.FromView(c.view, c.repositoryID).GetChecks() {
		hasResult[mergeID(check.GetMerge())] = check.GetResultBlob() != ""
	}
	return slices.ContainsFunc(merges, func(merge *pawlv1.Merge) bool {
		return !isForComment(merge) && !hasResult[mergeID(merge)]
	})
}
