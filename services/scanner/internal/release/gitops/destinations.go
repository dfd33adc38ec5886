package gitops

import (
	"slices"
	"sync"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Destination is a cluster that a hub's Argo CD can deploy to. Package destination finds them.
type Destination struct {
	// Name, Server and Project are strings as Argo CD has them, with markers where git supplies them. They are never
	// nil. A Server that is not known is a placeholder with the flag origin.Unknown.
	Name, Server, Project *yamltree.Node
	// Labels and Annotations are maps of strings. They are never nil.
	Labels, Annotations *yamltree.Node
	// Object is the cluster's Secret, reduced to the fields above. It can be an input of an Expander.
	Object *Object
}

// ReportedDestination is what an observed hub has reported of one of its cluster Secrets.
type ReportedDestination struct {
	Name, Server, Project string
	Labels, Annotations   map[string]string
}

// destinationMemo keeps a hub's destinations until the hub gets another object that may define one.
type destinationMemo struct {
	mutex   sync.Mutex
	isValid bool
	found   []Destination
}

// RememberDestinations returns the result of find, which it calls again only if the cluster's Secrets have changed.
func (c *Cluster) RememberDestinations(find func() []Destination) []Destination {
	c.destinations.mutex.Lock()
	defer c.destinations.mutex.Unlock()
	if !c.destinations.isValid {
		c.destinations.found = find()
		c.destinations.isValid = true
	}
	return c.destinations.found
}

func (k Kind) makesSecret() bool { return k == Secret || k == sealedSecret || k == externalSecret }

// SecretTemplates returns the cluster's Secrets, and the objects from which controllers make Secrets.
func (c *Cluster) SecretTemplates() []*Object {
	return slices.Concat(c.OfKind(Secret, ""), c.OfKind(sealedSecret, ""), c.OfKind(externalSecret, ""))
}

// AssumedSecrets returns the Secrets that pawl.yaml says the cluster has, although git does not apply them.
func (c *Cluster) AssumedSecrets() []*Object { return c.assumed.OfKind(Secret, "") }

// SecretTemplate returns the part of a document that has the metadata and the data of the Secret which the document
// is or makes. It returns nil for a document of another kind.
func SecretTemplate(document *yamltree.Node) *yamltree.Node {
	switch KindOf(document) {
	case Secret:
		return document
	case sealedSecret:
		return document.Get("spec", "template")
	case externalSecret:
		if template := document.Get("spec", "target", "template"); template != nil {
			return template
		}
		// Without a template, the Secret gets the ExternalSecret's own labels and annotations.
		return document
	default:
		return nil
	}
}

// Repository returns what the cluster's fleet is built from.
func (c *Cluster) Repository() Repository { return c.builder.Repository }

// IsReachedOtherwise reports whether the fleet has a cluster of a name that starts from a folder of its own, or that
// a Flux hub reaches with a kubeConfig.
func (c *Cluster) IsReachedOtherwise(name string) bool {
	leadsToIt := func(ref kubeConfigRef) bool { return ref.shortName() == name }
	return slices.ContainsFunc(c.builder.kubeConfigs, leadsToIt) || slices.Contains(c.builder.EntryNames, name)
}

// Describe returns an object that no build has made and that the cluster does not list. at is where it is described.
func (c *Cluster) Describe(node *yamltree.Node, at *pawlv1.Location) *Object {
	view := c.builder.wholeView().For(c.Name)
	u := &Unit{Cluster: c, home: c, paths: []string{"."}, at: at, variables: &variables{}}
	u.View = view
	return &Object{Node: node, ID: IDOf(node), Unit: u}
}
