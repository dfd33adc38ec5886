// Package gitops gives every cluster the objects that its GitOps controllers would apply to it. It starts from each
// cluster's entry, and follows the Flux Kustomizations that it finds. Packages helmrelease and argocd read the releases
// among those objects.
package gitops

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// maxPasses limits how often a fleet is built again while its sources and variables keep changing.
const maxPasses = 8

// Entry is the folders or files from which a cluster's objects start. A cluster may have several entries.
type Entry struct {
	Cluster string
	// Paths are built together, as one kustomization.
	Paths []string
	// At is where problems with the entry are reported.
	At *pawlv1.Location
	// SyncFile is the path of a file with a FluxInstance that syncs the entry's folder, or "".
	SyncFile string
	// Root is set if people apply the entry by hand to start an Argo CD. The entry then has one path.
	Root *Root
}

// Repository is the tree to build, with everything else that affects the result.
type Repository struct {
	Snapshot *origin.Snapshot
	Policy   *policy.File
	Masker   secret.Masker
	// Expanders work out the objects that controllers make from other objects.
	Expanders []Expander
	// Follower follows Applications. If it is nil, they are objects like any other.
	Follower Follower
	// WrittenURLs says which of the URLs in Applications name this repository.
	WrittenURLs WrittenURLs
	// EntryNames has the name of each cluster that starts from folders of its own, even if it is not being built.
	EntryNames []string
	// ReadSyncs returns the syncs of the FluxInstances in a file, as they are written.
	ReadSyncs func(*origin.Snapshot, *origin.File) []*Expansion
	// URL and Branch are empty for a directory.
	URL, Branch string
	// Siblings are the other branches of the repository that this installation of Pawl reads.
	Siblings []string
	// Members are the other repositories that sources may name. It is nil if no other repository is listed.
	Members *Members
	// Live has what the observed clusters have reported, by cluster name.
	Live map[string]*Live
	// ObservedFluxVersions has the version of Flux that each observed cluster has reported, or "".
	ObservedFluxVersions map[string]string
	// ObservedArgoCDVersions has the same for Argo CD.
	ObservedArgoCDVersions map[string]string
}

// ClusterLabels returns the labels that pawl.yaml gives a cluster.
func (r Repository) ClusterLabels(cluster string) map[string]string {
	labels := map[string]string{}
	for _, described := range r.Policy.ClusterEntries(cluster) {
		maps.Copy(labels, described.Labels)
	}
	return labels
}

// Cache keeps builds from one snapshot to the next. The zero value is ready to use.
type Cache struct {
	builder       kustomize.Builder
	substitutions cache.Memo[substitutionKey, *substitution]
	renders       cache.Memo[[sha256.Size]byte, *kustomize.Result]
	expansions    cache.Memo[expansionKey, *Expansion]
}

// Prune forgets the builds that have not been used since the last call.
func (c *Cache) Prune() {
	c.builder.Prune()
	c.substitutions.Prune()
	c.expansions.Prune()
	c.renders.Prune()
}

// Builder returns the cache's builder of single kustomizations.
func (c *Cache) Builder() *kustomize.Builder { return &c.builder }

// fleetBuilder holds what all passes over one snapshot share.
type fleetBuilder struct {
	Repository
	cache   *Cache
	entries []Entry
	// wholeView returns a view of every file, whatever .sourceignore says.
	wholeView   func() *origin.View
	sourceViews cache.Memo[sourceViewKey, *origin.View]
	plainViews  cache.Memo[string, *origin.View]
	generated   cache.Memo[string, Artifact]
	nodeKeys    cache.Memo[*yamltree.Node, expansionKey]
	// kubeConfigs are those seen so far for which pawl.yaml names no cluster.
	kubeConfigs []kubeConfigRef
	// followedAddresses has the addresses under which Applications apply this repository's folders. It is nil until
	// the last pass has ended.
	followedAddresses map[string]bool
}

// Fleet is every cluster that a repository feeds.
type Fleet struct {
	Clusters []*Cluster
	Units    []*Unit
	// Assumed has the builds of the files that pawl.yaml lists under "assume".
	Assumed  []*Unit
	Problems []*pawlv1.Problem

	builder *fleetBuilder
	byName  map[string]*Cluster
	// previous has the clusters of the previous pass, by name, while this pass runs.
	previous map[string]*Cluster
	// unitCounts is how many Kustomizations have been followed in each cluster.
	unitCounts map[*Cluster]int
	// followed has the Applications that have been followed, and sourceCount is the number of their folders.
	followed    map[followedApplication]bool
	sourceCount int
	// hasApplications is true if some cluster has an Application.
	hasApplications bool
	// reported has the messages that reportOnce has added.
	reported map[string]bool
	// hasSeveralBranches is true if a checkout's clusters follow different branches.
	hasSeveralBranches bool
	// onSeveralBranches has the members of which the same is true.
	onSeveralBranches map[*Member]bool
	// isUnstable is true if some unit was outdated after every pass.
	isUnstable bool
	// wasSearched is true once some result depends on a search of the whole fleet.
	wasSearched bool
}

