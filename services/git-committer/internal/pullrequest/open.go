package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
)

// maxBranchesPerKey is how many branch names are tried for one proposal key.
const maxBranchesPerKey = 100

// open pushes the proposal's commit and opens a pull request for it. It pushes a new commit even if an earlier attempt
// has left the branch behind, so that the commit is as old as the pull request.
func (t *task) open(ctx context.Context) error {
	// The pull request that this one replaces may have turned out to have a person's commits, or have failed to close.
	if slices.ContainsFunc(t.proposal.GetReplaces(), func(number int32) bool { return isOpen(t.known[number]) }) {
		return nil
	}
	for _, key := range t.proposal.GetWiderKeys() {
		closed := forge.Query{Base: t.remote.base, Head: t.branchName(key, 1), Closed: true, Word: nameInKey(key)}
		if err := t.checkForUnlistedPulls(ctx, closed); err != nil {
			return err
		}
	}
	branch, oldTip, err := t.findFreeBranch(ctx)
	if err != nil {
		return err
	}
	commit, err := t.checkAndDraft(ctx)
	if err != nil {
		return err
	}
	if err := t.checkOtherRepositories(ctx); err != nil {
		return err
	}
	tip, err := t.pushBranch(ctx, branch, oldTip, commit)
	if err != nil {
		return err
	}
	content, _ := t.renderContent(commit)
	opened, err := t.remote.forge.Open(ctx, t.remote.base, branch, t.withNotes(ctx, content, ""))
	if err != nil {
		return err
	}
	t.recordNewState(opened)
	t.pull.Commit = tip.Hash

	statusErr := t.setProposedStatus(ctx)
	settings := t.config.PullRequests
	if len(settings.Labels) == 0 && len(settings.Reviewers) == 0 {
		return statusErr
	}
	assignErr := t.remote.forge.Assign(ctx, opened.Number, settings.Labels, settings.Reviewers)
	return errors.Join(statusErr, assignErr)
}

// findFreeBranch returns the name and the tip of the first branch for the proposal's key that has no person's commits.
func (t *task) findFreeBranch(ctx context.Context) (string, bare.BranchTip, error) {
	key := t.proposal.GetKey()
	for n := 1; n <= maxBranchesPerKey; n++ {
		branch := t.branchName(key, n)
		open := forge.Query{Base: t.remote.base, Head: branch}
		closed := forge.Query{Base: t.remote.base, Head: branch, Closed: true, Word: nameInKey(key)}
		if err := t.checkForUnlistedPulls(ctx, open, closed); err != nil {
			return "", bare.BranchTip{}, err
		}
		tip, err := t.readBranchTip(ctx, branch)
		if err != nil {
			return "", bare.BranchTip{}, err
		}
		if !isEditedByPerson(tip) {
			return branch, tip, nil
		}
	}
	err := fmt.Errorf("%d branches named like %s have people's commits; delete some of those branches",
		maxBranchesPerKey, t.branchName(key, 1))
	return "", bare.BranchTip{}, err
}

// checkForUnlistedPulls returns a StaleError if a branch has an open or declined pull request that the listing lacks,
// such as one that was declined long ago. It adds such pull requests to t.known, so that the next round sees them.
// The queries are all for that branch.
func (t *task) checkForUnlistedPulls(ctx context.Context, queries ...forge.Query) error {
	found, err := t.listOwnPulls(ctx, queries...)
	if err != nil {
		return err
	}
	hasUnlisted := false
	for number, pull := range found {
		if !isOpen(pull) && pull.GetState() != pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED {
			continue
		}
		if t.known[number].GetState() != pull.GetState() {
			hasUnlisted = true
		}
		t.known[number] = pull
	}
	if hasUnlisted {
		return &precondition.StaleError{Reason: queries[0].Head + " has a pull request that was not known"}
	}
	return nil
}
