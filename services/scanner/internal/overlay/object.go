package overlay

import (
	"cmp"
	"path"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Definition returns the document that defines an object, and its index in the file o.At(). The document is nil for an
// object that a generator makes.
func Definition(o *gitops.Object) (document *yaml.Node, index int) {
	site := o.Unit.View.WrittenAt(o.Field("kind"))
	if site == nil || site.DocumentKind() != o.Text("kind") {
		return nil, 0
	}
	documents := parseDocuments(site.File().Content)
	index = documentOf(site)
	if index >= len(documents) {
		return nil, 0
	}
	return documents[index], index
}

// TargetOf names an object as its definition does, because prefixes and variables are applied after the patches.
func TargetOf(o *gitops.Object) Target {
	definition, _ := Definition(o)
	target := Target{
		APIVersion: o.Text("apiVersion"),
		Kind:       o.Text("kind"),
		Name:       cmp.Or(yamldoc.Text(definition, "metadata", "name"), o.ID.Name),
	}
	for _, other := range o.Unit.Objects() {
		if other.ID.Kind == o.ID.Kind && other.ID.Name == o.ID.Name && other.ID != o.ID {
			target.Namespace = o.ID.Namespace
		}
	}
	return target
}

// PlacesAbove returns every place that can patch an object: the kustomization files between the object's definition and
// its unit's folder, starting with the nearest, and then the Places of the unit.
func PlacesAbove(o *gitops.Object) []Place {
	if o.Unit.Built == nil {
		return nil
	}
	search := inclusionSearch{files: map[string]*origin.File{}, results: map[string]bool{o.At().GetFile(): true}}
	for _, file := range o.Unit.Built.ConfigFiles {
		if slices.Contains(git.KustomizationNames, path.Base(file.Path)) {
			search.files[path.Dir(file.Path)] = file
		}
	}
	for _, file := range o.Unit.Built.ConfigFiles {
		search.includes(path.Dir(file.Path))
	}
	own := Places(o.Unit)
	inner := slices.DeleteFunc(search.found, func(p Place) bool {
		return len(own) > 0 && own[0].At.GetFile() == p.At.GetFile()
	})
	return append(inner, own...)
}

// PlacesFor is PlacesAbove, but starts with the Places of the object's unit. The others matter if one build has the
// overlays of several clusters.
func PlacesFor(o *gitops.Object) []Place {
	all := PlacesAbove(o)
	inner := all[:len(all)-len(Places(o.Unit))]
	slices.Reverse(inner)
	return slices.Concat(all[len(inner):], inner)
}

// inclusionSearch finds the kustomization files whose resources lead to one file.
type inclusionSearch struct {
	// files has the kustomization files of a build, by folder.
	files map[string]*origin.File
	// results says for each path that has been visited whether it leads to the file.
	results map[string]bool
	// found lists each place after the places that it includes.
	found []Place
}

func (s *inclusionSearch) includes(name string) bool {
	result, isVisited := s.results[name]
	file := s.files[name]
	if isVisited || file == nil {
		return result
	}
	s.results[name] = false // This ends a cycle.
	place := Place{At: problem.At(file.Path, 1), allowsFiles: true}
	kustomization := place.Read(func(string) ([]byte, bool) { return file.Content, true })
	// A generated object is defined by its kustomization file.
	result = s.results[file.Path]
	for _, key := range []string{"resources", "bases", "components"} {
		for _, resource := range items(kustomization, key) {
			if s.includes(place.InRepository(yamldoc.Text(resource))) {
				result = true
			}
		}
	}
	s.results[name] = result
	if result {
		s.found = append(s.found, place)
	}
	return result
}
