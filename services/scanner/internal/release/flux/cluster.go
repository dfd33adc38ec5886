package flux

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Cluster is the objects that one API server holds.
type Cluster struct {
	Name    string
	Objects []*Object
	// Live is nil unless it is observed.
	Live *Live

	byName map[ID][]*Object
	// assumed has what pawl.yaml says is there too.
	assumed *Cluster
	// earlier is the last pass's result. It answers for what this pass has not built yet.
	earlier *Cluster
}

func newCluster(name string) *Cluster { return &Cluster{Name: name, byName: map[ID][]*Object{}} }

// Named returns the objects of a kind and name, in any namespace.
func (c *Cluster) Named(kind Kind, name string) []*Object {
	if c == nil {
		return nil
	}
	return c.byName[ID{Kind: kind, Name: name}]
}

// Find returns an object, or nil. Where git leaves a namespace open, the only fit is taken.
func (c *Cluster) Find(id ID) *Object {
	if c == nil {
		return nil
	}
	var fits []*Object
	for _, o := range c.Named(id.Kind, id.Name) {
		if o.ID == id {
			return o
		}
		if sameNamespace(o.ID.Namespace, id.Namespace) {
			fits = append(fits, o)
		}
	}
	if len(fits) == 1 {
		return fits[0]
	}
	return c.earlier.Find(id)
}

func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

// search returns the first object of a kind that satisfies match, or nil.
func (c *Cluster) search(kind Kind, match func(*Object) bool) *Object {
	for ; c != nil; c = c.earlier {
		if i := slices.IndexFunc(c.Objects, func(o *Object) bool { return o.ID.Kind == kind && match(o) }); i >= 0 {
			return c.Objects[i]
		}
	}
	return nil
}

var contested = []Kind{HelmRelease, HelmRepository, HelmChart, OCIRepository, Kustomization, ConfigMap, Secret}

// add reports whether the object is new. One that is built again from the same definition,
// as when a Kustomization's folder lies inside its parent's, takes the place of the first.
func (c *Cluster) add(o *Object) (isNew bool, fault *pawlv1.Problem) {
	key := ID{Kind: o.ID.Kind, Name: o.ID.Name}
	i := slices.IndexFunc(c.byName[key], func(other *Object) bool { return other.ID == o.ID })
	if i < 0 {
		c.Objects = append(c.Objects, o)
		c.byName[key] = append(c.byName[key], o)
		return true, nil
	}
	first := c.byName[key][i]
	if !slices.Contains(contested, o.ID.Kind) {
		return false, nil
	}
	isAgain := problem.CompareLocations(first.At(), o.At()) == 0
	isSame := first.Node == o.Node || slices.Equal(first.JSON(), o.JSON())
	switch {
	case isAgain && o.Unit.descendsFrom(first.Unit):
		if o.ID.Kind != Kustomization { // which is being followed already
			*first = *o
		}
	case isSame && (isAgain || o.ID.Kind != HelmRelease && o.ID.Kind != HelmChart && o.ID.Kind != OCIRepository):
	default:
		fault = problem.Error(o.At(), fmt.Sprintf("a duplicate: cluster %s also gets %s from %s, by way of %s", c.Name, o.ID, problem.Where(first.At()), first.Unit))
		first.Doubt = cmp.Or(first.Doubt, fault)
	}
	return false, fault
}
