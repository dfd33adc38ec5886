package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/repo"
	"github.com/pawl-dev/pawl/services/internal/repo/gitcmd"
)

// upstream is the remote branch that a checkout pushes to.
type upstream struct {
	remote, ref string
	// tip is empty when the remote has no such branch yet.
	tip string
}

func (u upstream) String() string { return u.remote + "/" + strings.TrimPrefix(u.ref, "refs/heads/") }

// catchUp fast-forwards the checkout to its upstream, or says why a push cannot be made.
func (c *Checkout) catchUp(ctx context.Context) error {
	if !c.inGit {
		return &repo.RefusedError{Reason: c.git.Dir + " is not in a git checkout, so there is nowhere to push"}
	}
	branch, err := c.git.Run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	if err != nil {
		return &repo.RefusedError{Reason: "HEAD is detached; check out a branch to push"}
	}
	remote, _ := c.git.Run(ctx, "config", "branch."+branch+".remote")
	ref, _ := c.git.Run(ctx, "config", "branch."+branch+".merge")
	u := upstream{remote: cmp.Or(remote, "origin"), ref: cmp.Or(ref, "refs/heads/"+branch)}
	if u.ref != "refs/heads/"+branch {
		return &repo.RefusedError{Reason: fmt.Sprintf("branch %s tracks %s, and Pawl pushes a branch only to one of the same name", branch, u)}
	}
	if u.tip, err = c.remoteTip(ctx, u); err != nil || u.tip == "" {
		c.upstream = u
		return err
	}
	// The tracking ref is left alone for now: it is the only evidence of a rewind.
	if _, err := c.patiently().Run(ctx, "fetch", "--quiet", "--no-tags", "--refmap=", u.remote, u.ref); err != nil {
		return err
	}
	if u.tip, err = c.git.Run(ctx, "rev-parse", "FETCH_HEAD"); err != nil {
		return err
	}
	c.upstream = u
	lastSeen, _ := c.git.Run(ctx, "rev-parse", "--quiet", "--verify", "refs/remotes/"+u.String())
	switch {
	case c.isAncestor(ctx, "HEAD", u.tip):
		if _, err := c.git.Run(ctx, "merge", "--quiet", "--ff-only", "--no-autostash", u.tip); err != nil {
			return &repo.RefusedError{Reason: fmt.Sprintf("the checkout is behind %s and cannot be brought up to it: %v", u, err)}
		}
	case lastSeen != "" && !c.isAncestor(ctx, lastSeen, u.tip):
		return &repo.RefusedError{Reason: fmt.Sprintf("%s was force-pushed, and a push would bring back what was removed; reset the checkout to it", u)}
	case !c.isAncestor(ctx, u.tip, "HEAD"):
		return &repo.RefusedError{Reason: fmt.Sprintf("the checkout and %s have diverged; run git pull first", u)}
	}
	return nil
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

func (c *Checkout) push(ctx context.Context) error {
	u := c.upstream
	// HEAD descends from u.tip, so the lease forces nothing. It makes the push fail if
	// the branch has moved at all, which a plain push would not do after a rewind.
	_, err := c.patiently().Run(ctx, "push", "--quiet", "--no-follow-tags", "--force-with-lease="+u.ref+":"+u.tip, u.remote, "HEAD:"+u.ref)
	if err == nil {
		return nil
	}
	tip, unreachable := c.remoteTip(ctx, u)
	if unreachable != nil {
		return err
	}
	refusal := &repo.RefusedError{Reason: err.Error()}
	if tip != u.tip {
		return errors.Join(repo.ErrMoved, refusal)
	}
	return refusal
}
