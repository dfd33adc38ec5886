package pullrequest

import (
	"context"
	"errors"

	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/open"
)

// remote is where a repository's pull requests go. For a local checkout that is the checkout's upstream.
type remote struct {
	forge  forge.Forge
	target config.Target
	// folder is where the fleet starts in the repository. It is empty or ends in a slash.
	folder string
	// base is the branch that pull requests are merged into. If the configuration does not name the branch, base is
	// empty until the clone has been fetched.
	base string
}

// obstacleError means that no pull request can be opened until a person acts. Users read its text as the end of the
// sentence "it goes by pull request, and ...".
type obstacleError string

func (e obstacleError) Error() string { return string(e) }

// connectForge sets j.remote. It fetches the repository only if that is the way to learn the base branch's name.
func (j *job) connectForge(ctx context.Context) error {
	if j.remote == nil {
		found, err := j.findRemote(ctx)
		if err != nil {
			return err
		}
		j.remote = found
	}
	if j.remote.base == "" {
		return j.fetchBase(ctx)
	}
	return nil
}

// connectForgeAndClone sets both j.remote and j.clone.
func (j *job) connectForgeAndClone(ctx context.Context) error {
	if err := j.connectForge(ctx); err != nil {
		return err
	}
	return j.fetchBase(ctx)
}

// fetchBase opens j.clone and fetches the base branch, unless the job has done so already. Pull requests have a clone
// of their own, so that a slow forge never keeps a commit waiting for the clone's lock.
func (j *job) fetchBase(ctx context.Context) error {
	if j.clone != nil {
		return nil
	}
	clone, err := j.opener.Clone(ctx, j.remote.target, j.repositoryID()+"-requests")
	if err != nil {
		return err
	}
	tip, err := clone.Tip(ctx)
	if err != nil {
		_ = clone.Close() // the failed fetch is the error to report
		return err
	}
	j.clone = clone
	j.remote.base = tip.Branch()
	return nil
}

func (j *job) findRemote(ctx context.Context) (*remote, error) {
	found := &remote{target: j.target, base: j.target.Repository.GetBranch()}
	var err error
	if j.target.Directory != "" {
		if !j.servesCheckouts {
			return nil, obstacleError("Pawl opens pull requests from a checkout only with --push")
		}
		found, err = findUpstream(ctx, j.target.Directory)
		if err != nil {
			return nil, err
		}
	}
	found.forge, err = j.forgeFor(j.repositoryID(), found.target.Repository.GetUrl())
	if err != nil {
		return nil, err
	}
	return found, nil
}

// forgeFor returns the client for the repository at a git URL, and creates the client on first use.
func (r *Reconciler) forgeFor(repositoryID, gitURL string) (forge.Forge, error) {
	project, isConfigured := r.config.ProjectAt(gitURL)
	if !isConfigured {
		const fix = "add one under forges in the --config file"
		return nil, obstacleError("no forge is configured for " + gitURL + "; " + fix)
	}
	r.forgesMutex.Lock()
	defer r.forgesMutex.Unlock()
	key := repositoryID + gitURL
	if client, exists := r.forges[key]; exists {
		return client, nil
	}
	client, err := forge.New(project, forge.Options{Config: r.config, Network: r.opener.Network, Clock: r.clock})
	if err != nil {
		return nil, err
	}
	r.forges[key] = client
	return client, nil
}

// findUpstream returns the remote of the checkout that dir is in, without its forge.
func findUpstream(ctx context.Context, dir string) (*remote, error) {
	upstream, err := open.FindUpstream(ctx, dir)
	if reason, isMissing := errors.AsType[open.NoUpstreamError](err); isMissing {
		return nil, obstacleError(reason)
	}
	if err != nil {
		return nil, err
	}
	return &remote{target: upstream.Target, folder: upstream.Folder, base: upstream.Target.Repository.GetBranch()}, nil
}
