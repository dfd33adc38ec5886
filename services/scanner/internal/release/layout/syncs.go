package layout

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/operator"
)

// mayStartCluster finds the YAML files that may have a FluxInstance or be for Argo CD. It is one test for both, so that
// a large repository's files are read once.
var mayStartCluster = &origin.FileTest{
	Matches: func(entry git.Entry) bool { return entry.Kind == git.Regular && entry.IsYAML() },
	Accepts: func(content []byte) bool {
		return operator.MayDefineSync.Accepts(content) || mentionsArgoCD.Accepts(content)
	},
}

// findSyncs returns, for each folder that a FluxInstance syncs, the file in which that instance is written. It skips
// hidden folders, which hold retired copies.
func (f *finder) findSyncs() map[string]*origin.File {
	syncs := map[string]*origin.File{}
	for _, entry := range f.view.Passing(mayStartCluster) {
		if isHidden(entry.Path) || f.view.Entry(entry.Path) != entry {
			continue
		}
		if !f.view.MayPass(operator.MayDefineSync, entry) {
			continue
		}
		file := f.view.File(entry)
		for _, sync := range operator.SyncsIn(f.builder, f.view.Snapshot, file) {
			dir := f.syncedDir(sync, file)
			// Of several instances with the same folder, one inside the folder is the likeliest to be applied.
			if earlier := syncs[dir]; dir != "" && (earlier == nil || !origin.Within(earlier.Path, dir)) {
				syncs[dir] = file
			}
		}
	}
	// A base often has a path such as "./clusters", which each overlay replaces with a folder below it.
	dirs := slices.Collect(maps.Keys(syncs))
	maps.DeleteFunc(syncs, func(dir string, _ *origin.File) bool { return hasOtherBelow(dir, dirs) })
	return syncs
}

func isHidden(name string) bool { return name != "." && strings.Contains("/"+name, "/.") }

func hasOtherBelow(dir string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return other != dir && origin.Within(other, dir) })
}

// syncedDir returns the folder of this repository that a sync builds, or "".
func (f *finder) syncedDir(sync *gitops.Expansion, file *origin.File) string {
	i := slices.IndexFunc(sync.Objects, func(o *yamltree.Node) bool { return gitops.KindOf(o) == gitops.Kustomization })
	if i < 0 {
		return ""
	}
	kustomization := sync.Objects[i]
	dir, _ := f.linkedDir(kustomization, file.Path)
	specPath := gitops.KustomizationPath(kustomization)
	if gitops.Kind(kustomization.Text("spec", "sourceRef", "kind")) == gitops.GitRepository {
		if dir == "" && specPath == "." {
			return specPath
		}
		return dir
	}
	if specPath == "." && dir == "." {
		return "" // The artifact may be built from any folder.
	}
	if dir != "" {
		return dir
	}
	// The artifact may be built from a folder that does not hold the instance.
	if found := f.foldersEndingIn(".", specPath); len(found) == 1 {
		return found[0]
	}
	return ""
}

// foldersEndingIn returns the folders below top, other than hidden ones, whose path ends in suffix.
func (f *finder) foldersEndingIn(top, suffix string) []string {
	var found []string
	for _, child := range slices.DeleteFunc(f.subfolders(top), isHidden) {
		if strings.HasSuffix(child, "/"+suffix) {
			found = append(found, child)
		}
		found = append(found, f.foldersEndingIn(child, suffix)...)
	}
	return found
}

// packedDir returns the folder that a path names in an artifact that is built from a folder above a file, or "".
func (f *finder) packedDir(file, specPath string) string {
	for top := path.Dir(file); top != "." && specPath != "."; top = path.Dir(top) {
		if dir := path.Join(top, specPath); f.view.IsDir(dir) {
			return dir
		}
	}
	return ""
}

// withSyncedFolders returns the cluster folders, corrected and completed by the folders that FluxInstances sync.
func (f *finder) withSyncedFolders(folders []candidate, declared []gitops.Entry) []candidate {
	if len(f.syncs) == 0 {
		return folders
	}
	folders = slices.DeleteFunc(folders, func(c candidate) bool { return isHidden(c.paths[0]) })
	synced := slices.Sorted(maps.Keys(f.syncs))
	var found []candidate
	var taken []string
	for _, c := range folders {
		top := c.paths[0]
		inside := slices.DeleteFunc(slices.Clone(synced), func(dir string) bool { return !origin.Within(dir, top) })
		switch {
		case len(inside) == 0 || c.isBootstrapped:
			found = append(found, c)
		case len(inside) == 1:
			found = append(found, candidate{name: c.name, paths: inside, isBootstrapped: true})
		default:
			for _, dir := range inside {
				name := c.name + strings.ReplaceAll(strings.TrimPrefix(dir, top), "/", "-")
				found = append(found, candidate{name: name, paths: []string{dir}, isBootstrapped: true})
			}
		}
		taken = append(taken, top)
	}
	for _, entry := range declared {
		taken = append(taken, entry.Paths...)
	}
	// A cluster that applies a FluxInstance follows that instance's sync by itself.
	others := slices.DeleteFunc(synced, func(dir string) bool {
		appliesInstance := func(top string) bool { return slices.Contains(f.reachableFiles(top), f.syncs[dir]) }
		return isWithinAny(dir, taken) || hasOtherBelow(dir, taken) || slices.ContainsFunc(taken, appliesInstance)
	})
	return append(found, nameSyncedFolders(others, found)...)
}

// nameSyncedFolders makes a cluster of each folder. A name must differ from those of the known clusters.
func nameSyncedFolders(dirs []string, known []candidate) []candidate {
	counts := map[string]int{}
	for _, c := range known {
		counts[c.name]++
	}
	for _, dir := range dirs {
		counts[path.Base(dir)]++
	}
	var found []candidate
	for _, dir := range dirs {
		name := path.Base(dir)
		if len(dirs)+len(known) == 1 {
			name = defaultCluster
		} else if counts[name] > 1 {
			name = strings.ReplaceAll(dir, "/", "-")
		}
		found = append(found, candidate{name: name, paths: []string{dir}, isBootstrapped: true})
	}
	return found
}

// withSyncFiles gives each entry the file of the FluxInstance that syncs its folder, if there is one.
func (f *finder) withSyncFiles(entries []gitops.Entry) []gitops.Entry {
	for i, entry := range entries {
		if file := f.syncs[path.Clean(entry.Paths[0])]; file != nil && len(entry.Paths) == 1 {
			entries[i].SyncFile = file.Path
		}
	}
	return entries
}
