package worktree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

const lockRetryInterval = 20 * time.Millisecond

// Write implements git.Branch. If any step fails, the directory is left as it was found.
func (c *Checkout) Write(ctx context.Context, drafts []git.Draft) (pawlv1.Result, []git.Commit, error) {
	if !c.inGit || c.writes == runmode.EditOnly {
		edits := lists.Map(drafts, func(draft git.Draft) git.Commit {
			return git.Commit{Message: draft.Message, Time: draft.Time}
		})
		err := c.editFiles(drafts)
		return pawlv1.Result_RESULT_EDITED, edits, err
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return pawlv1.Result_RESULT_FAILED, nil, err
	}
	defer unlock()
	// Local steps run to their end, so that an interrupt cannot leave a step half done.
	localCtx := context.WithoutCancel(ctx)
	commits, err := c.commit(localCtx, drafts)
	if err != nil || c.writes != runmode.CommitAndPush {
		return pawlv1.Result_RESULT_COMMITTED, commits, err
	}
	last := commits[len(commits)-1].Hash
	err = c.push(ctx, last)
	if err != nil {
		if rewindErr := c.rewind(localCtx, last, c.head); rewindErr != nil {
			err = &git.RefusedError{Reason: fmt.Sprintf("%v; undoing the commits failed too: %v", err, rewindErr)}
		}
	}
	return pawlv1.Result_RESULT_PUSHED, commits, err
}

// lock keeps Pawl's other workers and processes from moving the branch, or taking back a commit that is being pushed.
func (c *Checkout) lock(ctx context.Context) (unlock func(), _ error) {
	dir, err := c.git.Run(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "pawl.flock"))
	if _, err := lock.TryLockContext(ctx, lockRetryInterval); err != nil {
		return nil, fmt.Errorf("locking the checkout: %w", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// commit creates the commits without touching the working tree, and then has git move the branch, the index
// and the files in one command. If Pawl is killed, the checkout has all of the commits or none, and no stray edit.
func (c *Checkout) commit(ctx context.Context, drafts []git.Draft) ([]git.Commit, error) {
	if head, _ := c.git.Run(ctx, "rev-parse", "HEAD"); head != c.head {
		return nil, git.ErrMoved
	}
	if err := c.checkCanCommit(ctx, drafts); err != nil {
		return nil, &git.RefusedError{Reason: err.Error()}
	}
	commits, err := c.createCommits(ctx, drafts)
	if err != nil {
		return nil, &git.RefusedError{Reason: err.Error()}
	}
	if err := c.fastForward(ctx, commits[len(commits)-1].Hash); err != nil {
		return nil, &git.RefusedError{Reason: err.Error()}
	}
	return commits, nil
}

// checkCanCommit refuses to commit during a rebase, or over edits that a person made after the round read the files.
func (c *Checkout) checkCanCommit(ctx context.Context, drafts []git.Draft) error {
	dir, err := c.git.Run(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	if exists(filepath.Join(dir, "rebase-merge")) || exists(filepath.Join(dir, "rebase-apply")) {
		return errors.New("a rebase is in progress; finish it, or use --no-commit")
	}
	uncommitted, err := c.uncommitted(ctx)
	if err != nil {
		return err
	}
	edited := finalContents(drafts)
	conflicts := slices.DeleteFunc(uncommitted, func(path string) bool { return edited[path] == nil })
	if len(conflicts) > 0 {
		return fmt.Errorf("uncommitted edits in %s; commit or stash them, or use --no-commit", text.List(conflicts, 5))
	}
	return nil
}

// fastForward moves the branch, the index and the working tree. It keeps uncommitted edits, or fails.
func (c *Checkout) fastForward(ctx context.Context, to string) error {
	_, err := c.git.Run(ctx, "merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash",
		"--no-overwrite-ignore", "--no-verify-signatures", to)
	return err
}

// rewind is the opposite of fastForward. It fails if the branch is not at from, so that it never drops a
// person's commit.
func (c *Checkout) rewind(ctx context.Context, from, to string) error {
	if head, _ := c.git.Run(ctx, "rev-parse", "HEAD"); head != from {
		return errors.New("someone has committed meanwhile")
	}
	branch, err := c.git.Run(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		return err
	}
	// Unlike git reset --keep, git switch leaves staged changes staged.
	_, err = c.git.Run(ctx,
		"switch", "--quiet", "--no-recurse-submodules", "--force-create", strings.TrimPrefix(branch, "refs/heads/"), to)
	return err
}

// Since implements git.Branch.
func (c *Checkout) Since(ctx context.Context, base string) ([]git.Commit, error) {
	tip := c.head
	if c.writes == runmode.CommitAndPush {
		tip = c.upstream.tip
	}
	if tip == "" || base == "" {
		return nil, nil
	}
	log, err := c.git.Run(ctx,
		"log", "-z", "--reverse", "--no-show-signature", "--ignore-missing", "--format=%H %ct %B",
		"--max-count="+strconv.Itoa(git.MaxRecent), tip, "^"+base, "--")
	var commits []git.Commit
	for record := range strings.SplitSeq(log, "\x00") {
		fields := strings.SplitN(record, " ", 3) // hash, time, message
		if len(fields) != 3 {
			continue
		}
		seconds, _ := strconv.ParseInt(fields[1], 10, 64)
		commits = append(commits, git.Commit{Hash: fields[0], Time: time.Unix(seconds, 0), Message: fields[2]})
	}
	return commits, err
}
