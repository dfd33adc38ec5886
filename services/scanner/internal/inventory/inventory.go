// Package inventory reads a repository into an inventory of its clusters, releases, images and pins.
//
// The steps are listed in order in builder.build. Packages release, images and pin do most of their work.
package inventory

import (
	"cmp"
	"context"
	"slices"
	"sync"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/mount"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/helmrelease"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/umbrella"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// Reader reads one repository. It keeps its builds, and repeats only those whose inputs have changed.
type Reader struct {
	Options values.Options
	// URL is empty for a directory.
	URL string
	// Siblings are the other branches of the repository that this installation of Pawl reads.
	Siblings []string
	// PlansAdoption is true if the pins that hold a range are to say how they can be made exact.
	PlansAdoption bool
	// IgnoresLiveObjects leaves out the observed clusters' ConfigMaps, Secrets and releases, so that nothing that is
	// made from the inventory can show them.
	IgnoresLiveObjects bool
	// FetchDefaults fetches a packaged chart's default values. It may be nil.
	FetchDefaults images.FetchDefaultsFunc
	// StoreChart stores the archive of a chart that is in the repository, and returns its blob's id. It may be nil.
	StoreChart func(ctx context.Context, archive []byte) (string, error)
	// StoreResources stores a cluster's CRDs or custom objects, and returns their blob's id. It may be nil.
	StoreResources func(ctx context.Context, resources *pawlv1.CustomResources) (string, error)
	// KeepsTraced makes Read keep each cluster's result in place of its builds, and trace again only the clusters that
	// a tree's changes affect. The inventories then share their messages, which must not be changed.
	KeepsTraced bool

	mutex       sync.Mutex
	observed    map[string]Observed
	files       origin.Cache
	builds      gitops.Cache
	values      values.Cache
	definitions definitionCache
	// traced is nil unless the last Read has kept its result.
	traced *tracedFleet
	// wasReadWhole is true if the last Read with KeepsTraced has traced every cluster.
	wasReadWhole bool
	// isEntangled is true if the fleet's clusters seem to depend on each other too much to be read in batches.
	isEntangled bool
	// oldBatches is nil unless Deployments has built a tree in batches.
	oldBatches *oldBatches
	// batchSize is the number of clusters in a batch. It is 0 except in tests.
	batchSize int
}

// Read returns the inventory of a tree. Whatever cannot be understood becomes a problem in the inventory. An error
// means that the tree itself could not be read.
func (r *Reader) Read(ctx context.Context, tree git.Tree) (*pawlv1.Inventory, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.KeepsTraced {
		return r.readAndKeep(ctx, tree)
	}
	inventory, _, err := r.traceWhole(ctx, tree)
	if err != nil {
		return nil, err
	}
	r.pruneCaches()
	return inventory, nil
}

// TakeBuildCount returns how many folders the reader has had to build since the last call.
func (r *Reader) TakeBuildCount() int { return r.builds.Builder().TakeCacheMisses() }

// pruneCaches forgets whatever has not been used since the last call.
func (r *Reader) pruneCaches() {
	r.files.Prune()
	r.builds.Prune()
	r.values.Prune()
	r.definitions.prune()
}

// open reads a tree's pawl.yaml, builds its clusters and resolves their releases.
func (r *Reader) open(ctx context.Context, tree git.Tree) (*builder, error) {
	return r.openWith(ctx, tree, r.liveInputs(everyCluster))
}

// liveInputs returns what a reading of a branch's tip may use of the clusters' reports.
func (r *Reader) liveInputs(isSelected func(cluster string) bool) map[string]*gitops.Live {
	if r.IgnoresLiveObjects {
		return nil
	}
	return r.liveClusters(isSelected, r.objectsToList)
}

// openWith is like open, given what the clusters have reported.
func (r *Reader) openWith(ctx context.Context, tree git.Tree, live map[string]*gitops.Live) (*builder, error) {
	repository, err := r.openRepository(tree)
	if err != nil {
		return nil, err
	}
	repository.Live = live
	repository, file, err := withPolicy(repository)
	if err != nil {
		return nil, err
	}
	return r.newBuilder(ctx, repository, file)
}

// withPolicy gives a repository the policy of its pawl.yaml, and of its members.
func withPolicy(repository gitops.Repository) (gitops.Repository, policyFile, error) {
	file, err := readPolicyFile(repository.Snapshot)
	if err != nil {
		return repository, policyFile{}, err
	}
	repository.Policy = cmp.Or(file.parsed, &policy.File{})
	addMemberPolicies(repository)
	return repository, file, nil
}

// openRepository lists a tree. The caller adds the policy and the observed clusters.
func (r *Reader) openRepository(tree git.Tree) (gitops.Repository, error) {
	snapshot, err := r.files.Open(tree)
	if err != nil {
		return gitops.Repository{}, err
	}
	return gitops.Repository{
		Snapshot: snapshot,
		Masker:   r.Options.Masker,
		URL:      r.URL,
		Branch:   tree.Branch(),
		Siblings: r.Siblings,
		Members:  mount.MembersOf(tree),

		ObservedFluxVersions:   r.observedFluxVersions(),
		ObservedArgoCDVersions: r.observedArgoCDVersions(),
	}, nil
}

// resolveReleases returns a fleet's releases of every kind, sorted.
func (r *Reader) resolveReleases(fleet *gitops.Fleet, report *release.Report) []*release.Release {
	releases := r.helmReleaseResolver(fleet, report).Resolve()
	releases = append(releases, argocd.Resolver{Fleet: fleet, Values: &r.values, Report: report}.Resolve()...)
	releases = append(releases, umbrella.Resolver{Values: &r.values, Report: report}.Resolve(releases)...)
	argocd.ReportUnseenApplications(releases, report)
	slices.SortStableFunc(releases, release.Compare)
	return releases
}

func (r *Reader) helmReleaseResolver(fleet *gitops.Fleet, report *release.Report) helmrelease.Resolver {
	return helmrelease.Resolver{Fleet: fleet, Values: &r.values, Options: r.Options, Report: report}
}
