package layout

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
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
	if !isRoot && len(git.EntriesBelow(f.landmarks(), dir)) == 0 {
		return nil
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

const bootstrapFile = "flux-system/gotk-sync.yaml"

// isLandmark finds the files that may make searchFolder find a cluster, other than those in the top "clusters".
var isLandmark = &origin.FileTest{Matches: func(entry git.Entry) bool {
	return strings.HasSuffix(entry.Path, bootstrapFile) || strings.Contains(entry.Path, "/clusters/")
}}

func (f *finder) isBootstrapped(dir string) bool { return f.hasFile(dir, bootstrapFile) }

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
	children := f.subfolders(dir)
	isLarge := len(children) > ManyClusters || f.view.IsLarge()
	found := lists.MapParallel(children, func(child string) []candidate {
		isBootstrapped := f.isBootstrapped(child)
		if !isBootstrapped && f.holdsClusters(child) {
			return f.clustersBelow(top, child)
		}
		if !isBootstrapped && !f.unchanged[child] && !f.folderMayDeploy(child, isLarge) {
			return nil
		}
		name := strings.ReplaceAll(strings.TrimPrefix(child, top+"/"), "/", "-")
		return []candidate{{name: name, paths: []string{child}, isBootstrapped: isBootstrapped}}
	})
	return slices.Concat(found...)
}

// ManyClusters is the number of clusters above which their parsed files are not all kept in memory.
const ManyClusters = 200

// folderMayDeploy reports whether a folder leads to a file that may deploy something. In a large fleet it keeps no
// file of a cluster, as the cluster's build will read those again.
func (f *finder) folderMayDeploy(dir string, isLarge bool) bool {
	if isLarge {
		request := kustomize.Request{View: f.view.Detached(), Paths: []string{dir}}
		if slices.ContainsFunc(new(kustomize.Builder).ListFiles(request), mayDeploy) {
			return true
		}
	}
	return slices.ContainsFunc(f.reachableFiles(dir), mayDeploy)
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
	for name := range f.view.EachChild(dir) {
		if f.view.Entry(name).IsYAML() {
			return false
		}
	}
	children := f.subfolders(dir)
	if len(children) == 0 || slices.Contains(children, path.Join(dir, "flux-system")) {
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
	switch {
	case f.view.IsDir(path.Join(dir, "flux-system")):
		return true
	case partName.MatchString(name):
		return false
	case numberedName.MatchString(name):
		return true
	default:
		isInDir := func(l link) bool { return path.Dir(l.file) == dir }
		return regionName.MatchString(name) && slices.ContainsFunc(f.links(), isInDir)
	}
}

func (f *finder) hasBootstrapBelow(dir string) bool {
	isBootstrapFile := func(entry git.Entry) bool { return strings.HasSuffix(entry.Path, bootstrapFile) }
	if !slices.ContainsFunc(git.EntriesBelow(f.landmarks(), dir), isBootstrapFile) {
		return false
	}
	return slices.ContainsFunc(f.subfolders(dir), func(child string) bool {
		return f.isBootstrapped(child) || f.hasBootstrapBelow(child)
	})
}
