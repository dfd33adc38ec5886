// Package manifest parses the Kubernetes objects that a chart renders, and compares two renders.
package manifest

import (
	"cmp"
	"path"
)

// CRDFolder is the Hook of a definition from a chart's crds folder. Like a hook, it is applied and never deleted.
const CRDFolder = "crds"

// ID identifies an object across two renders.
type ID struct {
	// Group is empty for Kubernetes' own API groups, because kinds have moved between those groups.
	Group string
	Kind  string
	// Namespace is empty for the release's own namespace, and for a cluster-scoped object.
	Namespace string
	Name      string
}

// String returns the kind and the name, as in "Service web/shop".
func (id ID) String() string {
	return id.Kind + " " + path.Join(id.Namespace, id.Name)
}

// Compare orders ids by kind, namespace and name, and then by group.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.String(), other.String()), cmp.Compare(id.Group, other.Group))
}

// Object is one rendered object. Renders that have the same text share an Object, so it must not be changed.
type Object struct {
	Value
	ID ID
	// Hook is the helm.sh/hook annotation. It is empty for an object that Helm keeps as a part of the release.
	Hook string

	// sections together hold the object's content. The object's facts come from them.
	sections []*section
	// reread is nil until asKustomizeReads is called.
	reread *Object
}

// InCRDFolder returns a copy of the object that is marked as coming from a chart's crds folder.
func (o *Object) InCRDFolder() *Object {
	return o.WithHook(CRDFolder)
}

// WithHook returns the object with another Hook.
func (o *Object) WithHook(hook string) *Object {
	if hook == o.Hook {
		return o
	}
	marked := *o
	marked.Hook = hook
	marked.reread = nil
	return &marked
}

// Set is the objects of one render, in order.
type Set []*Object

// ByID indexes the objects that are not hooks.
func (s Set) ByID() map[ID]*Object {
	byID := make(map[ID]*Object, len(s))
	for _, object := range s {
		if object.Hook == "" {
			byID[object.ID] = object
		}
	}
	return byID
}
