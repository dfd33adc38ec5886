package gitops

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
	// Live is nil unless the cluster is observed.
	Live *Live

	// builder is nil for a cluster that only indexes objects.
	builder      *fleetBuilder
	destinations destinationMemo
	// byName indexes the objects by an ID without a namespace.
	byName map[ID][]*Object
	// assumed has the objects that pawl.yaml says are in the cluster too.
	assumed *Cluster
	// previous is the cluster as the previous pass built it. It has the objects that this pass has yet to build.
	previous *Cluster
	// entryPaths are the paths of the cluster's entries.
	entryPaths []string
	// sync has the objects of the syncs that the entries started from.
	sync []*Object
	// syncObjects has the objects of the syncs that the cluster has built.
	syncObjects []*Object
}

func newCluster(name string) *Cluster { return &Cluster{Name: name, byName: map[ID][]*Object{}} }

// Named returns the objects of a kind and name, in any namespace.
func (c *Cluster) Named(kind Kind, name string) []*Object {
	if c == nil {
		return nil
	}
	return c.byName[ID{Kind: kind, Name: name}]
}

// Find returns an object, or nil. An empty namespace matches any other, provided that just one object then matches.
func (c *Cluster) Find(id ID) *Object {
	if c == nil {
		return nil
	}
	var matches []*Object
	for _, o := range c.Named(id.Kind, id.Name) {
		if o.ID == id {
			return o
		}
		if namespacesMatch(o.ID.Namespace, id.Namespace) {
			matches = append(matches, o)
		}
	}
	if len(matches) == 1 {
		return matches[0]
	}
	return cmp.Or(c.findInSync(id), c.previous.Find(id))
}

func namespacesMatch(a, b string) bool { return a == b || a == "" || b == "" }

// findFunc returns the first object of a kind that satisfies match, or nil.
func (c *Cluster) findFunc(kind Kind, match func(*Object) bool) *Object {
	if c == nil {
		return nil
	}
	for _, o := range c.Objects {
		if o.ID.Kind == kind && match(o) {
			return o
		}
	}
	return c.previous.findFunc(kind, match)
}

var (
	// duplicateCheckedKinds are the kinds that affect releases, so that two different definitions are a problem.
	duplicateCheckedKinds = []Kind{
		HelmRelease, HelmRepository, HelmChart, OCIRepository, Kustomization, ConfigMap, Secret, ResourceSet,
		InputProvider, Application, ApplicationSet,
	}
	// versionKinds are the kinds that hold a chart's version, so that even two equal definitions are a problem.
	versionKinds = []Kind{HelmRelease, HelmChart, OCIRepository, Application, ApplicationSet}
)

// add adds an object unless the cluster has its ID already. It returns a problem if the two objects conflict.
func (c *Cluster) add(o *Object) (isNew bool, duplicate *pawlv1.Problem) {
	for _, existing := range c.Named(o.ID.Kind, o.ID.Name) {
		if existing.ID.WithArgoCDNamespace() == o.ID.WithArgoCDNamespace() {
			return false, c.resolveDuplicate(existing, o)
		}
	}
	c.insert(o)
	return true, nil
}

// insert adds an object whose ID is new.
func (c *Cluster) insert(o *Object) {
	key := ID{Kind: o.ID.Kind, Name: o.ID.Name}
	c.Objects = append(c.Objects, o)
	c.byName[key] = append(c.byName[key], o)
	if o.ID.Kind.makesSecret() {
		c.destinations.isValid = false
	}
	if o.isSync {
		c.syncObjects = append(c.syncObjects, o)
	}
}

// resolveDuplicate handles a second object with the ID of the first. If a descendant has built the same definition
// again, as when a Kustomization's folder lies inside its parent's, the second object replaces the first.
func (c *Cluster) resolveDuplicate(first, second *Object) *pawlv1.Problem {
	kind := second.ID.Kind
	if first.Unit.isAppliedByHand() && second.Unit.Source != nil {
		*first = *second // Argo CD takes over what people have applied.
		return nil
	}
	if !slices.Contains(duplicateCheckedKinds, kind) {
		return nil
	}
	isSameDefinition := problem.CompareLocations(first.At(), second.At()) == 0
	if isSameDefinition && second.Unit.descendsFrom(first.Unit) {
		if kind != Kustomization { // the first Kustomization is being followed already
			*first = *second
		}
		return nil
	}
	isEqual := first.Node == second.Node || slices.Equal(first.JSON(), second.JSON())
	if kind.IsForArgoCD() {
		isEqual = slices.Equal(first.Spec().JSON(), second.Spec().JSON())
	}
	mayRepeat := isSameDefinition || !slices.Contains(versionKinds, kind)
	if isEqual && mayRepeat {
		return nil
	}
	message := fmt.Sprintf("a duplicate: cluster %s also gets %s from %s, by way of %s",
		c.Name, second.ID, problem.Where(first.At()), first.Unit)
	duplicate := problem.Error(second.At(), message)
	first.Uncertainty = cmp.Or(first.Uncertainty, duplicate)
	return duplicate
}
