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
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// clusterFolders finds what flux bootstrap has made, and the folders under "clusters".
func (f finder) clusterFolders() []candidate {
	found := f.search(".", true)
	named := map[string]int{}
	for _, c := range found {
		named[c.name]++
	}
	for i, c := range found {
		if named[c.name] > 1 {
			found[i].name = strings.ReplaceAll(strings.Replace(c.paths[0], "clusters/", "", 1), "/", "-")
		}
	}
	return found
}

// search does not take "clusters" for what it says inside an application's own folders.
func (f finder) search(dir string, isOutsideBuilds bool) []candidate {
	if f.has(dir, "flux-system/gotk-sync.yaml") && (dir != "." || !f.view.IsDir("clusters")) {
		name := path.Base(dir)
		if dir == "." {
			name = defaultCluster
		}
		return []candidate{{name: name, paths: []string{dir}, isBootstrapped: true}}
	}
	if path.Base(dir) == "clusters" && isOutsideBuilds && (dir == "clusters" || !f.isBuiltFromOutside(dir)) {
		return f.under(dir, dir)
	}
	var found []candidate
	for _, child := range f.folders(dir) {
		found = append(found, f.search(child, isOutsideBuilds && (dir == "." || !f.hasKustomization(dir)))...)
	}
	return found
}

func (f finder) folders(dir string) []string {
	return slices.DeleteFunc(f.view.Children(dir), func(name string) bool { return !f.view.IsDir(name) })
}

func (f finder) isBuiltFromOutside(dir string) bool {
	return slices.ContainsFunc(f.links(), func(l link) bool {
		return l.dir != "." && l.dir != dir && origin.Within(dir, l.dir) && !origin.Within(l.file, dir)
	})
}

// under returns the clusters in a folder, which is top or lies below it.
func (f finder) under(top, dir string) []candidate {
	// This is where most files are first parsed.
	return slices.Concat(lists.MapAtOnce(f.folders(dir), func(child string) []candidate {
		name := strings.ReplaceAll(strings.TrimPrefix(child, top+"/"), "/", "-")
		switch isBootstrapped := f.has(child, "flux-system/gotk-sync.yaml"); {
		case !isBootstrapped && f.holdsClusters(child):
			return f.under(top, child)
		case isBootstrapped || slices.ContainsFunc(f.reach(child), mayDeploy):
			return []candidate{{name: name, paths: []string{child}, isBootstrapped: isBootstrapped}}
		}
		return nil
	})...)
}

// mayDeploy goes by the text, so that a cluster whose files are broken is still a cluster.
func mayDeploy(file *origin.File) bool {
	return file.Manifest().Fault != nil || bytes.Contains(file.Content, []byte("HelmRelease")) || bytes.Contains(file.Content, []byte("fluxcd.")) ||
		slices.ContainsFunc(file.Manifest().Documents, func(n *yamltree.Node) bool { return slices.Contains(workloads, flux.KindOf(n)) })
}

var (
	numberedName = regexp.MustCompile(`^\d+$|^[a-z]+-?\d+$|^[a-z]{2}-[a-z]+-?\d+$`)
	partName     = regexp.MustCompile(`app|infra|base|common|core|config|crd|system|platform|monitor|namespace|source|repo|tenant|release|addon|service|k8s|s3|auth`)
)

// holdsClusters tells clusters/prod/01 and clusters/prod/02 from clusters/prod/apps and clusters/prod/infra.
func (f finder) holdsClusters(dir string) bool {
	children := f.folders(dir)
	if f.hasBootstrapBelow(dir) {
		return true
	}
	hasManifests := slices.ContainsFunc(f.view.Children(dir), func(name string) bool { return f.view.Entry(name).IsYAML() })
	if hasManifests || len(children) == 0 || slices.Contains(children, path.Join(dir, "flux-system")) {
		return false
	}
	looksLikeOne := func(child string) bool {
		name := path.Base(child)
		hasLinks := slices.ContainsFunc(f.links(), func(l link) bool { return path.Dir(l.file) == child })
		return f.view.IsDir(path.Join(child, "flux-system")) ||
			!partName.MatchString(name) && (numberedName.MatchString(name) || hasLinks && regionName.MatchString(name))
	}
	return !slices.ContainsFunc(children, func(child string) bool { return !looksLikeOne(child) }) ||
		slices.Contains(f.colliding(lists.Map(children, func(child string) []string { return []string{child} })), true)
}

var regionName = regexp.MustCompile(`^[a-z]{2}($|-)|east|west|north|south|central|europe|asia|blue|green`)

func (f finder) hasBootstrapBelow(dir string) bool {
	return slices.ContainsFunc(f.folders(dir), func(child string) bool {
		return f.has(child, "flux-system/gotk-sync.yaml") || f.hasBootstrapBelow(child)
	})
}
