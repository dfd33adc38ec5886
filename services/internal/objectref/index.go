package objectref

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
)

// Index holds what some objects offer to references.
type Index map[scope][]offer

type scope struct{ kind, namespace string }

// offer is one object as a reference sees it.
type offer struct {
	// name is empty for a workload's pods.
	name   string
	labels []string
	parts  []string
	// hasAnyPart is true if the object's keys or ports cannot be told from its manifest.
	hasAnyPart bool
}

// Add puts an object in an index, along with the pods or the Secret that it stands for. defaultNamespace is where the
// object goes if it names no namespace.
func Add[N Node[N]](index Index, object N, defaultNamespace string) {
	add := func(kind string, offered offer) {
		key := scope{kind: kind, namespace: namespaceOf(object, defaultNamespace)}
		index[key] = append(index[key], offered)
	}
	kind := object.Text("kind")
	own := offer{name: object.Text("metadata", "name")}
	switch groupKind(object) {
	case Service:
		own.labels = labelsIn(object.Get("metadata", "labels"))
		own.hasAnyPart = object.Text("spec", "type") == "ExternalName"
		for _, port := range object.Items("spec", "ports") {
			own.parts = append(own.parts, port.Text("name"), port.Text("port"))
		}
	case Secret, ConfigMap:
		for _, key := range []string{"data", "stringData", "binaryData"} {
			own.parts = append(own.parts, object.Get(key).Keys()...)
		}
		// A chart leaves an object empty for a controller or a job to fill.
		own.hasAnyPart = len(own.parts) == 0
	case "Certificate.cert-manager.io":
		add(Secret, offer{name: object.Text("spec", "secretName"), hasAnyPart: true})
	case "ExternalSecret.external-secrets.io", "SealedSecret.bitnami.com":
		add(Secret, offer{name: cmp.Or(object.Text("spec", "target", "name"), own.name), hasAnyPart: true})
	}
	if keys, isWorkload := PodTemplatePath(kind); isWorkload {
		add(Pod, podsOf(object.Get(keys...)))
	}
	add(kind, own)
}

func podsOf[N Node[N]](template N) offer {
	pods := offer{labels: labelsIn(template.Get("metadata", "labels"))}
	spec := template.Get("spec")
	for _, container := range slices.Concat(spec.Items("initContainers"), spec.Items("containers")) {
		for _, port := range container.Items("ports") {
			pods.parts = append(pods.parts, port.Text("name"))
		}
	}
	return pods
}

// Has reports whether some object in the index satisfies a reference to a target.
func (index Index) Has(target Target) bool {
	return slices.ContainsFunc(index[scope{kind: target.Kind, namespace: target.Namespace}], func(o offer) bool {
		isMeant := (target.Name == "" || o.name == target.Name) && lists.ContainsAll(o.labels, target.Labels)
		return isMeant && (target.Part == "" || o.hasAnyPart || slices.Contains(o.parts, target.Part))
	})
}

// NamesMissingFrom returns the names by which a manifest could refer to something that the index has and other lacks:
// the name of each object that is missing or that lacks a part, and the name of each missing port.
func (index Index) NamesMissingFrom(other Index) []string {
	var names []string
	for key, offers := range index {
		hasPorts := key.kind == Service || key.kind == Pod
		for _, o := range offers {
			for _, part := range append([]string{""}, o.parts...) {
				if other.Has(Target{Kind: key.kind, Namespace: key.namespace, Name: o.name, Part: part}) {
					continue
				}
				names = append(names, o.name)
				if hasPorts && IsPortName(part) {
					names = append(names, part)
				}
			}
		}
	}
	return slices.DeleteFunc(lists.Set(names), func(name string) bool { return name == "" })
}
