package flux

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Unit is one build: a Flux Kustomization's, or that of a cluster's entry.
type Unit struct {
	// Owner is the Kustomization. It is nil for an entry that has none of its own.
	Owner  *Object
	Parent *Unit
	// Cluster is where its objects go.
	Cluster *Cluster
	Offer
	// Built is nil if its source is not read.
	Built *kustomize.Result
	// Live is set if it is no build, but one object that only the cluster has.
	Live *pawlv1.LiveObject

	// home is the cluster that holds the Kustomization and its inputs.
	home      *Cluster
	paths     []string
	at        *pawlv1.Location
	variables *variables
	objects   []*Object
	problems  []*pawlv1.Problem
}

func (u *Unit) String() string {
	if u.Owner == nil {
		return "the cluster's own folder"
	}
	return u.Owner.ID.String()
}

// Overlay says where a patch for its objects would go.
func (u *Unit) Overlay() *pawlv1.Overlay {
	overlay := &pawlv1.Overlay{Folder: u.View.FolderInRepository(u.paths[0])}
	if u.Owner != nil {
		overlay.Owner = u.Owner.At()
	}
	return overlay
}

// Loss returns a problem that may have kept releases out of it, or nil.
func (u *Unit) Loss() *pawlv1.Problem {
	if i := slices.IndexFunc(u.problems, (*pawlv1.Problem).GetHidesPins); i >= 0 {
		return u.problems[i]
	}
	return nil
}

// Inputs returns the objects that its variables come from.
func (u *Unit) Inputs() []*Object { return u.variables.inputs }

// HasLiveVariables reports whether some were read from the cluster.
func (u *Unit) HasLiveVariables() bool { return u.variables.areLive }

// Hidden says where a variable's value is, if that is known but not readable.
func (u *Unit) Hidden(name string) string { return u.variables.hidden[name] }

// Entry returns the unit that it all started from.
func (u *Unit) Entry() *Unit {
	for u.Parent != nil {
		u = u.Parent
	}
	return u
}

func (u *Unit) descendsFrom(ancestor *Unit) bool {
	return u.Parent != nil && (u.Parent == ancestor || u.Parent.descendsFrom(ancestor))
}

func (u *Unit) depth() int {
	if u.Parent == nil {
		return 0
	}
	return 1 + u.Parent.depth()
}

// PathOf reads a Kustomization's path. Flux starts at the source's root however it is
// spelled, and takes a step above the root for no step.
func PathOf(owner *yamltree.Node) string {
	return cmp.Or(path.Clean("/" + owner.Text("spec", "path"))[1:], ".")
}

// leavesSource reports a path that goes above the root, unless Flux's reading of it finds a folder.
func (u *Unit) leavesSource() bool {
	written := path.Clean(strings.TrimLeft(u.Owner.Spec().Text("path"), "/"))
	return origin.Within(written, "..") && (u.paths[0] == "." || !u.View.IsDir(u.paths[0]))
}

func (b *build) offerTo(u *Unit) Offer {
	if u.Owner == nil {
		return Offer{View: b.view(".", "")}
	}
	return b.offer(u.home, u.Owner.Refers(u.Owner.Spec("sourceRef")), u.paths[0])
}

// make builds a unit. It reads the clusters but does not change them, so a wave's units are made side by side.
func (b *build) make(u *Unit) {
	u.Offer, u.variables, u.objects = b.offerTo(u), b.variablesOf(u, u.home), nil
	if fault := b.obstacle(u); fault != nil {
		u.problems = []*pawlv1.Problem{fault}
		return
	}
	request := kustomize.Request{View: u.View, Paths: u.paths, At: u.at}
	if u.Owner != nil {
		request.Spec = u.Owner.Spec()
	}
	u.Built = b.cache.builder.Build(request)
	u.problems = slices.Concat(u.Built.Problems, u.variables.problems)
	for _, built := range u.Built.Objects {
		o := &Object{Node: built.Node, Unit: u, Doubt: built.Doubt, Verbatim: u.Built.Verbatim}
		if built.HoldsSecrets {
			o.Node = o.MapLeaves(func(leaf yamltree.Node) yamltree.Node {
				if origin.FromSecret.On(&leaf) {
					return *b.Masker.Mask(&leaf)
				}
				return leaf
			})
		}
		b.substitute(o, u.variables)
		if u.Owner != nil {
			o.Node, o.Doubt = withAnnotations(o.Node, u.Owner.Spec("commonMetadata", "annotations")), cmp.Or(o.Doubt, u.Owner.Doubt)
		}
		o.ID, u.objects = IDOf(o.Node), append(u.objects, o)
	}
}

