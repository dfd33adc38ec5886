package open

import (
	"cmp"
	"context"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
)

// Upstream is the remote branch that a checkout's pull requests go into.
type Upstream struct {
	Target config.Target
	// Folder is where the fleet starts in the repository. It is empty or ends in a slash.
	Folder string
}

// NoUpstreamError says why a directory has no upstream.
type NoUpstreamError string

func (e NoUpstreamError) Error() string { return string(e) }

// FindUpstream returns the upstream of the checkout that dir is in.
func FindUpstream(ctx context.Context, dir string) (Upstream, error) {
	checkout := gitcmd.Git{Dir: dir}
	branch, err := checkout.Run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	if err != nil {
		return Upstream{}, NoUpstreamError("this directory is not on a branch of a git checkout")
	}
	return locateRemote(ctx, checkout, branch, "")
}

// FindRemote is like FindUpstream, for a checkout that need not be on a branch, as in a CI job. If gitURL is not "", it
// takes the place of the checkout's remote.
func FindRemote(ctx context.Context, dir, gitURL string) (Upstream, error) {
	checkout := gitcmd.Git{Dir: dir}
	branch, _ := checkout.Run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD") // without a branch, origin is used
	return locateRemote(ctx, checkout, branch, gitURL)
}

func locateRemote(ctx context.Context, checkout gitcmd.Git, branch, gitURL string) (Upstream, error) {
	if gitURL == "" {
		remoteName, _ := checkout.Run(ctx, "config", "branch."+branch+".remote") // a branch need not have a remote
		var err error
		gitURL, err = checkout.Run(ctx, "remote", "get-url", cmp.Or(remoteName, "origin"))
		if err != nil {
			return Upstream{}, NoUpstreamError("this checkout has no remote")
		}
	}
	folder, err := checkout.Run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return Upstream{}, err
	}
	target, err := config.Repository{URL: gitURL, Branch: branch}.Locate()
	if err != nil {
		return Upstream{}, NoUpstreamError("the checkout's remote is not on a forge: " + err.Error())
	}
	return Upstream{Target: target, Folder: folder}, nil
}
