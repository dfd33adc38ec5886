package layout

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// link is a Flux Kustomization, as it is written, that seems to build a folder of this repository.
type link struct {
	// file is where the Kustomization is written.
	file string
	// dir is the folder that it builds. It is "" if that depends on a variable or on an ExternalArtifact.
	dir string
}

func (f *finder) findLinks() []link {
	var links []link
	for name, entry := range f.view.All() {
		if !entry.IsYAML() || entry.Kind != git.Regular {
			continue
		}
		view := f.view
		if view.IsLarge() {
			view = view.Detached()
		}
		file := view.File(entry)
		if !bytes.Contains(file.Content, []byte(gitops.KustomizationAPI)) {
			continue
		}
		for _, document := range file.Manifest().Documents {
			if dir, isLink := f.linkedDir(document, name); isLink {
				links = append(links, link{file: name, dir: dir})
			}
		}
	}
	slices.SortFunc(links, func(a, b link) int {
		return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.dir, b.dir))
	})
	return links
}

// linkedDir reports whether a document of a file is a link, and returns the link's dir.
func (f *finder) linkedDir(document *yamltree.Node, file string) (dir string, isLink bool) {
	sourceRef := document.Get("spec", "sourceRef")
	if gitops.KindOf(document) != gitops.Kustomization || sourceRef == nil {
		return "", false
	}
	dir = gitops.KustomizationPath(document)
	// Every repository has a root, so that path says nothing about which repository is meant.
	mayBeThisRepository := dir != "." || sourceRef.Text("name") == "flux-system"
	for _, declared := range f.policy.Sources {
		hasName := declared.Kind == sourceRef.Text("kind") && declared.Name == sourceRef.Text("name")
		if hasName && declared.Repository == "" {
			dir = path.Join(declared.Path, dir)
			mayBeThisRepository = true
		}
	}
	if mayBeThisRepository && f.view.IsDir(dir) {
		return dir, true
	}
	if packed := f.packedDir(file, dir); packed != "" && sourceRef.Text("kind") == string(gitops.OCIRepository) {
		return packed, true
	}
	return "", strings.Contains(dir, "${") || sourceRef.Text("kind") == string(gitops.ExternalArtifact)
}

// linksOutOf returns the links that are written inside dir, and that do not build a folder which contains them.
func (f *finder) linksOutOf(dir string) []link {
	var found []link
	for _, l := range f.links() {
		if l.dir != "" && origin.Within(l.file, dir) && !origin.Within(l.file, l.dir) {
			found = append(found, l)
		}
	}
	return found
}

// closesCycle reports whether a link points at the alphabetically first folder of a cycle. That folder must stay a
// root, or nothing would build the cycle and it would go unreported.
func (f *finder) closesCycle(closing link) bool {
	reached := []link{closing}
	isCycle := false
	for i := 0; i < len(reached); i++ {
		for _, next := range f.linksOutOf(reached[i].dir) {
			isCycle = isCycle || next == closing
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	comesEarlier := func(l link) bool { return l.dir < closing.dir && len(f.linksOutOf(l.dir)) > 0 }
	return isCycle && !slices.ContainsFunc(reached, comesEarlier)
}
