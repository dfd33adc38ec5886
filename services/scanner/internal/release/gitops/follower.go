package gitops

import (
	"cmp"

	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Follower says where an Application deploys to, and which folders it applies there.
type Follower interface {
	// Destination returns the name of the cluster that an Application deploys to.
	Destination(application *Object) string
}

// Source is a folder of a git repository that an Application applies.
type Source struct {
	// Application is an object of the cluster that runs Argo CD.
	Application *Object
	// Index is the source's place among the Application's sources.
	Index int
	// URL, Revision and Path are the source's fields. Revision may be nil.
	URL, Revision, Path *yamltree.Node
	// Build returns the objects in the folder of a unit's view. It may be called concurrently.
	Build func(u *Unit, dir string) *kustomize.Result
}

// Owner returns the Kustomization or the Application that applies the unit. It is nil for most entries.
func (u *Unit) Owner() *Object {
	var application *Object
	if u.Source != nil {
		application = u.Source.Application
	}
	return cmp.Or(u.Kustomization, application)
}
