// Package objectref finds the references that Kubernetes objects make to each other, and tells whether a set of objects
// has what a reference names. The scanner reads git's manifests with it, and preflight reads a chart's renders.
package objectref

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// The kinds that references name most often.
const (
	ConfigMap      = "ConfigMap"
	Secret         = "Secret"
	Service        = "Service"
	ServiceAccount = "ServiceAccount"
	Claim          = "PersistentVolumeClaim"
	// Pod stands for the pods of any workload.
	Pod = "Pod"
)

// Node is a part of an object. Its methods take a path of keys, and return zero values for a part that is absent.
type Node[N any] interface {
	Get(keys ...string) N
	Items(keys ...string) []N
	Text(keys ...string) string
	Keys() []string
}

// Target is what a reference names.
type Target struct {
	Kind, Namespace string
	// A target has either a Name or Labels. The labels are sorted, and each is written as KEY=VALUE.
	Name   string
	Labels []string
	// Part is a port's name or number, or a key of a Secret or a ConfigMap. It is empty for the object as a whole.
	Part string
}

// Whole returns the target without its part.
func (t Target) Whole() Target {
	t.Part = ""
	return t
}

// String describes the target without its namespace, as in "the port http of Service shop".
func (t Target) String() string {
	object := t.Kind + " " + t.Name
	if t.Name == "" {
		object = "a " + t.Kind + " with the labels " + strings.Join(t.Labels, ",")
	}
	switch {
	case t.Part == "":
		return object
	case t.Kind == Secret || t.Kind == ConfigMap:
		return "the key " + t.Part + " of " + object
	}
	return "the port " + t.Part + " of " + object
}

// Reference is a field that names a target.
type Reference struct {
	// Field is the field's path, as in spec.rules[0].backendRefs[0].
	Field string
	Target
}

// PodTemplatePath returns the keys that lead to a workload's pod template. It returns false for any other kind.
func PodTemplatePath(kind string) ([]string, bool) {
	switch kind {
	case Pod:
		return nil, true
	case "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "Rollout":
		return []string{"spec", "template"}, true
	case "CronJob":
		return []string{"spec", "jobTemplate", "spec", "template"}, true
	}
	return nil, false
}

// field is a part of an object together with its path.
type field[N Node[N]] struct {
	node N
	path string
}

func (f field[N]) text(keys ...string) string { return f.node.Text(keys...) }

func (f field[N]) get(keys ...string) field[N] {
	path := strings.Join(append([]string{f.path}, keys...), ".")
	return field[N]{node: f.node.Get(keys...), path: strings.TrimPrefix(path, ".")}
}

// items returns the items of the list at keys.
func (f field[N]) items(keys ...string) []field[N] {
	var items []field[N]
	for i, item := range f.node.Items(keys...) {
		items = append(items, field[N]{node: item, path: f.get(keys...).path + "[" + strconv.Itoa(i) + "]"})
	}
	return items
}

// labelsIn returns the entries of a map as sorted KEY=VALUE pairs.
func labelsIn[N Node[N]](labels N) []string {
	var pairs []string
	for _, key := range labels.Keys() {
		pairs = append(pairs, key+"="+labels.Text(key))
	}
	slices.Sort(pairs)
	return pairs
}

// groupKind returns an object's kind, followed by its API group unless that is the core group.
func groupKind[N Node[N]](object N) string {
	group, _, hasGroup := strings.Cut(object.Text("apiVersion"), "/")
	if !hasGroup {
		return object.Text("kind")
	}
	return object.Text("kind") + "." + group
}

func namespaceOf[N Node[N]](object N, defaultNamespace string) string {
	return cmp.Or(object.Text("metadata", "namespace"), defaultNamespace)
}

// IsPortName reports whether a port is given by its name, rather than by its number or not at all.
func IsPortName(port string) bool {
	return strings.Trim(port, "0123456789") != ""
}
