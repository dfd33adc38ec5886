// Package layout works out which clusters a repository has, and from which folders each of them starts.
package layout

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/appset"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/follow"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/operator"
)

// defaultCluster is the name of a cluster that no folder gives a name.
const defaultCluster = "default"

// candidate is a set of paths that looks like a cluster. It may turn out to be only a part of other clusters.
type candidate struct {
	name  string
	paths []string
	// isBootstrapped is true if flux bootstrap has written to the folder, or a FluxInstance syncs it.
	isBootstrapped bool
}

func (c candidate) entry() gitops.Entry {
	return gitops.Entry{Cluster: c.name, Paths: c.paths, At: problem.At(c.paths[0], 1)}
}

// finder searches one snapshot for clusters.
type finder struct {
	policy  *policy.File
	view    *origin.View
	builder *kustomize.Builder
	// links returns the result of findLinks, which many layouts never need.
	links func() []link
	// landmarks returns the entries that pass isLandmark.
	landmarks func() []git.Entry
	// syncs has the file of the FluxInstance that syncs each folder.
	syncs map[string]*origin.File
	// unchanged is the argument of Find.
	unchanged map[string]bool
}

// Layout is what looks like a cluster in one tree.
type Layout struct {
	// Found has every entry, including those that will turn out to be parts of other clusters. It lacks Argo CD's
	// roots, which only Build finds.
	Found []gitops.Entry

	candidates []candidate
	declared   []gitops.Entry
	syncs      map[string]*origin.File
	argoFiles  []*origin.File
}

// Build finds a repository's clusters and builds them.
func Build(ctx context.Context, builds *gitops.Cache, repository gitops.Repository) (*gitops.Fleet, error) {
	return Find(builds, repository, nil).Build(ctx, builds, repository, func(string) bool { return true })
}

// Find searches a repository for clusters. unchanged has the folders of the clusters whose files are as they were when
// the clusters were last found. It may be nil.
func Find(builds *gitops.Cache, repository gitops.Repository, unchanged map[string]bool) *Layout {
	f := newFinder(builds, repository)
	f.unchanged = unchanged
	f.syncs = f.findSyncs()
	l := &Layout{declared: f.declaredEntries(), syncs: f.syncs}
	l.candidates = f.findCandidates(l.declared)
	l.Found = f.withSyncFiles(append(lists.Map(l.candidates, candidate.entry), l.declared...))
	hasOtherClusters := len(l.declared)+len(f.syncs) > 0 || slices.ContainsFunc(l.candidates, f.mayDeploy)
	l.argoFiles = f.findArgoFiles(hasOtherClusters)
	return l
}

func newFinder(builds *gitops.Cache, repository gitops.Repository) *finder {
	f := &finder{
		policy:  repository.Policy,
		view:    gitops.SourceView(repository.Snapshot, ".", "").WithoutLog(),
		builder: builds.Builder(),
	}
	f.links = sync.OnceValue(f.findLinks)
	f.landmarks = sync.OnceValue(func() []git.Entry { return repository.Snapshot.Passing(isLandmark) })
	return f
}

// IsDivisible reports whether Build can build some entries without the others. It cannot where there are files for Argo
// CD, because any cluster may apply any root.
func (l *Layout) IsDivisible() bool { return len(l.argoFiles) == 0 }

// Build builds the entries whose names are selected, or all of them if the layout is not divisible. The repository of
// a divisible layout may have another snapshot of the tree that was searched.
func (l *Layout) Build(
	ctx context.Context, builds *gitops.Cache, repository gitops.Repository, isSelected func(name string) bool,
) (*gitops.Fleet, error) {
	f := newFinder(builds, repository)
	f.syncs = l.syncs
	repository.Expanders = append(operator.Expanders(f.builder, repository.Masker), appset.Expander{})
	repository.Follower = follow.New(builds)
	repository.ReadSyncs = func(snapshot *origin.Snapshot, file *origin.File) []*gitops.Expansion {
		return operator.SyncsIn(builds.Builder(), snapshot, file)
	}
	candidates := slices.Clone(l.candidates)
	declared := slices.Clone(l.declared)
	if !l.IsDivisible() {
		plain := gitops.PlainView(repository.Snapshot, ".").WithoutLog()
		a := &argoFinder{
			finder: f, plain: plain, files: l.argoFiles, builds: builds, repository: repository, declared: declared,
		}
		fleet, err := a.build(ctx, candidates)
		if err != nil {
			return nil, err
		}
		fleet.KeepWhole()
		return fleet, nil
	}
	repository.EntryNames = lists.Map(l.Found, func(e gitops.Entry) string { return e.Cluster })
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return !isSelected(c.name) })
	declared = slices.DeleteFunc(declared, func(e gitops.Entry) bool { return !isSelected(e.Cluster) })
	return f.buildCandidates(ctx, builds, repository, candidates, declared)
}

// mayDeploy reports whether a candidate may have a HelmRelease or a workload.
func (f *finder) mayDeploy(c candidate) bool {
	return c.name != defaultCluster || slices.ContainsFunc(f.reachableFiles(c.paths...), mayDeploy)
}

