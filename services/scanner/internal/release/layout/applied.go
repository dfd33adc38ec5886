package layout

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// withoutApplied drops the candidates that are only folders which another cluster's Kustomizations apply.
func (f *finder) withoutApplied(candidates []candidate, fleet *gitops.Fleet) []candidate {
	// A dropped candidate no longer counts as applying anything, so two folders that apply each other do not both go.
	isDropped := map[string]bool{}
	syncsItself := map[string]bool{}
	for _, u := range fleet.Units {
		if u.Parent == nil && u.Kustomization != nil {
			syncsItself[u.Cluster.Name] = true
		}
	}
	unitsIn := appliersByFolder(fleet)
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		if c.isBootstrapped || c.name == defaultCluster || syncsItself[c.name] {
			return false
		}
		var appliers []*gitops.Unit
		for _, dir := range c.paths {
			appliers = append(appliers, unitsIn[dir]...)
		}
		appliers = slices.DeleteFunc(appliers, func(u *gitops.Unit) bool {
			root := u.Root().Cluster.Name
			return root == c.name || isDropped[root]
		})
		isDropped[c.name] = len(appliers) > 0 && f.isOnlyApplied(c, appliers, fleet)
		return isDropped[c.name]
	})
}

// appliersByFolder returns, for each folder, the units of the Kustomizations whose paths lie in that folder. A base
// that an overlay names does not count, because production may be an overlay on staging.
func appliersByFolder(fleet *gitops.Fleet) map[string][]*gitops.Unit {
	units := map[string][]*gitops.Unit{}
	for _, u := range fleet.Units {
		if u.Parent == nil || u.Built == nil {
			continue
		}
		units["."] = append(units["."], u)
		for dir := u.Folder(); dir != "" && dir != "."; dir = dir[:max(strings.LastIndexByte(dir, '/'), 0)] {
			units[dir] = append(units[dir], u)
		}
	}
	return units
}

// isOnlyApplied reports whether a candidate deploys nothing beyond what the appliers already build.
func (f *finder) isOnlyApplied(c candidate, appliers []*gitops.Unit, fleet *gitops.Fleet) bool {
	isApplied := map[*origin.File]bool{}
	for _, u := range appliers {
		for _, file := range u.Built.FilesRead {
			isApplied[file] = true
		}
	}
	rest := slices.DeleteFunc(f.reachableFiles(c.paths...), func(file *origin.File) bool { return isApplied[file] })

	var reachesSpoke, reachesOwnSpoke bool
	for _, u := range appliers {
		reachesSpoke = reachesSpoke || u.Cluster != u.Root().Cluster
		for _, spoke := range spokesOfReleases(u, fleet) {
			reachesSpoke = true
			reachesOwnSpoke = reachesOwnSpoke || strings.Contains("-"+spoke+"-", "-"+c.name+"-")
		}
	}
	switch {
	case reachesOwnSpoke:
		// The hub runs Helm for this spoke, so what the hub leaves out is not deployed, unless the spoke has Flux too.
		return !slices.ContainsFunc(rest, hasFluxKustomization)
	case !reachesSpoke && f.isNamedInPolicy(c):
		return false
	default:
		return !slices.ContainsFunc(rest, mayDeploy)
	}
}

// spokesOfReleases returns the clusters to which a unit's HelmReleases deploy by way of a kubeConfig.
func spokesOfReleases(u *gitops.Unit, fleet *gitops.Fleet) []string {
	var spokes []string
	for _, o := range u.Objects() {
		if o.ID.Kind == gitops.HelmRelease && o.Spec("kubeConfig") != nil {
			spokes = append(spokes, fleet.TargetCluster(o))
		}
	}
	return spokes
}

// hasFluxKustomization also searches the raw text, so that a broken file counts.
func hasFluxKustomization(file *origin.File) bool {
	return strings.Contains(string(file.Content), gitops.KustomizationAPI+"v1")
}
