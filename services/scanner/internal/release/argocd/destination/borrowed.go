package destination

import (
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// borrowedKey is a field that only the Object of a cluster from Borrowed has.
const borrowedKey = "borrowed"

// Borrowed returns the cluster of an object that another cluster's Argo CD has applied, as that Argo CD describes it,
// but with the local server. It stands in for the Secret that the cluster's own Argo CD has for itself. It returns nil
// if the object was applied in another way, or if the other Argo CD has no Secret for the cluster.
func Borrowed(o *gitops.Object) *gitops.Object {
	source := o.Unit.Source
	if source == nil || source.Application.Unit.Cluster == o.Unit.Cluster {
		return nil
	}
	secret := SecretOf(source.Application)
	if secret == nil {
		return nil
	}
	borrowed := withServer(FromObject(secret), yamltree.NewString(LocalServer)).Object
	borrowed.Fields[borrowedKey] = yamltree.Scalar("!!bool", "true")
	if IsDeclared(FromObject(secret)) {
		borrowed.Fields[declaredKey] = secret.Field(declaredKey)
	}
	return borrowed
}

// IsBorrowed reports whether a cluster comes from Borrowed.
func IsBorrowed(c Cluster) bool { return c.Object.IsTrue(borrowedKey) }
