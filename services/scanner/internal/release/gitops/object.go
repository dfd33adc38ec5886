package gitops

import (
	"cmp"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// ID names an object in a cluster.
type ID struct {
	Kind Kind
	// Namespace is empty when nothing in git gives the object a namespace.
	Namespace string
	Name      string
}

// IDOf returns a document's ID.
func IDOf(document *yamltree.Node) ID {
	return ID{
		Kind:      KindOf(document),
		Namespace: document.Text("metadata", "namespace"),
		Name:      document.Text("metadata", "name"),
	}
}

func (id ID) String() string { return string(id.Kind) + " " + path.Join(id.Namespace, id.Name) }

// Object is a Kubernetes object as a cluster gets it, after patches and variable substitution.
type Object struct {
	*yamltree.Node
	ID ID
	// Unit is the build that produced the object.
	Unit *Unit
	// Uncertainty is why the cluster may get something other than this object. It is usually nil.
	Uncertainty *pawlv1.Problem
	// Verbatim is true if the object is exactly as its file has it.
	Verbatim bool
	// Generator is the object from which a controller makes this one, such as a ResourceSet. It is usually nil.
	Generator *Object
	// Details is set for an Application that an ApplicationSet makes.
	Details *Details

	// generatorInputs are the other objects that the generator's expansion has read.
	generatorInputs []*Object
	// pausedAt is where git tells the generator's controller not to apply changes to this object, or nil.
	pausedAt *pawlv1.Location
	// isSync is true for the source and the Kustomization that a FluxInstance makes.
	isSync bool
}

// Spec returns the node at keys in the object's spec, or nil.
func (o *Object) Spec(keys ...string) *yamltree.Node { return o.Get("spec").Get(keys...) }

// NamespaceOrDefault returns the object's namespace, or "default" if git gives it none.
func (o *Object) NamespaceOrDefault() string { return cmp.Or(o.ID.Namespace, "default") }

// PostRenderers returns the kustomize field of each of a HelmRelease's post-renderers.
func (o *Object) PostRenderers() []*yamltree.Node {
	var all []*yamltree.Node
	for _, renderer := range o.Spec().List("postRenderers") {
		if field := renderer.Get("kustomize"); field != nil {
			all = append(all, field)
		}
	}
	return all
}

// At returns where the first traceable of the nodes was written, or else where the object is defined.
func (o *Object) At(nodes ...*yamltree.Node) *pawlv1.Location {
	if at := o.Unit.View.Locate(append(nodes, o.Field("kind"), o.Node)...); at != nil {
		return at
	}
	return o.Unit.at
}

// AsWritten returns the text of one of the object's scalars. A number keeps its written form, so 1.10 is not 1.1.
func (o *Object) AsWritten(scalar *yamltree.Node) string {
	if scalar == nil || scalar.Kind != yamltree.Number || IsUnknown(scalar) {
		return scalar.Text()
	}
	site := o.Unit.View.Origin(scalar)
	if site != nil && yamltree.Scalar("!!float", site.Value).Value == scalar.Value {
		return site.Value
	}
	return scalar.Text()
}

// ReferencedID returns the ID that a reference in the object names. The namespace defaults to the object's own.
func (o *Object) ReferencedID(reference *yamltree.Node) ID {
	return ID{
		Kind:      Kind(reference.Text("kind")),
		Namespace: cmp.Or(reference.Text("namespace"), o.ID.Namespace),
		Name:      reference.Text("name"),
	}
}

// IsFluxV1 reports whether a HelmRelease is for Flux v1's Helm Operator, rather than for helm-controller.
func (o *Object) IsFluxV1() bool {
	return !strings.HasPrefix(o.Text("apiVersion"), "helm.toolkit.fluxcd.io/")
}

// PlainKey is the annotation or label with which a Secret's owner says that its values need no stand-ins.
const PlainKey = "pawl.dev/plain"

// IsPlain reports whether the object has PlainKey set to "true".
func (o *Object) IsPlain() bool { return o.hasAnnotationOrLabel(PlainKey, "true") }

func (o *Object) hasAnnotationOrLabel(key, value string) bool {
	return o.Text("metadata", "annotations", key) == value || o.Text("metadata", "labels", key) == value
}

// skipMarkers are the annotations or labels with which kustomize-controller does not apply an object's changes.
var skipMarkers = []struct {
	key    string
	values []string
}{
	{"kustomize.toolkit.fluxcd.io/reconcile", []string{"disabled"}},
	{"kustomize.toolkit.fluxcd.io/ssa", []string{"ifnotpresent", "ignore"}},
}

// SkipMarker returns, as "key: value", the annotation or label that keeps Flux from applying changes to the object.
// It returns "" if there is none.
func (o *Object) SkipMarker() string {
	// Flux does not apply a generated object. A change reaches that object through its generator and their inputs.
	for _, from := range o.MadeFrom() {
		if from.Generator == nil && from.SkipMarker() != "" {
			return from.SkipMarker()
		}
	}
	if o.Generator != nil {
		return ""
	}
	for _, marker := range skipMarkers {
		value := cmp.Or(o.Text("metadata", "annotations", marker.key), o.Text("metadata", "labels", marker.key))
		if slices.Contains(marker.values, strings.ToLower(value)) {
			return marker.key + ": " + value
		}
	}
	return ""
}

// SuspendedAt returns where spec.suspend is set, on the object or on the Kustomization that applies it, or where
// the object's generator is paused. It returns nil if there is no such place.
func (o *Object) SuspendedAt() *pawlv1.Location {
	for _, candidate := range []*Object{o, o.Unit.Kustomization} {
		if candidate != nil && candidate.Spec().IsTrue("suspend") {
			return candidate.At(candidate.Spec("suspend"))
		}
	}
	return o.pausedAt
}

// IsUnknown reports whether any part of a node comes from a Secret or from a variable that git does not set.
func IsUnknown(n *yamltree.Node) bool {
	return n.Any(func(leaf *yamltree.Node) bool {
		isFlagged := origin.Unknown.IsSetOn(leaf) || origin.FromSecret.IsSetOn(leaf)
		return isFlagged || strings.Contains(leaf.Value, UnknownPrefix)
	})
}
