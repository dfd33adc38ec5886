package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
)

// A pull request's branch is named PREFIX/BASE[--FOLDER]/KEY[.N], such as pawl/main/shop-3f2a1c. KEY is the proposal's
// key. N tells apart the branches of one key.
var (
	unsafeInBranchName = regexp.MustCompile(`[^\w-]+`)
	keyPattern         = regexp.MustCompile(`^[a-z0-9-]*[0-9a-f]{6}$`)
)

// branchPrefix returns the start of this fleet's branch names. Each base branch and each folder has its own prefix.
func (j *job) branchPrefix() string {
	folder := strings.Trim(unsafeInBranchName.ReplaceAllString(j.remote.folder, "-"), "-")
	scope := strings.TrimSuffix(j.remote.base+"--"+folder, "--")
	return fmt.Sprintf("%s/%s/", j.config.PullRequests.BranchPrefix, scope)
}

// branchName returns the nth name for a key's branch, counted from 1.
func (j *job) branchName(key string, n int) string {
	if n == 1 {
		return j.branchPrefix() + key
	}
	return fmt.Sprintf("%s%s.%d", j.branchPrefix(), key, n)
}

// keyOfBranch returns the proposal key in a branch's name, or "" if the branch is not one of this fleet's.
func (j *job) keyOfBranch(branch string) string {
	name, hasPrefix := strings.CutPrefix(branch, j.branchPrefix())
	key, _, _ := strings.Cut(name, ".")
	if !hasPrefix || !keyPattern.MatchString(key) {
		return ""
	}
	return key
}

// nameInKey returns the first word of a proposal's key. That word is from the name of what the proposal updates, so
// the pull request's title or body has it too.
func nameInKey(key string) string {
	word, _, _ := strings.Cut(key, "-")
	return word
}

// readBranchTip returns the tip of a branch as of the last fetch, or the zero value if the branch does not exist.
func (j *job) readBranchTip(ctx context.Context, branch string) (bare.BranchTip, error) {
	hash := j.clone.BranchHash(branch)
	if hash == "" {
		return bare.BranchTip{}, nil
	}
	if tip, isCached := j.branchTips.Get(hash); isCached {
		return tip, nil
	}
	tip, err := j.clone.ReadBranchTip(ctx, hash)
	if err != nil {
		return bare.BranchTip{}, err
	}
	j.branchTips.Add(hash, tip)
	return tip, nil
}

// isEditedByPerson reports whether a branch exists and is no longer exactly as Pawl pushed it.
func isEditedByPerson(tip bare.BranchTip) bool { return tip.Hash != "" && tip.Edits == "" }

// pushBranch replaces a branch with one commit on top of the base, provided that the branch is still at old.
func (j *job) pushBranch(
	ctx context.Context, branch string, old bare.BranchTip, commit proposedCommit,
) (bare.BranchTip, error) {
	tip, err := j.clone.PushBranch(ctx, branch, old.Hash, commit.draft, commit.editsHash)
	if err != nil {
		return bare.BranchTip{}, err
	}
	j.branchTips.Add(tip.Hash, tip)
	return tip, nil
}

// deleteBranch deletes a branch if it is still at tip. A failure is only logged, because a leftover branch is reused.
func (j *job) deleteBranch(ctx context.Context, branch string, tip bare.BranchTip) {
	if tip.Hash == "" {
		return
	}
	err := j.clone.DeleteBranch(ctx, branch, tip.Hash)
	if err != nil && !errors.Is(err, git.ErrMoved) {
		j.log.WarnContext(ctx, "cannot delete a branch", "branch", branch, "error", err)
	}
}
