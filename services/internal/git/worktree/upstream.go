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
	remote, ref string
	// tip is empty when the remote has no such branch yet.
	tip string
}

func (u upstream) String() string { return u.remote + "/" + strings.TrimPrefix(u.ref, "refs/heads/") }

// followUpstream brings a checkout whose commits are pushed up to its upstream.
// It returns the unpushed updates that it took back.
func (c *Checkout) followUpstream(ctx context.Context) ([]Update, error) {
	if c.mode != runmode.CommitAndPush && c.mode != runmode.CatchUpOnly {
		return nil, nil
	}
	takenBack, err := c.catchUp(ctx)
	if err == nil || c.mode == runmode.CommitAndPush {
		return takenBack, err
	}
	// A reader goes on, and the writer will say what is wrong. But an unpushed update
	// would look as if it were done, and then no writer would be called.
	if updates, _ := c.unpushedUpdates(ctx); len(updates) > 0 {
		return nil, err
	}
	return takenBack, nil
}

// catchUp fast-forwards the checkout to its upstream, or says why a push cannot be made.
func (c *Checkout) catchUp(ctx context.Context) (takenBack []Update, _ error) {
	if !c.inGit {
		return nil, refusal("%s is not in a git checkout, so there is nowhere to push", c.git.Dir)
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
	switch {
	case u.tip == "" || c.isAncestor(ctx, u.tip, "HEAD"):
	case !c.isAncestor(ctx, "HEAD", u.tip):
		return takenBack, refusal("the checkout and %s have diverged; run git pull first", u)
	default:
		if err := c.fastForward(ctx, u.tip); err != nil {
			return takenBack, refusal("the checkout is behind %s and cannot be brought up to it: %v", u, err)
		}
	}
	return takenBack, nil
}

func refusal(format string, args ...any) error {
	return &git.RefusedError{Reason: fmt.Sprintf(format, args...)}
}

// fetchUpstream leaves the tracking ref alone, as that is the only evidence of a force push.
func (c *Checkout) fetchUpstream(ctx context.Context) (upstream, error) {
	branch, err := c.git.Run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	if err != nil {
		return upstream{}, refusal("HEAD is detached; check out a branch to push")
	}
	remote, _ := c.git.Run(ctx, "config", "branch."+branch+".remote")
	ref, _ := c.git.Run(ctx, "config", "branch."+branch+".merge")
	u := upstream{remote: cmp.Or(remote, "origin"), ref: cmp.Or(ref, "refs/heads/"+branch)}
	if u.ref != "refs/heads/"+branch {
		return u, refusal("branch %s tracks %s, and Pawl pushes a branch only to one of the same name", branch, u)
	}
	u.tip, err = c.remoteTip(ctx, u)
	if err != nil || u.tip == "" {
		return u, err
	}
	if _, err := c.patiently().Run(ctx, "fetch", "--quiet", "--no-tags", "--refmap=", u.remote, u.ref); err != nil {
		return u, err
	}
	u.tip, err = c.git.Run(ctx, "rev-parse", "FETCH_HEAD")
	return u, err
}

// updateTrackingRef records the upstream's tip, unless a force push has removed commits that the checkout may have.
func (c *Checkout) updateTrackingRef(ctx context.Context) error {
	u := c.upstream
	ref := "refs/remotes/" + u.String()
	lastSeen, _ := c.git.Run(ctx, "rev-parse", "--quiet", "--verify", ref) // a branch need not have one
	if u.tip == "" || lastSeen == "" || lastSeen == u.tip {
		return nil
	}
	if !c.isAncestor(ctx, lastSeen, u.tip) && !c.isAncestor(ctx, "HEAD", u.tip) {
		return refusal("%s was force-pushed, and a push would bring back what was removed; reset the checkout to it", u)
	}
	_, err := c.git.Run(ctx, "update-ref", "-m", "pawl: fetch", ref, u.tip)
	return err
}

// patiently gives up on a transfer that has gone silent.
func (c *Checkout) patiently() gitcmd.Git {
	return gitcmd.Git{Dir: c.git.Dir, Env: []string{"GIT_HTTP_LOW_SPEED_LIMIT=1", fmt.Sprintf("GIT_HTTP_LOW_SPEED_TIME=%.0f", max(c.patience.Seconds(), 1))}}
}

func (c *Checkout) isAncestor(ctx context.Context, older, newer string) bool {
	_, err := c.git.Run(ctx, "merge-base", "--is-ancestor", older, newer)
	return err == nil
}

func (c *Checkout) remoteTip(ctx context.Context, u upstream) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	listing, err := c.git.Run(ctx, "ls-remote", u.remote, u.ref)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "", fmt.Errorf("%s listed no refs within %s", u.remote, c.patience)
	}
	for line := range strings.SplitSeq(listing, "\n") {
		if hash, ok := strings.CutSuffix(line, "\t"+u.ref); ok {
			return hash, nil
		}
	}
	return "", err
}

func (c *Checkout) push(ctx context.Context, commit string) error {
	u := c.upstream
	// The commit descends from u.tip, so the lease forces nothing. It makes the push fail if
	// the branch has moved at all, which a plain push would not do after a rewind.
	_, err := c.patiently().Run(ctx,
		"push", "--quiet", "--no-follow-tags", "--force-with-lease="+u.ref+":"+u.tip, u.remote, commit+":"+u.ref)
	if err == nil {
		return nil
	}
	tip, unreachable := c.remoteTip(ctx, u)
	if unreachable != nil {
		return err
	}
	refused := &git.RefusedError{Reason: err.Error()}
	if tip != u.tip {
		return errors.Join(git.ErrMoved, refused)
	}
	return refused
}