// buildCandidates builds some entries with those of the candidates that are clusters.
func (f *finder) buildCandidates(
	ctx context.Context, builds *gitops.Cache, repository gitops.Repository, candidates []candidate,
	declared []gitops.Entry,
) (*gitops.Fleet, error) {
	// Only a build shows that a candidate is a part of other clusters. The fleet is then built again without it.
	for {
		entries := f.withSyncFiles(append(lists.Map(candidates, candidate.entry), declared...))
		fleet, err := builds.Build(ctx, repository, entries)
		if err != nil {
			return nil, err
		}
		count := len(candidates)
		readers := readersByFile(fleet)
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return f.isPartOfOthers(c, readers) })
		if len(candidates) == count {
			candidates = f.withoutApplied(candidates, fleet)
		}
		if len(candidates) == count {
			return fleet, nil
		}
	}
}

// declaredEntries returns the entries of the clusters whose paths pawl.yaml gives.
func (f *finder) declaredEntries() []gitops.Entry {
	var entries []gitops.Entry
	for _, cluster := range f.policy.Clusters {
		for _, name := range cluster.Paths {
			entries = append(entries, gitops.Entry{
				Cluster: string(cluster.Name),
				Paths:   []string{name},
				At:      problem.At(policy.FileName, cluster.Line),
			})
		}
	}
	return entries
}

// findCandidates returns what looks like a cluster, other than the clusters that pawl.yaml declares.
func (f *finder) findCandidates(declared []gitops.Entry) []candidate {
	candidates := f.withSyncedFolders(f.findClusterFolders(), declared)
	if len(candidates) == 0 && len(f.syncs) == 0 {
		candidates = f.findRootClusters(declared)
	}
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		return slices.ContainsFunc(declared, func(e gitops.Entry) bool { return e.Cluster == c.name })
	})
}

// reader is a cluster whose entry leads to a file.
type reader struct {
	cluster string
	// isHub is true if the cluster applies the file to another cluster.
	isHub bool
}

func readersByFile(fleet *gitops.Fleet) map[*origin.File]map[reader]bool {
	readers := map[*origin.File]map[reader]bool{}
	for _, u := range fleet.Units {
		if u.Built == nil {
			continue
		}
		root := u.Root().Cluster
		isHub := root != u.Cluster || (u.Parent != nil && len(spokesOfReleases(u, fleet)) > 0)
		for _, file := range u.Built.FilesRead {
			if readers[file] == nil {
				readers[file] = map[reader]bool{}
			}
			readers[file][reader{cluster: root.Name, isHub: isHub}] = true
		}
	}
	return readers
}

// sharedName matches the names of folders that usually hold what several clusters share.
var sharedName = regexp.MustCompile(`^[_.]|(^|[-_])(bases?|common|shared|components?|templates?|defaults?)$`)

// isPartOfOthers tells clusters/base from clusters/staging, although production may be an overlay on either. An
// unclear case counts as a cluster, because the releases of a missed cluster would be updated unseen.
func (f *finder) isPartOfOthers(c candidate, readers map[*origin.File]map[reader]bool) bool {
	var ownFiles, readByOthers, readByHubs int
	for _, file := range f.reachableFiles(c.paths...) {
		if !isWithinAny(file.Path, c.paths) {
			continue
		}
		ownFiles++
		others := slices.Collect(maps.Keys(readers[file]))
		others = slices.DeleteFunc(others, func(r reader) bool { return r.cluster == c.name })
		if len(others) > 0 {
			readByOthers++
		}
		if slices.ContainsFunc(others, func(r reader) bool { return r.isHub }) {
			readByHubs++
		}
	}
	if readByOthers == 0 {
		return false
	}
	if !c.isBootstrapped && readByHubs == ownFiles {
		return true
	}
	return sharedName.MatchString(c.name) && !f.isNamedInPolicy(c)
}

func (f *finder) isNamedInPolicy(c candidate) bool {
	return c.name != defaultCluster && slices.ContainsFunc(f.policy.Clusters, func(p policy.Cluster) bool {
		return string(p.Name) == c.name
	})
}

func isWithinAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return origin.Within(name, dir) })
}

// reachableFiles returns the files that a kustomize build of the paths would read.
func (f *finder) reachableFiles(paths ...string) []*origin.File {
	return f.builder.ListFiles(kustomize.Request{View: f.view, Paths: paths})
}

func (f *finder) hasKustomization(dir string) bool { return len(f.view.Kustomizations(dir)) > 0 }

func (f *finder) hasFile(dir, name string) bool { return f.view.Entry(path.Join(dir, name)).Path != "" }

var workloadKinds = []gitops.Kind{"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "CronJob.batch"}

// deployedIDs returns the HelmReleases, Flux Kustomizations and workloads in a kustomize build of the paths.
func (f *finder) deployedIDs(paths ...string) []gitops.ID {
	var ids []gitops.ID
	for _, o := range f.builder.Build(kustomize.Request{View: f.view, Paths: paths}).Objects {
		id := gitops.IDOf(o.Node)
		if id.Kind == gitops.HelmRelease || id.Kind == gitops.Kustomization || slices.Contains(workloadKinds, id.Kind) {
			ids = append(ids, id)
		}
	}
	return ids
}

// collisions reports, for each set of paths, whether it deploys an object that another set deploys too. Such sets
// cannot belong to one cluster.
func (f *finder) collisions(sets [][]string) []bool {
	collides := make([]bool, len(sets))
	if len(sets) < 2 {
		return collides
	}
	firstSet := map[gitops.ID]int{}
	for i, paths := range sets {
		for _, id := range f.deployedIDs(paths...) {
			if other, seen := firstSet[id]; !seen {
				firstSet[id] = i
			} else if other != i {
				collides[i] = true
				collides[other] = true
			}
		}
	}
	return collides
}
