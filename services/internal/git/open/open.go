// Package open picks the way to reach a configured repository.
package open

import (
	"context"
	"path/filepath"

	"github.com/pawl-dev/pawl/internal/runmode"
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
	// Tokens logs in to a repository on a forge that has no login of its own. It may be nil.
	Tokens *forgeauth.Tokens
	// Dir is the service's own directory, in which it keeps its clones.
	Dir string
	// Mode is how the service is being run.
	Mode runmode.Mode
	// Writes says how far this service's own writes to a directory go.
	Writes runmode.Checkout
}

// Branch opens target. The caller closes it.
func (o Opener) Branch(ctx context.Context, target config.Target) (git.Branch, error) {
	if target.Directory != "" {
		return worktree.Open(target.Directory, o.Writes, o.Mode, o.Config)
	}
	return o.Clone(ctx, target, target.Repository.GetId())
}

// Clone opens a remote target in the clone of that name.
func (o Opener) Clone(ctx context.Context, target config.Target, name string) (*bare.Clone, error) {
	return bare.Open(ctx, filepath.Join(o.Dir, "clones", name), target, o.Config, o.Network, o.Tokens)
}
