package layout

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// findClusterFolders finds the folders that flux bootstrap has written to, and the folders under "clusters".
func (f *finder) findClusterFolders() []candidate {
	found := f.searchFolder(".", false)
	nameCounts := map[string]int{}
	for _, c := range found {
		nameCounts[c.name]++
	}
	for i, c := range found {
		if nameCounts[c.name] > 1 {
			found[i].name = strings.ReplaceAll(strings.Replace(c.paths[0], "clusters/", "", 1), "/", "-")
		}
	}
	return found
}

// searchFolder returns the clusters in and below a folder. isInKustomization is true below a folder that has a
// kustomization. A folder named "clusters" there belongs to an application, such as a database.
func (f *finder) searchFolder(dir string, isInKustomization bool) []candidate {
	isRoot := dir == "."
	isRootOfClusters := isRoot && f.view.IsDir("clusters")
	if f.isBootstrapped(dir) && !isRootOfClusters {
		name := path.Base(dir)
		if isRoot {
			name = defaultCluster
		}
		return []candidate{{name: name, paths: []string{dir}, isBootstrapped: true}}
	}
	if path.Base(dir) == "clusters" && !isInKustomization {
		if dir == "clusters" || !f.isBuiltFromOutside(dir) {
			return f.clustersBelow(dir, dir)
		}
	}
	if !isRoot && f.hasKustomization(dir) {
		isInKustomization = true
	}
	var found []candidate
	for _, child := range f.subfolders(dir) {
		found = append(found, f.searchFolder(child, isInKustomization)...)
	}
	return found
}

func (f *finder) isBootstrapped(dir string) bool { return f.hasFile(dir, "flux-system/gotk-sync.yaml") }

func (f *finder) subfolders(dir string) []string {
	return slices.DeleteFunc(f.view.Children(dir), func(name string) bool { return !f.view.IsDir(name) })
}

// isBuiltFromOutside reports whether a Flux Kustomization outside a folder builds one of the folder's ancestors.
func (f *finder) isBuiltFromOutside(dir string) bool {
	return slices.ContainsFunc(f.links(), func(l link) bool {
		return l.dir != "." && l.dir != dir && origin.Within(dir, l.dir) && !origin.Within(l.file, dir)
	})
}

// clustersBelow returns the clusters in dir, named by their path from top. dir is top or lies below it.
func (f *finder) clustersBelow(top, dir string) []candidate {
	// Most files are first parsed here, so the subfolders are searched concurrently.
	found := lists.MapParallel(f.subfolders(dir), func(child string) []candidate {
		isBootstrapped := f.isBootstrapped(child)
		if !isBootstrapped && f.holdsClusters(child) {
			return f.clustersBelow(top, child)
		}
		if !isBootstrapped && !f.unchanged[child] && !slices.ContainsFunc(f.reachableFiles(child), mayDeploy) {
			return nil
		}
		name := strings.ReplaceAll(strings.TrimPrefix(child, top+"/"), "/", "-")
		return []candidate{{name: name, paths: []string{child}, isBootstrapped: isBootstrapped}}
	})
	return slices.Concat(found...)
}

// mayDeploy reports whether a file may hold a release or a workload. It also searches the raw text, so that a cluster
// whose files are broken is still a cluster.
func mayDeploy(file *origin.File) bool {
	isWorkload := func(n *yamltree.Node) bool { return slices.Contains(workloadKinds, gitops.KindOf(n)) }
	return file.Manifest().Problem != nil ||
		bytes.Contains(file.Content, []byte("HelmRelease")) ||
		bytes.Contains(file.Content, []byte("fluxcd.")) ||
		slices.ContainsFunc(file.Manifest().Documents, isWorkload)
}

// holdsClusters reports whether a folder's subfolders are clusters, as clusters/prod/01 and clusters/prod/02 are,
// rather than parts of one cluster, as clusters/prod/apps and clusters/prod/infra are.
func (f *finder) holdsClusters(dir string) bool {
	if f.hasBootstrapBelow(dir) {
		return true
	}
	children := f.subfolders(dir)
	isYAML := func(name string) bool { return f.view.Entry(name).IsYAML() }
	hasManifests := slices.ContainsFunc(f.view.Children(dir), isYAML)
	if hasManifests || len(children) == 0 || slices.Contains(children, path.Join(dir, "flux-system")) {
		return false
	}
	if !slices.ContainsFunc(children, func(child string) bool { return !f.looksLikeCluster(child) }) {
		return true
	}
	sets := lists.Map(children, func(child string) []string { return []string{child} })
	return slices.Contains(f.collisions(sets), true)
}

var (
	numberedName = regexp.MustCompile(`^\d+$|^[a-z]+-?\d+$|^[a-z]{2}-[a-z]+-?\d+$`)
	regionName   = regexp.MustCompile(`^[a-z]{2}($|-)|east|west|north|south|central|europe|asia|blue|green`)
	// partName matches the names of folders that are usually a part of a cluster.
	partName = regexp.MustCompile(`app|infra|base|common|core|config|crd|system|platform|monitor|namespace|source|` +
		`repo|tenant|release|addon|service|k8s|s3|auth`)
)

func (f *finder) looksLikeCluster(dir string) bool {
	name := path.Base(dir)
	hasLinks := slices.ContainsFunc(f.links(), func(l link) bool { return path.Dir(l.file) == dir })
	switch {
	case f.view.IsDir(path.Join(dir, "flux-system")):
		return true
	case partName.MatchString(name):
		return false
	case numberedName.MatchString(name):
		return true
	default:
		return hasLinks && regionName.MatchString(name)
	}
}

func (f *finder) hasBootstrapBelow(dir string) bool {
	return slices.ContainsFunc(f.subfolders(dir), func(child string) bool {
		return f.isBootstrapped(child) || f.hasBootstrapBelow(child)
	})
}