// obstacle is why a Kustomization cannot be followed.
func (b *build) obstacle(u *Unit) *pawlv1.Problem {
	if u.Owner == nil {
		return nil
	}
	source := u.Owner.Spec("sourceRef")
	switch {
	case IsUnknown(u.Owner.Spec("path")) || IsUnknown(source):
		return problem.Warning(u.at, fmt.Sprintf("%s is not followed: its path or source comes from a Secret or an unknown variable", u))
	case source == nil:
		return problem.Loss(u.at, u.String()+" has no sourceRef")
	case u.View == nil:
		return problem.Warning(u.Owner.At(source), fmt.Sprintf("%s is not followed: %s %s", u, u.Owner.Refers(source), u.Why))
	case u.leavesSource():
		return problem.Loss(u.at, fmt.Sprintf("path %s %v", u.Owner.Spec().Text("path"), origin.ErrOutside))
	case u.depth() > maxDepth:
		return problem.Loss(u.at, fmt.Sprintf("%s is nested deeper than the limit of %d", u, maxDepth))
	}
	for ancestor := u.Parent; ancestor != nil; ancestor = ancestor.Parent {
		if ancestor.Owner != nil && ancestor.View == u.View && ancestor.paths[0] == u.paths[0] && ancestor.Cluster == u.Cluster {
			return problem.Error(u.at, fmt.Sprintf("a cycle: %s builds %s again, as %s above it does", u, u.paths[0], ancestor))
		}
	}
	return nil
}

// IsUnknown reports whether any of a node comes from a Secret or from a variable that git does not set.
func IsUnknown(n *yamltree.Node) bool {
	return n.Any(func(leaf *yamltree.Node) bool {
		return origin.Unknown.On(leaf) || origin.FromSecret.On(leaf) || strings.Contains(leaf.Value, UnknownPrefix)
	})
}

func withAnnotations(object, annotations *yamltree.Node) *yamltree.Node {
	if annotations == nil {
		return object
	}
	with := func(n *yamltree.Node, fields map[string]*yamltree.Node) *yamltree.Node {
		copied := yamltree.NewMap()
		if n != nil {
			maps.Copy(copied.Fields, n.Fields)
		}
		maps.Copy(copied.Fields, fields)
		return copied
	}
	metadata := with(object.Get("metadata"), map[string]*yamltree.Node{"annotations": with(object.Get("metadata", "annotations"), annotations.Fields)})
	return with(object, map[string]*yamltree.Node{"metadata": metadata})
}

// makeEntry builds a cluster's entry. If a Kustomization in it builds that same folder, as
// flux bootstrap's does, the cluster gets it with that one's patches and variables.
func (b *build) makeEntry(u *Unit) {
	b.make(u)
	for range 2 { // its own patches and variables may change it
		i := slices.IndexFunc(u.objects, func(o *Object) bool {
			return o.ID.Kind == Kustomization && o.Spec("kubeConfig") == nil && b.buildsOwnFolder(u, o)
		})
		if i < 0 || u.Owner != nil && slices.Equal(u.Owner.Spec().JSON(), u.objects[i].Spec().JSON()) {
			return
		}
		owner := *u.objects[i]
		owner.Unit = &Unit{Offer: u.Offer, at: u.at, variables: u.variables}
		u.Owner = &owner
		u.paths = []string{PathOf(owner.Node)}
		u.at = owner.At(owner.Spec("path"))
		b.make(u)
	}
}

func (b *build) buildsOwnFolder(u *Unit, o *Object) bool {
	view := b.offer(u.home, o.Refers(o.Spec("sourceRef")), PathOf(o.Node)).View
	if len(u.paths) != 1 || view == nil {
		return false
	}
	dir := view.FolderInRepository(PathOf(o.Node))
	return dir != "" && dir == u.View.FolderInRepository(u.paths[0])
}
