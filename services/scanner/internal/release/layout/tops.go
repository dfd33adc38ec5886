package layout

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// link is a Flux Kustomization, as it is written, that seems to build a folder of this repository.
type link struct {
	file string
	// dir is "" if it depends on a variable or an artifact.
	dir string
}

func (f finder) findLinks() []link {
	var links []link
	for name, entry := range f.view.All() {
		if !entry.IsYAML() || entry.Kind != git.Regular || !bytes.Contains(f.view.File(entry).Content, []byte("kustomize.toolkit.fluxcd.io/")) {
			continue
		}
		for _, document := range f.view.File(entry).Manifest().Documents {
			if flux.KindOf(document) != flux.Kustomization || document.Get("spec", "sourceRef") == nil {
				continue
			}
			source := document.Get("spec", "sourceRef")
			dir := flux.PathOf(document)
			isOurs := dir != "." || source.Text("name") == "flux-system"
			for _, declared := range f.Policy.Sources {
				if declared.Kind == source.Text("kind") && declared.Name == source.Text("name") {
					dir = path.Join(declared.Path, dir)
					isOurs = true
				}
			}
			if isOurs && f.view.IsDir(dir) {
				links = append(links, link{name, dir})
			} else if strings.Contains(dir, "${") || source.Text("kind") == string(flux.ExternalArtifact) {
				links = append(links, link{name, ""})
			}
		}
	}
	slices.SortFunc(links, func(a, b link) int { return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.dir, b.dir)) })
	return links
}

// tops is for a repository with no folder for each cluster. Whatever nothing else
// includes is one cluster, unless there are overlays that cannot both be applied.
func (f finder) tops(onlyFlux bool) []candidate {
	tops := f.uncovered(f.parts("."))
	// Where Flux Kustomizations lead the way, what lies apart from them is not deployed.
	var entries []string
	for _, top := range tops {
		if reached := f.reach(top); slices.ContainsFunc(f.links(), func(l link) bool { return slices.Contains(reached, f.Snapshot.Lookup(l.file)) }) {
			entries = append(entries, f.folderOf(top))
		}
	}
	if onlyFlux && len(entries) == 0 {
		return nil
	}
	groups := map[string][]string{}
	common := []string(nil)
	for _, top := range tops {
		i := slices.IndexFunc(entries, func(dir string) bool { return origin.Within(top, dir) })
		switch {
		case i >= 0:
			groups[entries[i]] = append(groups[entries[i]], top)
		case len(entries) > 0:
		case f.view.IsDir(top):
			groups[top] = []string{top}
		default:
			common = append(common, top)
		}
	}
	return f.split(groups, common)
}

func (f finder) folderOf(top string) string {
	if f.view.IsDir(top) {
		return top
	}
	return path.Dir(top)
}

func (f finder) split(groups map[string][]string, common []string) []candidate {
	dirs := slices.Sorted(maps.Keys(groups))
	apart := map[string][]string{}
	for i, collides := range f.colliding(lists.Map(dirs, func(dir string) []string { return groups[dir] })) {
		if collides {
			apart[path.Base(dirs[i])] = nil
		}
	}
	// Where each application has its own overlays, those of one name are one cluster's.
	for _, dir := range dirs {
		if namesakes, isApart := apart[path.Base(dir)]; isApart {
			apart[path.Base(dir)] = append(namesakes, dir)
		} else {
			common = append(common, f.wholeIfSelfBuilt(dir, groups[dir])...)
		}
	}
	if len(apart) == 0 && len(common) > 0 {
		return []candidate{{name: defaultCluster, paths: common}}
	}
	var found []candidate
	for _, name := range slices.Sorted(maps.Keys(apart)) {
		sets := lists.Map(apart[name], func(dir string) []string { return f.wholeIfSelfBuilt(dir, groups[dir]) })
		if !slices.Contains(f.colliding(sets), true) {
			found = append(found, candidate{name: name, paths: append(slices.Concat(sets...), common...)})
			continue
		}
		for i, dir := range apart[name] {
			found = append(found, candidate{name: strings.ReplaceAll(dir, "/", "-"), paths: slices.Concat(sets[i], common)})
		}
	}
	return found
}

// wholeIfSelfBuilt names the folder itself where one of its own Kustomizations builds it.
func (f finder) wholeIfSelfBuilt(dir string, paths []string) []string {
	if slices.ContainsFunc(f.links(), func(l link) bool { return l.dir == dir && origin.Within(l.file, dir) }) {
		return []string{dir}
	}
	return paths
}

// parts returns what Flux would list for a folder: outermost kustomizations, and the files outside them.
func (f finder) parts(dir string) []string {
	if f.hasKustomization(dir) {
		return []string{dir}
	}
	if f.has(dir, "Chart.yaml") {
		return nil
	}
	var parts []string
	for _, name := range f.view.Children(dir) {
		if entry := f.view.Entry(name); f.view.IsDir(name) {
			parts = append(parts, f.parts(name)...)
		} else if entry.IsYAML() || entry.Kind != git.Regular {
			parts = append(parts, name)
		}
	}
	return parts
}

// uncovered drops the parts that a kustomization, a Flux Kustomization or pawl.yaml already uses.
func (f finder) uncovered(parts []string) []string {
	covered := map[string]bool{}
	cover := func(dir string) {
		for _, file := range f.reach(dir) {
			covered[file.Path] = covered[file.Path] || !origin.Within(file.Path, dir)
		}
	}
	for _, part := range parts {
		if f.view.IsDir(part) {
			cover(part)
		}
	}
	var built []string
	for _, l := range f.links() {
		if l.dir != "" && !origin.Within(l.file, l.dir) && !f.leadsBack(l) {
			built = append(built, l.dir)
		}
	}
	for _, cluster := range f.Policy.Clusters {
		built = append(built, cluster.Assume...)
	}
	built = lists.Set(built)
	for _, dir := range built {
		cover(dir)
	}
	return slices.DeleteFunc(parts, func(part string) bool {
		isBase := slices.ContainsFunc(f.view.Kustomizations(part), func(name string) bool { return covered[name] })
		// Production may be an overlay on staging, which is deployed all the same.
		return covered[part] || isBase && (len(f.links()) > 0 || !environment.MatchString(part) || sharedName.MatchString(path.Base(part))) ||
			slices.ContainsFunc(built, func(dir string) bool { return origin.Within(part, dir) })
	})
}

var environment = regexp.MustCompile(`(^|/)((overlays|envs|environments|stages)/[^/]+|prod|production|staging|stage|dev|development|test|qa|uat)$`)

// leadsBack reports whether a link points at the first folder of a cycle. That folder
// stays a top, or the cycle would be passed over in silence.
func (f finder) leadsBack(closing link) bool {
	inside := func(dir string) []link {
		return slices.DeleteFunc(slices.Clone(f.links()), func(l link) bool { return l.dir == "" || !origin.Within(l.file, dir) || origin.Within(l.file, l.dir) })
	}
	ring := []link{closing}
	isClosed := false
	for i := 0; i < len(ring); i++ {
		for _, next := range inside(ring[i].dir) {
			isClosed = isClosed || next == closing
			if !slices.Contains(ring, next) {
				ring = append(ring, next)
			}
		}
	}
	return isClosed && !slices.ContainsFunc(ring, func(l link) bool { return l.dir < closing.dir && len(inside(l.dir)) > 0 })
}
