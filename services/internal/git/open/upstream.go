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
	remoteName, _ := checkout.Run(ctx, "config", "branch."+branch+".remote") // a branch need not have a remote
	gitURL, err := checkout.Run(ctx, "remote", "get-url", cmp.Or(remoteName, "origin"))
	if err != nil {
		return Upstream{}, NoUpstreamError("this checkout has no remote")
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
