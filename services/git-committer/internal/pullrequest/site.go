package pullrequest

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
)

// site is where a repository's pull requests go. For a checkout that is its upstream.
type site struct {
	forge  forge.Forge
	remote config.Target
	// folder is where the fleet starts in the repository; "" or ending in a slash.
	folder string
	// base is known once the clone has been opened, if the repository does not name it.
	base string
}

// obstacle means that no pull request can be made until a person acts. It completes "it goes by pull request, and ...".
type obstacle string

func (o obstacle) Error() string { return string(o) }

func (t *Tender) locate(ctx context.Context, target config.Target) (*site, error) {
	s := &site{remote: target, base: target.Repository.GetBranch()}
	if target.Directory != "" {
		if !t.Mode.PushesCheckout() && !t.Mode.DryRun {
			return nil, obstacle("a checkout opens those only with --push")
		}
		if err := s.followUpstream(ctx, gitcmd.Git{Dir: target.Directory}); err != nil {
			return nil, err
		}
	}
	address := s.remote.Repository.GetUrl()
	project, isKnown := t.Config.ProjectAt(address)
	if !isKnown {
		return nil, obstacle(fmt.Sprintf("no forge is configured for %s; add one under forges in the --config file", address))
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	id := target.Repository.GetId() + address
	if t.forges[id] == nil {
		made, err := forge.New(project, forge.Options{Config: t.Config, Network: t.opener.Network, Clock: t.Clock})
		if err != nil {
			return nil, err
		}
		t.forges[id] = made
	}
	s.forge = t.forges[id]
	return s, nil
}

func (s *site) followUpstream(ctx context.Context, git gitcmd.Git) (err error) {
	s.base, err = git.Run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	if err != nil {
		return obstacle("this directory is not on a branch of a git checkout")
	}
	remote, _ := git.Run(ctx, "config", "branch."+s.base+".remote") // a branch need not have one
	address, err := git.Run(ctx, "remote", "get-url", cmp.Or(remote, "origin"))
	if err != nil {
		return obstacle("this checkout has no remote")
	}
	s.folder, err = git.Run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return err
	}
	s.remote, err = (config.Repository{URL: address, Branch: s.base}).Locate()
	if err != nil {
		return obstacle("the checkout's remote is not on a forge: " + err.Error())
	}
	return nil
}

// openClone has a clone of its own, so that a slow forge never keeps a commit waiting for the lock.
func (t *Tender) openClone(ctx context.Context, s *site, repository *pawlv1.Repository) (*bare.Clone, error) {
	opened, err := t.opener.Clone(ctx, s.remote, repository.GetId()+"-requests")
	if err != nil {
		return nil, err
	}
	tip, err := opened.Tip(ctx)
	if err != nil {
		_ = opened.Close() // err is the cause
		return nil, err
	}
	s.base = tip.Branch()
	return opened, nil
}

var notInBranch = regexp.MustCompile(`[^\w-]+`)

// prefix starts the names of this fleet's branches. Other base branches and other folders have their own.
func (s *site) prefix(settings config.PullRequests) string {
	return fmt.Sprintf("%s/%s/", settings.BranchPrefix, strings.TrimSuffix(s.base+"--"+strings.Trim(notInBranch.ReplaceAllString(s.folder, "-"), "-"), "--"))
}

// keyOf returns "" for a branch that is not this fleet's. What follows a dot tells apart the branches of one key.
func (s *site) keyOf(branch string, settings config.PullRequests) string {
	name, isOurs := strings.CutPrefix(branch, s.prefix(settings))
	if key, _, _ := strings.Cut(name, "."); isOurs && keyForm.MatchString(key) {
		return key
	}
	return ""
}

var keyForm = regexp.MustCompile(`^[a-z0-9-]*[0-9a-f]{6}$`)
