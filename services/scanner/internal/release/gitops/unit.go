package gitops

import (
	"cmp"
	"path"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Unit is one build: that of a Flux Kustomization, of an Application's folder, or of a cluster's entry.
type Unit struct {
	// Kustomization is nil for an entry that no Kustomization of its own builds.
	Kustomization *Object
	// Source is set if the unit is a folder that an Application applies. Kustomization is then nil.
	Source *Source
	// Parent is the unit that applies the Kustomization. It is nil for an entry.
	Parent *Unit
	// Cluster is where the unit's objects go.
	Cluster *Cluster
	// Artifact has the files that the unit is built from.
	Artifact
	// Built is nil if the unit could not be followed, as when its source is not read.
	Built *kustomize.Result
	// Live is set if the unit is not a build, but stands for one object that only the cluster has.
	Live *pawlv1.LiveObject

	// home is the cluster that holds the Kustomization and its inputs. With a kubeConfig it differs from Cluster.
	home  *Cluster
	paths []string
	// at is where problems with the unit as a whole are reported.
	at        *pawlv1.Location
	variables *variables
	objects   []*Object
	problems  []*pawlv1.Problem

	// generations has the unit's objects that have an expander. generatedCount is how many objects they have made.
	generations    []generation
	generatedCount int
	// entry is nil unless the unit is built from an entry.
	entry *Entry
	// entryFolder is the path of an entry that has just one. It is "" for any other unit.
	entryFolder string
	// syncKey identifies the spec of the sync's Kustomization that an entry started from, if any.
	syncKey expansionKey
	// unsetRule is nil unless the unit uses a variable that is certainly not set.
	unsetRule *unsetRule
	// buildFailure is the first such variable on which Flux fails the build, or nil.
	buildFailure *pawlv1.Problem
}

func (u *Unit) String() string {
	switch {
	case u.Owner() != nil:
		return u.Owner().ID.String()
	case u.isAppliedByHand():
		return u.paths[0]
	default:
		return "the cluster's own folder"
	}
}

// Folder returns the repository's path for the folder that the unit builds, or "" if it builds no folder.
func (u *Unit) Folder() string { return u.View.FolderInRepository(u.paths[0]) }

// Overlay says where a patch for the unit's objects would go.
func (u *Unit) Overlay() *pawlv1.Overlay {
	overlay := &pawlv1.Overlay{Folder: u.Folder()}
	if u.Owner() != nil {
		overlay.Owner = u.Owner().At()
	}
	return overlay
}

// KustomizationFile returns the kustomization file of the unit's folder, or nil if the folder has none.
func (u *Unit) KustomizationFile() *origin.File {
	dir, _, err := u.View.Resolve(u.paths[0])
	if err != nil || len(u.paths) > 1 {
		return nil
	}
	names := u.View.Kustomizations(dir)
	if len(names) != 1 {
		return nil
	}
	_, file, _ := u.View.Resolve(names[0]) // The build reports a link that leads nowhere.
	return file
}

// FirstLoss returns the first problem that may have kept releases out of the unit, or nil.
func (u *Unit) FirstLoss() *pawlv1.Problem {
	if i := slices.IndexFunc(u.problems, (*pawlv1.Problem).GetHidesPins); i >= 0 {
		return u.problems[i]
	}
	return nil
}

// Objects returns what the unit has built. Unlike Cluster.Objects, it includes the objects that another unit has too.
func (u *Unit) Objects() []*Object { return u.objects }

// BuildProblems returns the problems that may have kept objects out of the unit.
func (u *Unit) BuildProblems() []*pawlv1.Problem {
	if u.Built == nil {
		return u.problems
	}
	return u.Built.Problems
}

// Reads reports whether the unit's build reads a file.
func (u *Unit) Reads(file *origin.File) bool {
	return u.Built != nil && slices.Contains(u.Built.FilesRead, file)
}

// HasLiveVariables reports whether any of the unit's variables were read from the cluster.
func (u *Unit) HasLiveVariables() bool { return u.variables.areLive }

// WhyUnreadable says which input sets a variable, and why its value cannot be read. It returns "" for a variable
// that is readable or is not set.
func (u *Unit) WhyUnreadable(name string) string { return u.variables.whyUnreadable[name] }

// Root returns the entry's unit from which this unit descends.
func (u *Unit) Root() *Unit {
	for u.Parent != nil {
		u = u.Parent
	}
	return u
}

// isBuildOf reports whether the unit builds the Kustomization that has an ID in a cluster.
func (u *Unit) isBuildOf(id ID, home *Cluster) bool {
	return u.Kustomization != nil && u.Kustomization.ID == id && u.home == home
}

func (u *Unit) descendsFrom(ancestor *Unit) bool {
	if u.Parent == nil {
		return false
	}
	return u.Parent == ancestor || u.Parent.descendsFrom(ancestor)
}

func (u *Unit) depth() int {
	if u.Parent == nil {
		return 0
	}
	return 1 + u.Parent.depth()
}

// KustomizationPath returns a Kustomization's spec.path as Flux reads it: always from the source's root, and
// ignoring any ".." that would go above the root.
func KustomizationPath(kustomization *yamltree.Node) string {
	return cmp.Or(path.Clean("/" + kustomization.Text("spec", "path"))[1:], ".")
}
