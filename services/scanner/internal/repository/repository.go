// Package repository reads the configured git repositories, and publishes their inventories and histories on the bus.
package repository

import (
	"context"
	"fmt"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// ReadTimeout limits one read of a repository or of its history.
const ReadTimeout = 10 * time.Minute

// Set gives access to the configured repositories, and to the cluster contents that they are built with.
type Set struct {
	Targets []config.Target
	Opener  open.Opener
	// Readers has the reader of each repository's tip, by repository id.
	Readers map[string]*inventory.Reader

	// Bus and View hold what the Clusters have reported.
	Bus      *bus.Bus
	View     *bus.View
	Clusters []config.Cluster
	// ClusterWait is how long a read waits for the first reports of the clusters that the scanner watches directly.
	ClusterWait time.Duration

	// identities and checkouts are keyed by repository id.
	identities cache.Memo[string, gitops.Identity]
	checkouts  locks
}

// WithTip fetches a repository, and calls read with its branch and the tree at the branch's tip.
func (s *Set) WithTip(
	ctx context.Context, target config.Target, read func(context.Context, git.Branch, git.Tree) error,
) error {
	ctx, cancel := context.WithTimeoutCause(ctx, ReadTimeout, fmt.Errorf("it was not read within %s", ReadTimeout))
	defer cancel()
	branch, err := s.Opener.Branch(ctx, target)
	if err != nil {
		return err
	}
	defer func() { _ = branch.Close() }()
	tree, err := s.tip(ctx, target, branch)
	if err != nil {
		return err
	}
	return read(ctx, branch, tree)
}

// Find returns the target that has a repository id.
func Find(targets []config.Target, id string) (config.Target, bool) {
	for _, target := range targets {
		if target.Repository.GetId() == id {
			return target, true
		}
	}
	return config.Target{}, false
}

// SiblingBranches returns the other configured branches of a target's git repository.
func SiblingBranches(target config.Target, all []config.Target) []string {
	var branches []string
	url := target.Repository.GetUrl()
	for _, other := range all {
		isSameRepository := url == other.Repository.GetUrl() || gitops.SameRepository(url, other.Repository.GetUrl())
		if isSameRepository && other.Repository != target.Repository {
			branches = append(branches, other.Repository.GetBranch())
		}
	}
	return branches
}

// NeededSources returns the sources that the targets' inventories need, each source once.
func NeededSources(view *bus.View, targets []config.Target) []*pawlv1.Source {
	var sources []*pawlv1.Source
	isListed := map[string]bool{}
	for _, target := range targets {
		for _, need := range bus.Inventories.FromView(view, target.Repository.GetId()).GetNeeds() {
			if id := need.GetSource().GetId(); !isListed[id] {
				isListed[id] = true
				sources = append(sources, need.GetSource())
			}
		}
	}
	return sources
}
