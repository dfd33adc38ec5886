// Package open opens a configured repository: a directory with package worktree, or a URL with package bare.
package open

import (
	"context"
	"path/filepath"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
	"github.com/pawl-dev/pawl/services/internal/git/worktree"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// Opener opens repositories for one service.
type Opener struct {
	Config  *config.Config
	Network *httpclient.Network
	// Tokens provides the forge's token for a repository that has no login of its own. It may be nil.
	Tokens *forgeauth.Tokens
	// Dir is the directory in which the service keeps its clones.
	Dir string
	// Mode is how the service is being run.
	Mode runmode.Mode
	// Writes says whether this service's writes to a directory are edits, commits or pushes.
	Writes runmode.Checkout
	// Listings keeps the last listing of each clone, by the clone's name. It may be nil.
	Listings *cache.Memo[string, *git.Listing]
}

// Branch opens target. The caller must close the branch.
func (o Opener) Branch(ctx context.Context, target config.Target) (git.Branch, error) {
	if target.Directory != "" {
		return worktree.Open(target.Directory, o.Writes, o.Mode, o.Config)
	}
	return o.Clone(ctx, target, target.Repository.GetId())
}

// Clone opens a remote target, using the named clone under Dir. The caller must close the clone.
func (o Opener) Clone(ctx context.Context, target config.Target, name string) (*bare.Clone, error) {
	clone, err := bare.Open(ctx, filepath.Join(o.Dir, "clones", name), target, o.Config, o.Network, o.Tokens)
	if err == nil && o.Listings != nil {
		clone.Listing = o.Listings.Get(name, func() *git.Listing { return &git.Listing{} })
	}
	return clone, err
}
