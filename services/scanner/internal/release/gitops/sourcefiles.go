package gitops

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// SourceFiles caches which files went into each object.
type SourceFiles map[*yamltree.Node][]string

// For returns the paths of the files that supplied any part of an object.
func (s SourceFiles) For(o *Object) []string {
	if s[o.Node] != nil {
		return s[o.Node]
	}
	if o.Verbatim {
		s[o.Node] = []string{o.At().GetFile()}
	} else {
		s[o.Node] = o.Unit.View.SourceFiles(o.Node)
	}
	return s[o.Node]
}

// structuralKinds are the kinds that decide what is built.
var structuralKinds = []Kind{Kustomization, GitRepository, ArtifactGenerator}

// structuralObjects returns the unit's generators with their inputs, and its own Kustomization and source, which may be
// generated or be outside every build.
func (u *Unit) structuralObjects() []*Object {
	var objects []*Object
	for _, g := range u.generations {
		if g.expansion != nil {
			objects = append(objects, g.generator)
			objects = append(objects, g.inputs...)
		}
	}
	if u.Source != nil {
		return append(objects, u.Source.Application)
	}
	if u.Kustomization == nil {
		return objects
	}
	if source := u.home.Find(u.Kustomization.ReferencedID(u.Kustomization.Spec("sourceRef"))); source != nil {
		objects = append(objects, source)
	}
	return append(objects, u.Kustomization)
}

// StructureFiles returns the sorted paths of the files that decide which releases there are, and what feeds them.
func (f *Fleet) StructureFiles(sources SourceFiles) []string {
	var paths []string
	for _, u := range f.BuiltUnits() {
		parameterFiles, listedFolders := u.generatorFiles()
		for _, file := range slices.Concat(u.Built.ConfigFiles, parameterFiles) {
			paths = append(paths, file.Path)
		}
		paths = append(paths, u.Built.ConfigPaths...)
		paths = append(paths, lists.Map(listedFolders, git.FolderListing)...)
		if u.Source != nil {
			paths = append(paths, git.FolderListing(u.Folder()))
		}
		if u.unsetRule != nil && u.unsetRule.gateFile != "" {
			paths = append(paths, u.unsetRule.gateFile)
		}
		for _, o := range u.structuralObjects() {
			paths = append(paths, sources.For(o)...)
		}
		for _, input := range u.variables.inputs {
			paths = append(paths, sources.For(input)...)
		}
	}
	for _, cluster := range f.Clusters {
		// The version of Flux or Argo CD decides how every release of the cluster is rendered.
		if _, o := cluster.FluxVersion(); o != nil {
			paths = append(paths, sources.For(o)...)
		}
		if _, o := cluster.argoCDVersionInGit(); o != nil {
			paths = append(paths, sources.For(o)...)
		}
		for _, o := range cluster.Objects {
			if slices.Contains(structuralKinds, o.ID.Kind) {
				paths = append(paths, sources.For(o)...)
			}
		}
	}
	return lists.Set(paths)
}
