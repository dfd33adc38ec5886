package kustomize

import (
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// folder is a kustomization or a component in a plan.
type folder struct {
	number int
	dir    string
	// file is the kustomization file. It is nil for a kustomization that Flux would generate.
	file *origin.File
	// at is where problems with the folder are reported.
	at *pawlv1.Location

	// spec names only virtual files. Its resources and components are filled in when it is rendered.
	spec       types.Kustomization
	resources  []resource
	components []*folder
	charts     []helmChart
	// tracedAnnotations and tracedImages replace the spec's commonAnnotations and images in the traced build.
	tracedAnnotations map[string]string
	tracedImages      []types.Image

	// filesRead are the files that this folder names directly.
	filesRead []*origin.File
	// unlisted are the folders that this folder names but that kustomize is not given, because their resources were
	// moved into this folder or because they cannot be used. Their files still count as read.
	unlisted []*folder
	// size counts the objects and folders that kustomize would process for this folder.
	size int
}

// resource is an entry of a kustomization's resources. Exactly one field is set.
type resource struct {
	folder *folder
	file   *virtualFile
}

// virtualFile is a file as kustomize gets it. Either objects or content is set.
type virtualFile struct {
	number int
	// source is the file in the repository, or nil for inline or generated content.
	source *origin.File
	// at is where problems with the file are reported.
	at *pawlv1.Location

	objects []*yamltree.Node
	// content is a string node, which carries both the real text and the traced text.
	content *yamltree.Node
	isPatch bool
	// plugin is set if content is the JSON of a plugin configuration that Pawl generated.
	plugin *pluginConfig
}

// virtualCopy returns a virtual file that has the content of a repository file.
func virtualCopy(source *origin.File, content *yamltree.Node) virtualFile {
	return virtualFile{source: source, at: problem.At(source.Path, 1), content: content}
}

// path returns the name by which a kustomization refers to the folder.
func (f *folder) path() string { return fmt.Sprint("..", folderPrefix, f.number) }

// path returns the name by which a kustomization refers to the file.
func (v *virtualFile) path() string { return fmt.Sprint("..", filePrefix, v.number) }

func (r resource) path() string {
	if r.folder != nil {
		return r.folder.path()
	}
	return r.file.path()
}

func (f *folder) isComponent() bool { return f.spec.Kind == types.ComponentKind }

// onlyListsObjects reports whether the folder has nothing but files of objects, so that it transforms nothing.
func (f *folder) onlyListsObjects() bool {
	hasEmptySpec := f.spec.CheckEmpty() != nil
	if !hasEmptySpec || len(f.components) > 0 || len(f.charts) > 0 {
		return false
	}
	return !slices.ContainsFunc(f.resources, func(r resource) bool { return r.folder != nil })
}

// listedObjects returns what kustomize would build from a folder that only lists objects.
func (f *folder) listedObjects() []Object {
	var objects []Object
	for _, r := range f.resources {
		for _, object := range r.file.objects {
			localConfig := object.Get("metadata", "annotations", "config.kubernetes.io/local-config")
			if localConfig == nil || localConfig.Value == "false" {
				objects = append(objects, Object{Node: object})
			}
		}
	}
	return objects
}

// allFiles returns the files that the folder reads, directly or through other folders.
func (f *folder) allFiles() []*origin.File {
	return f.appendFiles(nil, map[*folder]bool{})
}

func (f *folder) appendFiles(files []*origin.File, visited map[*folder]bool) []*origin.File {
	if f == nil || visited[f] {
		return files
	}
	visited[f] = true
	files = append(files, f.filesRead...)
	for _, r := range f.resources {
		files = r.folder.appendFiles(files, visited)
	}
	for _, other := range slices.Concat(f.components, f.unlisted) {
		files = other.appendFiles(files, visited)
	}
	return files
}
