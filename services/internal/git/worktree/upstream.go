package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
)

// upstream is the remote branch that a checkout pushes to.
type upstream struct {
	remote string
	ref    string
	// tip is the hash of the remote branch. It is empty when the remote has no such branch yet.
	tip string
}

func (u upstream) String() string { return u.remote + "/" + strings.TrimPrefix(u.ref, "refs/heads/") }

// followUpstream fast-forwards the checkout to its upstream, if commits are to be pushed.
// It returns the unpushed updates that it took back.
func (c *Checkout) followUpstream(ctx context.Context) ([]Update, error) {
	if c.writes != runmode.CommitAndPush && c.writes != runmode.CatchUpOnly {
		return nil, nil
	}
	takenBack, err := c.catchUp(ctx)
	if err == nil || c.writes == runmode.CommitAndPush {
		return takenBack, err
	}
	// The scanner carries on, because git-committer will report the same error when it writes. An unpushed update is
	// the exception: it would look complete, so git-committer would never be asked to write.
	if updates, _ := c.unpushedUpdates(ctx); len(updates) > 0 {
		return nil, err
	}
	return takenBack, nil
}

// catchUp fast-forwards the checkout to its upstream, or returns the reason why a push cannot succeed.
func (c *Checkout) catchUp(ctx context.Context) (takenBack []Update, _ error) {
	if !c.inGit {
		return nil, refusedErrorf("%s is not in a git checkout, so there is nowhere to push", c.git.Dir)
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	u, err := c.fetchUpstream(ctx)
	if err != nil {
		return nil, err
	}
	c.upstream = u
	if err := c.updateTrackingRef(ctx); err != nil {
		return nil, err
	}
	takenBack, err = c.takeBackUpdates(ctx)
	if err != nil {
		return nil, err
	}
	if u.tip == "" || c.isAncestor(ctx, u.tip, "HEAD") {
		return takenBack, nil
	}
	if !c.isAncestor(ctx, "HEAD", u.tip) {
		return takenBack, refusedErrorf("the checkout and %s have diverged; run git pull first", u)
	}
	if err := c.fastForward(ctx, u.tip); err != nil {
		return takenBack, refusedErrorf("the checkout is behind %s and cannot be brought up to it: %v", u, err)
	}
	return takenBack, nil
}

func refusedErrorf(format string, args ...any) error {
	return &git.RefusedError{Reason: fmt.Sprintf(format, args...)}
}

// fetchUpstream finds and fetches the current branch's upstream. It does not move the remote-tracking ref, because
// the old value of that ref is the only evidence of a force push.
func (c *Checkout) fetchUpstream(ctx context.Context) (upstream, error) {
	branch, err := c.git.Run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	if err != nil {
		return upstream{}, refusedErrorf("HEAD is detached; check out a branch to push")
	}
	remote, _ := c.git.Run(ctx, "config", "branch."+branch+".remote")
	ref, _ := c.git.Run(ctx, "config", "branch."+branch+".merge")
	u := upstream{remote: cmp.Or(remote, "origin"), ref: cmp.Or(ref, "refs/heads/"+branch)}
	if u.ref != "refs/heads/"+branch {
		return u, refusedErrorf("branch %s tracks %s, and Pawl pushes a branch only to one of the same name", branch, u)
	}
	u.tip, err = c.remoteTip(ctx, u)
	if err != nil || u.tip == "" {
		return u, err
	}
	_, err = c.gitWithTimeout().Run(ctx, "fetch", "--quiet", "--no-tags", "--refmap=", u.remote, u.ref)
	if err != nil {
		return u, err
	}
	u.tip, err = c.git.Run(ctx, "rev-parse", "FETCH_HEAD")
	return u, err
}

// updateTrackingRef records the upstream's tip, unless a force push has removed commits that the checkout may have.
func (c *Checkout) updateTrackingRef(ctx context.Context) error {
	u := c.upstream
	ref := "refs/remotes/" + u.String()
	lastSeen, _ := c.git.Run(ctx, "rev-parse", "--quiet", "--verify", ref) // the ref need not exist
	if u.tip == "" || lastSeen == "" || lastSeen == u.tip {
		return nil
	}
	wasForcePushed := !c.isAncestor(ctx, lastSeen, u.tip)
	if wasForcePushed && !c.isAncestor(ctx, "HEAD", u.tip) {
		return refusedErrorf(
			"%s was force-pushed, and a push would bring back what was removed; reset the checkout to it", u)
	}
	_, err := c.git.Run(ctx, "update-ref", "-m", "pawl: fetch", ref, u.tip)
	return err
}

// gitWithTimeout returns a git that gives up on an HTTP transfer that stays silent for c.timeout.
func (c *Checkout) gitWithTimeout() gitcmd.Git {
	seconds := max(c.timeout.Seconds(), 1)
	return gitcmd.Git{
		Dir: c.git.Dir,
		Env: []string{"GIT_HTTP_LOW_SPEED_LIMIT=1", fmt.Sprintf("GIT_HTTP_LOW_SPEED_TIME=%.0f", seconds)},
	}
}

func (c *Checkout) isAncestor(ctx context.Context, older, newer string) bool {
	_, err := c.git.Run(ctx, "merge-base", "--is-ancestor", older, newer)
	return err == nil
}

// remoteTip asks the remote for the hash of the upstream branch. It returns "" if there is no such branch.
func (c *Checkout) remoteTip(ctx context.Context, u upstream) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	listing, err := c.git.Run(ctx, "ls-remote", u.remote, u.ref)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "", fmt.Errorf("%s listed no refs within %s", u.remote, c.timeout)
	}
	for line := range strings.SplitSeq(listing, "\n") {
		if hash, ok := strings.CutSuffix(line, "\t"+u.ref); ok {
			return hash, nil
		}
	}
	return "", err
}

// push moves the upstream branch to commit. The error includes git.ErrMoved if someone else moved the branch first.
func (c *Checkout) push(ctx context.Context, commit string) error {
	u := c.upstream
	// The commit descends from u.tip, so the lease forces nothing. The lease makes the push fail if
	// the branch has moved at all, which a plain push would not do after a rewind.
	_, err := c.gitWithTimeout().Run(ctx,
		"push", "--quiet", "--no-follow-tags", "--force-with-lease="+u.ref+":"+u.tip, u.remote, commit+":"+u.ref)
	if err == nil {
		return nil
	}
	tip, listErr := c.remoteTip(ctx, u)
	if listErr != nil {
		return err
	}
	refused := &git.RefusedError{Reason: err.Error()}
	if tip != u.tip {
		return errors.Join(git.ErrMoved, refused)
	}
	return refused
}
