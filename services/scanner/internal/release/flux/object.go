package flux

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Kind is an object's kind. Those of other groups than Pawl knows have the group behind a dot.
type Kind string

// The kinds that bear on releases.
const (
	HelmRelease       Kind = "HelmRelease"
	HelmRepository    Kind = "HelmRepository"
	HelmChart         Kind = "HelmChart"
	OCIRepository     Kind = "OCIRepository"
	GitRepository     Kind = "GitRepository"
	Bucket            Kind = "Bucket"
	ExternalArtifact  Kind = "ExternalArtifact"
	ArtifactGenerator Kind = "ArtifactGenerator"
	Kustomization     Kind = "Kustomization"
	ResourceSet       Kind = "ResourceSet"
	ConfigMap         Kind = "ConfigMap"
	Secret            Kind = "Secret"
	sealedSecret      Kind = "SealedSecret"
	externalSecret    Kind = "ExternalSecret"
	terraform         Kind = "Terraform"
)

var knownKinds = map[string]Kind{
	"HelmRelease.helm.toolkit.fluxcd.io":                 HelmRelease,
	"HelmRelease.helm.fluxcd.io":                         HelmRelease,
	"HelmRelease.flux.weave.works":                       HelmRelease,
	"FluxHelmRelease.helm.integrations.flux.weave.works": HelmRelease,
	"HelmRepository.source.toolkit.fluxcd.io":            HelmRepository,
	"HelmChart.source.toolkit.fluxcd.io":                 HelmChart,
	"OCIRepository.source.toolkit.fluxcd.io":             OCIRepository,
	"GitRepository.source.toolkit.fluxcd.io":             GitRepository,
	"Bucket.source.toolkit.fluxcd.io":                    Bucket,
	"ArtifactGenerator.source.extensions.fluxcd.io":      ArtifactGenerator,
	"Kustomization.kustomize.toolkit.fluxcd.io":          Kustomization,
	"ResourceSet.fluxcd.controlplane.io":                 ResourceSet,
	"ConfigMap.v1":                                       ConfigMap,
	"Secret.v1":                                          Secret,
	"SealedSecret.bitnami.com":                           sealedSecret,
	"ExternalSecret.external-secrets.io":                 externalSecret,
	"Terraform.infra.contrib.fluxcd.io":                  terraform,
}

// KindOf returns a document's kind.
func KindOf(document *yamltree.Node) Kind {
	group, _, _ := strings.Cut(document.Text("apiVersion"), "/")
	full := document.Text("kind") + "." + group
	return cmp.Or(knownKinds[full], Kind(full))
}

// isMisspelt is for the groups that have just one kind.
func isMisspelt(o *Object) bool {
	_, group, _ := strings.Cut(string(o.ID.Kind), ".")
	return strings.HasSuffix(group, "kustomize.toolkit.fluxcd.io") || strings.HasSuffix(group, "helm.toolkit.fluxcd.io")
}

// ID names an object in a cluster.
type ID struct {
	Kind Kind
	// Namespace is empty when nothing in git gives one.
	Namespace, Name string
}

// IDOf returns a document's ID.
func IDOf(document *yamltree.Node) ID {
	return ID{KindOf(document), document.Text("metadata", "namespace"), document.Text("metadata", "name")}
}

func (id ID) String() string { return string(id.Kind) + " " + path.Join(id.Namespace, id.Name) }

// Object is something as a cluster gets it.
type Object struct {
	*yamltree.Node
	ID ID
	// Unit is the build that it came from.
	Unit *Unit
	// Doubt is why the cluster may get something else.
	Doubt *pawlv1.Problem
	// Verbatim is true if it is just as its file has it.
	Verbatim bool
}

// Spec returns what lies at keys in the object's spec.
func (o *Object) Spec(keys ...string) *yamltree.Node { return o.Get("spec").Get(keys...) }

// PostRenderers returns the kustomize field of each that a HelmRelease has.
func (o *Object) PostRenderers() []*yamltree.Node {
	var all []*yamltree.Node
	for _, renderer := range o.Spec().List("postRenderers") {
		if kustomize := renderer.Get("kustomize"); kustomize != nil {
			all = append(all, kustomize)
		}
	}
	return all
}

// At returns where the first of some nodes was written, or else where the object is defined.
func (o *Object) At(nodes ...*yamltree.Node) *pawlv1.Location {
	if at := o.Unit.View.Locate(append(nodes, o.Field("kind"), o.Node)...); at != nil {
		return at
	}
	return o.Unit.at
}

// Refers returns the ID in a reference of the object's.
func (o *Object) Refers(reference *yamltree.Node) ID {
	return ID{Kind(reference.Text("kind")), cmp.Or(reference.Text("namespace"), o.ID.Namespace), reference.Text("name")}
}

// IsOperators reports whether a HelmRelease is for Flux v1's Helm Operator.
func (o *Object) IsOperators() bool {
	return !strings.HasPrefix(o.Text("apiVersion"), "helm.toolkit.fluxcd.io/")
}

// IsPlain reports whether its owner has said that a Secret's values need no stand-ins.
func (o *Object) IsPlain() bool {
	return o.Text("metadata", "annotations", "pawl.dev/plain") == "true" || o.Text("metadata", "labels", "pawl.dev/plain") == "true"
}

var leftAlone = map[string][]string{"kustomize.toolkit.fluxcd.io/reconcile": {"disabled"}, "kustomize.toolkit.fluxcd.io/ssa": {"ifnotpresent", "ignore"}}

// LeftAlone returns the mark with which Flux does not apply the object's changes, or "".
func (o *Object) LeftAlone() string {
	for _, key := range slices.Sorted(maps.Keys(leftAlone)) {
		if value := cmp.Or(o.Text("metadata", "annotations", key), o.Text("metadata", "labels", key)); slices.Contains(leftAlone[key], strings.ToLower(value)) {
			return key + ": " + value
		}
	}
	return ""
}
