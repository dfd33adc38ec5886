package inventory

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

type kind string

const (
	helmRelease    kind = "HelmRelease"
	helmRepository kind = "HelmRepository"
	helmChart      kind = "HelmChart"
	ociRepository  kind = "OCIRepository"
)

// object is a Flux object as it is written in a file.
type object struct {
	kind kind
	name string
	// namespace is empty when neither the object nor a kustomization.yaml gives one.
	namespace string
	clusters  []string

	path     string
	file     *yamldoc.File
	document *yaml.Node
	node     *yaml.Node
}

func (r *reader) readDocument(name string, file *yamldoc.File, document *yaml.Node) {
	nodes := []*yaml.Node{document}
	if items := yamldoc.Get(document, "items"); items != nil && strings.HasSuffix(yamldoc.Text(document, "kind"), "List") {
		nodes = items.Content
	}
	for _, node := range nodes {
		group, _, _ := strings.Cut(yamldoc.Text(node, "apiVersion"), "/")
		o := &object{
			kind: kind(yamldoc.Text(node, "kind")), name: yamldoc.Text(node, "metadata", "name"),
			namespace: yamldoc.Text(node, "metadata", "namespace"), path: name, file: file, document: document, node: node,
		}
		isSource := group == "source.toolkit.fluxcd.io" && (o.kind == helmRepository || o.kind == helmChart || o.kind == ociRepository)
		switch {
		case !isSource && o.kind != helmRelease && o.kind != "FluxHelmRelease":
		case !isSource && group != "helm.toolkit.fluxcd.io":
			r.report(problem.Warning(o.at(node), fmt.Sprintf("passed over: only HelmReleases of helm.toolkit.fluxcd.io are read, not of %q", group)))
		case o.name == "":
			r.report(problem.Error(o.at(node), fmt.Sprintf("this %s has no metadata.name", o.kind)))
		default:
			r.objects = append(r.objects, o)
		}
	}
}

func (o *object) String() string { return fmt.Sprintf("%s %s", o.kind, path.Join(o.namespace, o.name)) }

func (o *object) at(node *yaml.Node) *pawlv1.Location {
	return problem.At(o.path, cmp.Or(node, o.node).Line)
}

func (o *object) spec(keys ...string) *yaml.Node {
	return yamldoc.Get(o.node, append([]string{"spec"}, keys...)...)
}

// isPatch reports whether the object lacks what any whole one of its kind has.
func (o *object) isPatch() bool {
	switch o.kind {
	case helmRelease:
		return o.spec("chartRef") == nil && (o.spec("chart", "spec", "chart") == nil || o.spec("chart", "spec", "sourceRef") == nil)
	case helmChart:
		return o.spec("chart") == nil
	default:
		return o.spec("url") == nil
	}
}

// bearsOnUpdates reports whether a patch says anything about versions or policy.
func (o *object) bearsOnUpdates() bool {
	return len(o.annotations()) > 0 ||
		slices.ContainsFunc([]string{"chart", "ref", "version", "suspend"}, func(key string) bool { return o.spec(key) != nil })
}

func (o *object) annotations() []*pawlv1.Annotation {
	var found []*pawlv1.Annotation
	for _, entry := range yamldoc.Entries(yamldoc.Get(o.node, "metadata", "annotations")) {
		if policy.IsAnnotation(entry.Key.Value) {
			found = append(found, &pawlv1.Annotation{Key: entry.Key.Value, Value: yamldoc.Resolve(entry.Value).Value, Location: o.at(entry.Key)})
		}
	}
	return found
}

func (o *object) suspended() *pawlv1.Location {
	if suspend, _ := yamldoc.Bool(yamldoc.Text(o.spec("suspend"))); suspend {
		return o.at(o.spec("suspend"))
	}
	return nil
}

// mayBe reports whether the object could be the one in that namespace, where "" is unknown.
func (o *object) mayBe(namespace string) bool {
	return o.namespace == namespace || o.namespace == "" || namespace == ""
}