// Build builds every cluster. A Kustomization may need a source or a ConfigMap that is applied after it, or even by
// it, so Build repeats until nothing changes, as Flux does.
func (c *Cache) Build(ctx context.Context, repository Repository, entries []Entry) (*Fleet, error) {
	builder := &fleetBuilder{
		Repository: repository,
		cache:      c,
		entries:    entries,
		wholeView:  sync.OnceValue(repository.Snapshot.FullView),
	}
	var previous map[string]*Cluster
	for pass := 1; ; pass++ {
		fleet, err := builder.runPass(ctx, previous)
		if err != nil {
			return nil, err
		}
		outdated := slices.IndexFunc(fleet.Units, fleet.isOutdated)
		if outdated >= 0 && pass < maxPasses {
			previous = fleet.byName
			continue
		}
		if outdated >= 0 {
			fleet.reportUnstable(fleet.Units[outdated])
		}
		builder.followedAddresses = fleet.followedAddresses()
		fleet.reportRefusedCharts()
		fleet.addLiveObjects()
		fleet.hasSeveralBranches = fleet.followsSeveralBranches()
		fleet.onSeveralBranches = fleet.membersOnSeveralBranches()
		fleet.markMentionedMembers()
		return fleet, repository.Snapshot.Err()
	}
}

// runPass builds every cluster once. previous supplies the objects that the pass needs before it has built them.
func (b *fleetBuilder) runPass(ctx context.Context, previous map[string]*Cluster) (*Fleet, error) {
	fleet := &Fleet{
		builder:    b,
		byName:     map[string]*Cluster{},
		previous:   previous,
		unitCounts: map[*Cluster]int{},
		followed:   map[followedApplication]bool{},
		reported:   map[string]bool{},
	}
	if err := fleet.followEntries(ctx); err != nil {
		return nil, err
	}
	fleet.previous = nil
	for _, cluster := range fleet.Clusters {
		cluster.previous = nil
		cluster.destinations.isValid = false
		fleet.reportDependencyCycles(cluster)
		fleet.reportUnappliedSync(cluster)
	}
	return fleet, nil
}

// isOutdated reports whether a unit would have another target cluster, source, variables or generated objects if
// it were built again.
func (f *Fleet) isOutdated(u *Unit) bool {
	if u.Parent != nil && f.TargetCluster(u.Owner()) != u.Cluster.Name {
		return true
	}
	if f.builder.hasOutdatedSync(u) || f.builder.hasOutdatedGeneration(u) {
		return true
	}
	if u.Kustomization == nil {
		return false
	}
	if u.unsetRule != nil && *u.unsetRule != f.builder.unsetRuleFor(u) {
		return true
	}
	return f.builder.artifactFor(u) != u.Artifact || f.builder.variablesFor(u).key != u.variables.key
}

// reportUnstable reports a unit that was outdated after every pass, and marks its cluster's objects as uncertain.
func (f *Fleet) reportUnstable(u *Unit) {
	message := fmt.Sprintf("a cycle: the variables or the source of %s change each time it is built", u)
	cycle := problem.Error(u.at, message)
	f.Problems = append(f.Problems, cycle)
	f.isUnstable = true
	for _, o := range u.Cluster.Objects {
		o.Uncertainty = cycle
	}
}

// Rebuild builds the same entries from another snapshot of the repository.
func (f *Fleet) Rebuild(ctx context.Context, snapshot *origin.Snapshot) (*Fleet, error) {
	repository := f.builder.Repository
	repository.Snapshot = snapshot
	return f.builder.cache.Build(ctx, repository, f.builder.entries)
}

// Repository returns what the fleet was built from.
func (f *Fleet) Repository() Repository { return f.builder.Repository }

// WholeView returns a view of all the repository's files.
func (f *Fleet) WholeView() *origin.View { return f.builder.wholeView() }

// Includes reports whether a unit belongs in the inventory: it is on this branch, and its cluster is not ignored.
func (f *Fleet) Includes(u *Unit) bool {
	return !u.IsSiblingBranch && !f.builder.Policy.Ignores(u.Cluster.Name)
}

// BuiltUnits returns the units that kustomize has built, including the assumed ones and those that Includes rejects.
func (f *Fleet) BuiltUnits() []*Unit {
	return slices.DeleteFunc(slices.Concat(f.Units, f.Assumed), func(u *Unit) bool { return u.Built == nil })
}

// FilesRead returns the files that at least one build or generator reads.
func (f *Fleet) FilesRead() map[*origin.File]bool {
	read := map[*origin.File]bool{}
	for _, u := range f.BuiltUnits() {
		parameterFiles, _ := u.generatorFiles()
		for _, file := range slices.Concat(u.Built.FilesRead, parameterFiles) {
			read[file] = true
		}
	}
	return read
}
