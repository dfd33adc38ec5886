package layout

import (
	"bytes"
	"context"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// argoFinder finds the roots of a repository that has files for Argo CD, and the hub that each root is applied to.
//
// A root is a file, a kustomization or a chart with Applications that nothing in git applies. Only a build shows what
// an Application applies, so the finder builds every possible root, and then drops those that the others lead to.
type argoFinder struct {
	*finder
	// plain has every file of the repository, because Argo CD heeds no .sourceignore.
	plain *origin.View
	// files may define Applications, ApplicationSets or clusters' Secrets. They are sorted by path.
	files []*origin.File

	builds     *gitops.Cache
	repository gitops.Repository
	declared   []gitops.Entry
}

// build returns the fleet of the roots, the declared entries and the candidates that remain beside those.
func (a *argoFinder) build(ctx context.Context, candidates []candidate) (*gitops.Fleet, error) {
	a.repository.WrittenURLs = a.judgeURLs(nil)
	var roots []*root
	a.markDeclaredRoots()
	// If pawl.yaml names a root, it names them all.
	if !slices.ContainsFunc(a.declared, func(e gitops.Entry) bool { return e.Root != nil }) {
		roots = a.findRoots()
	}
	flux := a.keepPaths(candidates, a.isForFlux)
	a.placeByFolder(roots, flux)

	trial, err := a.buildTrial(ctx, flux, roots)
	if err != nil {
		return nil, err
	}
	graph := newRootGraph(trial, roots)
	roots = a.withoutDisabled(graph.unapplied(), graph)
	graph.limitSelfApplied(roots)
	a.placeByAppliedFolder(roots, graph)
	a.splitCollisions(roots, graph)
	a.placeShared(roots)

	candidates = a.keepPaths(a.withMixedFoldersOpened(candidates), a.leftOverBy(trial, roots))
	a.repository.EntryNames = a.entryNames(candidates, roots)
	return a.buildCandidates(ctx, a.builds, a.repository, candidates, slices.Concat(a.declared, entriesOf(roots)))
}

// buildTrial builds every possible root. It builds them again if templates have shown more URLs of this repository.
func (a *argoFinder) buildTrial(ctx context.Context, candidates []candidate, roots []*root) (*gitops.Fleet, error) {
	trial, err := a.buildWith(ctx, candidates, roots)
	if err != nil {
		return nil, err
	}
	before := a.repository.WrittenURLs
	a.repository.WrittenURLs = a.judgeURLs(trial.Units)
	if slices.Equal(before.Own, a.repository.WrittenURLs.Own) {
		return trial, nil
	}
	return a.buildWith(ctx, candidates, roots)
}

func (a *argoFinder) buildWith(ctx context.Context, candidates []candidate, roots []*root) (*gitops.Fleet, error) {
	a.repository.EntryNames = a.entryNames(candidates, roots)
	entries := a.withSyncFiles(slices.Concat(lists.Map(candidates, candidate.entry), a.declared))
	return a.builds.Build(ctx, a.repository, append(entries, entriesOf(roots)...))
}

func (a *argoFinder) entryNames(candidates []candidate, roots []*root) []string {
	entries := slices.Concat(lists.Map(candidates, candidate.entry), a.declared, entriesOf(roots))
	return lists.Set(lists.Map(entries, func(e gitops.Entry) string { return e.Cluster }))
}

// markDeclaredRoots makes a root of each entry of pawl.yaml that has Applications, and nothing for Flux.
func (a *argoFinder) markDeclaredRoots() {
	for i, entry := range a.declared {
		name := entry.Paths[0]
		hasArgoCD := slices.ContainsFunc(a.reached(name), a.isArgoFile) || a.isChartWithApplications(name)
		if hasArgoCD && !a.isForFlux(name) {
			a.declared[i].Root = &gitops.Root{}
		}
	}
}

func (a *argoFinder) isArgoFile(file *origin.File) bool {
	_, found := slices.BinarySearchFunc(a.files, file, compareFiles)
	return found
}

// isForFlux reports whether a build of a path has any of Flux's objects.
func (a *argoFinder) isForFlux(name string) bool {
	return a.syncs[name] != nil || a.isBootstrapped(name) || slices.ContainsFunc(a.reachableFiles(name), mentionsFlux)
}

func mentionsFlux(file *origin.File) bool {
	for _, api := range []string{"fluxcd.io/v", "fluxcd.controlplane.io/v", "weave.works/v"} {
		if bytes.Contains(file.Content, []byte(api)) {
			return true
		}
	}
	return false
}

// keepPaths returns the candidates with only some of their paths. A candidate without paths is dropped.
func (*argoFinder) keepPaths(candidates []candidate, keeps func(name string) bool) []candidate {
	var kept []candidate
	for _, c := range candidates {
		if !c.isBootstrapped {
			c.paths = slices.DeleteFunc(slices.Clone(c.paths), func(name string) bool { return !keeps(name) })
		}
		if len(c.paths) > 0 {
			kept = append(kept, c)
		}
	}
	return kept
}

// withMixedFoldersOpened replaces each folder that has roots by its contents, so that the workloads beside those roots
// can stay.
func (a *argoFinder) withMixedFoldersOpened(candidates []candidate) []candidate {
	return lists.Map(candidates, func(c candidate) candidate {
		name := c.paths[0]
		if len(c.paths) == 1 && a.view.IsDir(name) && !c.isBootstrapped && !a.isForFlux(name) &&
			slices.ContainsFunc(a.reachableFiles(name), a.isArgoFile) {
			c.paths = a.resources(name)
		}
		return c
	})
}

// mayHaveWorkload is false for a broken file that is no manifest, such as a generator's parameters.
func mayHaveWorkload(file *origin.File) bool {
	return bytes.Contains(file.Content, []byte("apiVersion")) && mayDeploy(file)
}

// leftOverBy returns a test for the paths of candidates that something other than Argo CD seems to deploy.
func (a *argoFinder) leftOverBy(trial *gitops.Fleet, roots []*root) func(name string) bool {
	isApplied := map[*origin.File]bool{}
	followsFolders := false
	for _, u := range trial.BuiltUnits() {
		if u.Source == nil && (u.Entry() == nil || u.Entry().Root == nil) {
			continue
		}
		// An Application that Flux applies does not make the repository Argo CD's.
		followsFolders = followsFolders || (u.Source != nil && len(roots) > 0)
		for _, file := range u.Built.FilesRead {
			isApplied[file] = true
		}
	}
	hasFlux := len(a.links()) > 0 || len(a.syncs) > 0
	return func(name string) bool {
		own := slices.DeleteFunc(a.reachableFiles(name), func(file *origin.File) bool { return isApplied[file] })
		hasPolicy := func(file *origin.File) bool { return bytes.Contains(file.Content, []byte("pawl.dev/")) }
		switch {
		case len(own) == 0:
			return false
		case a.isForFlux(name):
			return true
		case slices.ContainsFunc(a.reachableFiles(name), a.isArgoFile):
			return false
		case hasFlux:
			return true
		case followsFolders:
			// Where Applications say what is deployed, a folder that none of them applies is not.
			return slices.ContainsFunc(own, hasPolicy) && slices.ContainsFunc(own, mayHaveWorkload)
		default:
			return slices.ContainsFunc(a.reachableFiles(name), mayHaveWorkload)
		}
	}
}
