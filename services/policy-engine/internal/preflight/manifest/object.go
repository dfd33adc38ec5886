// Package manifest is the objects that a chart renders to.
package manifest

import (
	"cmp"
	"path"
)

// ID is what makes an object the same one in two renders.
type ID struct {
	// Group is empty for Kubernetes' own, where kinds have moved between groups.
	Group, Kind string
	// Namespace is empty for the release's own, and for none.
	Namespace, Name string
}

func (id ID) String() string { return id.Kind + " " + path.Join(id.Namespace, id.Name) }

// Compare orders by kind and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.String(), other.String()), cmp.Compare(id.Group, other.Group))
}

// Object is one rendered object. Renders share it, so it is never changed.
type Object struct {
	Value
	ID ID
	// Hook is empty for an object that Helm keeps as a part of the release.
	Hook string

	// parts are what its facts come from.
	parts []*part
}

// Set is one render's objects, in order.
type Set []*Object

// ByID indexes those that are not hooks.
func (s Set) ByID() map[ID]*Object {
	byID := make(map[ID]*Object, len(s))
	for _, o := range s {
		if o.Hook == "" {
			byID[o.ID] = o
		}
	}
	return byID
}
