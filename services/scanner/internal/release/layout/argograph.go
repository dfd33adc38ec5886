package layout

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// rootGraph says which roots apply which others, as a build of them all has shown.
type rootGraph struct {
	fleet *gitops.Fleet
	roots []*root
	// units has the units that descend from each root. The key nil stands for Flux and for pawl.yaml's entries.
	units map[*root][]*gitops.Unit
	// applies has the roots that each root's own units apply. It has the key nil too.
	applies map[*root][]*root
	reach   map[*root]map[*root]bool
}

func newRootGraph(fleet *gitops.Fleet, roots []*root) *rootGraph {
	g := &rootGraph{
		fleet:   fleet,
		roots:   roots,
		units:   map[*root][]*gitops.Unit{},
		applies: map[*root][]*root{},
		reach:   map[*root]map[*root]bool{},
	}
	byEntry := map[*gitops.Root]*root{}
	byKey := map[*origin.File][]*root{}
	for _, r := range roots {
		byEntry[&r.Root] = r
		byKey[r.key] = append(byKey[r.key], r)
	}
	for _, u := range fleet.Units {
		if u.Built == nil {
			continue
		}
		owner := byEntry[u.Root().Entry().Root]
		g.units[owner] = append(g.units[owner], u)
		if owner != nil && u.Parent == nil {
			continue
		}
		for _, file := range u.Built.FilesRead {
			for _, applied := range byKey[file] {
				// A chart that applies itself does not apply itself with the other environments' values.
				if owner == nil || owner.key != applied.key {
					g.applies[owner] = append(g.applies[owner], applied)
				}
			}
		}
	}
	return g
}

// reachedFrom returns a root and those that it leads to.
func (g *rootGraph) reachedFrom(start *root) map[*root]bool {
	if g.reach[start] != nil {
		return g.reach[start]
	}
	reached := map[*root]bool{start: true}
	for pending := []*root{start}; len(pending) > 0; pending = pending[1:] {
		for _, next := range g.applies[pending[0]] {
			if !reached[next] {
				reached[next] = true
				pending = append(pending, next)
			}
		}
	}
	g.reach[start] = reached
	return reached
}

// unitsFrom returns the units that a root leads to. An Application that was built as a root of its own has its units
// under that root.
func (g *rootGraph) unitsFrom(start *root) []*gitops.Unit {
	if len(g.applies[start]) == 0 {
		return g.units[start]
	}
	units := slices.Clone(g.units[start])
	reached := g.reachedFrom(start)
	for _, r := range g.roots {
		if r != start && reached[r] {
			units = append(units, slices.DeleteFunc(slices.Clone(g.units[r]), isEntry)...)
		}
	}
	return units
}

func isEntry(u *gitops.Unit) bool { return u.Parent == nil }

// unapplied returns the roots that no other root leads to. Of roots that lead to each other, it keeps the one that is
// nearest to the top of the repository.
func (g *rootGraph) unapplied() []*root {
	isAbove := func(a, b *root) bool {
		byDepth := cmp.Compare(strings.Count(a.path, "/"), strings.Count(b.path, "/"))
		return cmp.Or(byDepth, cmp.Compare(a.path, b.path)) < 0
	}
	isApplied := map[*root]bool{}
	for applier := range g.applies {
		for r := range g.reachedFrom(applier) {
			if r != applier && (applier == nil || !g.reachedFrom(r)[applier] || isAbove(applier, r)) {
				isApplied[r] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(g.roots), func(r *root) bool { return isApplied[r] })
}

func hasArgoObjects(u *gitops.Unit) bool {
	return slices.ContainsFunc(u.Objects(), func(o *gitops.Object) bool { return o.ID.Kind.IsForArgoCD() })
}

// isAppOfApps reports whether a root's Applications apply more Applications.
func (g *rootGraph) isAppOfApps(r *root) bool {
	return slices.ContainsFunc(g.unitsFrom(r), func(u *gitops.Unit) bool { return !isEntry(u) && hasArgoObjects(u) })
}

// limitSelfApplied reduces each root that applies itself to the objects that do so. The rest then comes as Argo CD
// builds it, which may be with other values or patches.
func (g *rootGraph) limitSelfApplied(roots []*root) {
	for _, r := range roots {
		for _, u := range g.units[r] {
			if isEntry(u) || !u.Reads(r.key) || u.Cluster != u.Root().Cluster {
				continue
			}
			for !isEntry(u.Parent) {
				u = u.Parent
			}
			leading := u.Owner()
			for leading.Generator != nil {
				leading = leading.Generator
			}
			r.Only = append(r.Only, leading.ID)
		}
	}
}

// libraryFolder matches the start of a path that is in a folder from which overlays take what they want.
var libraryFolder = regexp.MustCompile(`^(.*/)?(bases?|components|catalog)/`)

// withoutDisabled drops the roots that lie among applied Applications and are passed over, as a file is that its
// kustomization does not list. An app of apps is kept wherever it lies.
func (a *argoFinder) withoutDisabled(roots []*root, g *rootGraph) []*root {
	// choosers has, for each folder, the roots that choose among the Applications in it.
	choosers := map[string][]*root{}
	for _, r := range append([]*root{nil}, roots...) {
		for _, u := range g.unitsFrom(r) {
			for _, dir := range a.foldersChosenFrom(u, r == nil) {
				choosers[dir] = append(choosers[dir], r)
			}
		}
	}
	return slices.DeleteFunc(roots, func(r *root) bool {
		for dir := r.key.Path; dir != "."; {
			dir = path.Dir(dir)
			isOther := func(chooser *root) bool { return chooser == nil || chooser.key != r.key }
			if slices.ContainsFunc(choosers[dir], isOther) {
				return !g.isAppOfApps(r) && r.hasApplications()
			}
		}
		return false
	})
}

// foldersChosenFrom returns the folders in which a unit decides which Applications are applied.
func (a *argoFinder) foldersChosenFrom(u *gitops.Unit, isFlux bool) []string {
	own := u.Folder()
	if isFlux && own != "." && !hasArgoObjects(u) {
		return []string{own}
	}
	if !hasArgoObjects(u) {
		return nil
	}
	dirs := []string{own}
	for _, file := range u.Built.FilesRead {
		if !a.isArgoFile(file) {
			continue
		}
		if top, _, isBelow := strings.Cut(file.Path, "/"); isFlux && isBelow {
			dirs = append(dirs, top)
		}
		if library := libraryFolder.FindString(file.Path); library != "" && !origin.Within(file.Path, own) {
			dirs = append(dirs, path.Clean(library))
		}
	}
	return slices.Compact(dirs)
}
