package layout

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// findRootClusters is for a repository that has no folder for each cluster. The roots, which are the kustomizations
// and files that nothing else includes, make one cluster, unless they have overlays that cannot be applied together.
func (f *finder) findRootClusters(declared []gitops.Entry) []candidate {
	roots := f.withoutIncluded(f.resources("."))
	var fluxDirs []string
	for _, root := range roots {
		if f.reachesLink(root) {
			fluxDirs = append(fluxDirs, f.folderOf(root))
		}
	}
	if len(declared) > 0 && len(fluxDirs) == 0 {
		return nil
	}
	rootsByDir := map[string][]string{}
	var shared []string
	for _, root := range roots {
		i := slices.IndexFunc(fluxDirs, func(dir string) bool { return origin.Within(root, dir) })
		switch {
		case i >= 0:
			rootsByDir[fluxDirs[i]] = append(rootsByDir[fluxDirs[i]], root)
		case len(fluxDirs) > 0:
			// Where Flux Kustomizations say what is deployed, a root that lies apart from them is not.
		case f.view.IsDir(root):
			rootsByDir[root] = []string{root}
		default:
			shared = append(shared, root)
		}
	}
	return f.splitIntoClusters(rootsByDir, shared)
}

// reachesLink reports whether a build of a root reads a file that has a Flux Kustomization.
func (f *finder) reachesLink(root string) bool {
	reached := f.reachableFiles(root)
	return slices.ContainsFunc(f.links(), func(l link) bool { return slices.Contains(reached, f.view.Lookup(l.file)) })
}

func (f *finder) folderOf(root string) string {
	if f.view.IsDir(root) {
		return root
	}
	return path.Dir(root)
}

// splitIntoClusters makes a cluster of each group of roots that collides with another group. Every cluster also gets
// the remaining groups, and the shared roots.
func (f *finder) splitIntoClusters(rootsByDir map[string][]string, shared []string) []candidate {
	dirs := slices.Sorted(maps.Keys(rootsByDir))
	sets := lists.Map(dirs, func(dir string) []string { return rootsByDir[dir] })
	isClusterName := map[string]bool{}
	for i, collides := range f.collisions(sets) {
		if collides {
			isClusterName[path.Base(dirs[i])] = true
		}
	}
	// Where each application has its own overlays, the overlays with the same name belong to one cluster.
	dirsByName := map[string][]string{}
	for _, dir := range dirs {
		if name := path.Base(dir); isClusterName[name] {
			dirsByName[name] = append(dirsByName[name], dir)
		} else {
			shared = append(shared, f.entryPaths(dir, rootsByDir[dir])...)
		}
	}
	if len(dirsByName) == 0 && len(shared) > 0 {
		return []candidate{{name: defaultCluster, paths: shared}}
	}
	var found []candidate
	for _, name := range slices.Sorted(maps.Keys(dirsByName)) {
		overlays := lists.Map(dirsByName[name], func(dir string) []string { return f.entryPaths(dir, rootsByDir[dir]) })
		if !slices.Contains(f.collisions(overlays), true) {
			found = append(found, candidate{name: name, paths: append(slices.Concat(overlays...), shared...)})
			continue
		}
		for i, dir := range dirsByName[name] {
			paths := slices.Concat(overlays[i], shared)
			found = append(found, candidate{name: strings.ReplaceAll(dir, "/", "-"), paths: paths})
		}
	}
	return found
}

// entryPaths returns the folder itself if one of its own Kustomizations builds it, and otherwise its roots.
func (f *finder) entryPaths(dir string, roots []string) []string {
	if slices.ContainsFunc(f.links(), func(l link) bool { return l.dir == dir && origin.Within(l.file, dir) }) {
		return []string{dir}
	}
	return roots
}

// resources returns what Flux would list for a folder: the outermost kustomizations, and the files outside them.
func (f *finder) resources(dir string) []string {
	if f.hasKustomization(dir) {
		return []string{dir}
	}
	if f.hasFile(dir, "Chart.yaml") {
		return nil
	}
	var found []string
	for _, name := range f.view.Children(dir) {
		entry := f.view.Entry(name)
		if f.view.IsDir(name) {
			found = append(found, f.resources(name)...)
		} else if entry.IsYAML() || entry.Kind != git.Regular {
			found = append(found, name)
		}
	}
	return found
}

// withoutIncluded drops the resources that a kustomization, a Flux Kustomization or pawl.yaml already includes.
func (f *finder) withoutIncluded(resources []string) []string {
	referenced := f.referencedPaths()
	folders := slices.DeleteFunc(slices.Clone(resources), func(name string) bool { return !f.view.IsDir(name) })
	included := map[string]bool{}
	for _, dir := range slices.Concat(folders, referenced) {
		for _, file := range f.reachableFiles(dir) {
			if !origin.Within(file.Path, dir) {
				included[file.Path] = true
			}
		}
	}
	return slices.DeleteFunc(resources, func(resource string) bool {
		if included[resource] || isWithinAny(resource, referenced) {
			return true
		}
		isBase := slices.ContainsFunc(f.view.Kustomizations(resource), func(name string) bool { return included[name] })
		return isBase && !f.isDeployedBase(resource)
	})
}

// referencedPaths returns the folders that Flux Kustomizations build, and the files that pawl.yaml assumes.
func (f *finder) referencedPaths() []string {
	var paths []string
	for _, l := range f.links() {
		if l.dir != "" && !origin.Within(l.file, l.dir) && !f.closesCycle(l) {
			paths = append(paths, l.dir)
		}
	}
	for _, cluster := range f.policy.Clusters {
		paths = append(paths, cluster.Assume...)
	}
	return lists.Set(paths)
}

var environmentPath = regexp.MustCompile(
	`(^|/)((overlays|envs|environments|stages)/[^/]+|prod|production|staging|stage|dev|development|test|qa|uat)$`)

// isDeployedBase reports whether the base of another kustomization seems to be deployed by itself too, as staging is
// when production is an overlay on it.
func (f *finder) isDeployedBase(dir string) bool {
	return len(f.links()) == 0 && environmentPath.MatchString(dir) && !sharedName.MatchString(path.Base(dir))
}
