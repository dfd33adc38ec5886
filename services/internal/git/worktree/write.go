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

// Write implements repo.Branch. If any step fails, the directory is left as it was found.
func (c *Checkout) Write(ctx context.Context, drafts []git.Draft) (pawlv1.Result, []git.Commit, error) {
	if !c.inGit || c.mode == runmode.EditOnly {
		edits := lists.Map(drafts, func(draft git.Draft) git.Commit {
			return git.Commit{Message: draft.Message, Time: draft.Time}
		})
		return pawlv1.Result_RESULT_EDITED, edits, c.editFiles(drafts)
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return pawlv1.Result_RESULT_FAILED, nil, err
	}
	defer unlock()
	// Local steps run to their end, so that an interrupt cannot leave half of one.
	local := context.WithoutCancel(ctx)
	commits, err := c.commit(local, drafts)
	if err != nil || c.mode != runmode.CommitAndPush {
		return pawlv1.Result_RESULT_COMMITTED, commits, err
	}
	last := commits[len(commits)-1].Hash
	err = c.push(ctx, last)
	if err != nil {
		if failure := c.rewind(local, last, c.head); failure != nil {
			err = &git.RefusedError{Reason: fmt.Sprintf("%v; undoing the commits failed too: %v", err, failure)}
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
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking the checkout: %w", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// commit makes the commits apart from the working tree, and then has git move the branch, the index and the files
// in one command. If Pawl is killed, the checkout has all of the commits or none, and no stray edit.
func (c *Checkout) commit(ctx context.Context, drafts []git.Draft) ([]git.Commit, error) {
	if head, _ := c.git.Run(ctx, "rev-parse", "HEAD"); head != c.head {
		return nil, git.ErrMoved
	}
	if err := c.checkReady(ctx, drafts); err != nil {
		return nil, &git.RefusedError{Reason: err.Error()}
	}
	commits, err := c.createCommits(ctx, drafts)
	if err == nil {
		err = c.fastForward(ctx, commits[len(commits)-1].Hash)
	}
	if err != nil {
		return nil, &git.RefusedError{Reason: err.Error()}
	}
	return commits, nil
}

// checkReady refuses to commit during a rebase, or over edits that a person has made since the round was judged.
func (c *Checkout) checkReady(ctx context.Context, drafts []git.Draft) error {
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
	uncommitted = slices.DeleteFunc(uncommitted, func(path string) bool { return edited[path] == nil })
	if len(uncommitted) > 0 {
		return fmt.Errorf("uncommitted edits in %s; commit or stash them, or use --no-commit", text.List(uncommitted, 5))
	}
	return nil
}

// fastForward moves the branch, the index and the working tree. It keeps uncommitted edits, or fails.
func (c *Checkout) fastForward(ctx context.Context, to string) error {
	_, err := c.git.Run(ctx,
		"merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-verify-signatures", to)
	return err
}

// rewind is the opposite of fastForward. To keep a person's commit, it fails if the branch is no longer at from.
func (c *Checkout) rewind(ctx context.Context, from, to string) error {
	if head, _ := c.git.Run(ctx, "rev-parse", "HEAD"); head != from {
		return errors.New("someone has committed meanwhile")
	}
	branch, err := c.git.Run(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		return err
	}
	// Unlike git reset --keep, this leaves staged changes staged.
	_, err = c.git.Run(ctx,
		"switch", "--quiet", "--no-recurse-submodules", "--force-create", strings.TrimPrefix(branch, "refs/heads/"), to)
	return err
}

// Since implements repo.Branch.
func (c *Checkout) Since(ctx context.Context, base string) ([]git.Commit, error) {
	tip := c.head
	if c.mode == runmode.CommitAndPush {
		tip = c.upstream.tip
	}
	if tip == "" || base == "" {
		return nil, nil
	}
	log, err := c.git.Run(ctx, "log", "-z", "--reverse", "--no-show-signature", "--ignore-missing", "--format=%H %ct %B",
		"--max-count="+strconv.Itoa(git.MaxRecent), tip, "^"+base, "--")
	var commits []git.Commit
	for record := range strings.SplitSeq(log, "\x00") {
		if fields := strings.SplitN(record, " ", 3); len(fields) == 3 {
			seconds, _ := strconv.ParseInt(fields[1], 10, 64)
			commits = append(commits, git.Commit{Hash: fields[0], Time: time.Unix(seconds, 0), Message: fields[2]})
		}
	}
	return commits, err
}
