// Package follow builds the folders that Argo CD's Applications apply.
package follow

import (
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/destination"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Follower follows Applications as Argo CD does.
type Follower struct{}

// Destination returns the name of the cluster that an Application deploys to.
func (Follower) Destination(application *gitops.Object) string { return destination.Of(application) }
