package cluster

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// object is a Kubernetes object as the cluster has it.
type object struct {
	*gitops.Object
	meta metav1.Object
	// modified is when the object was last changed, as far as its managed fields record that.
	modified time.Time
	// definition is set for a CRD, which has no Node.
	definition *pawlv1.CustomDefinition
	// Each of these is set for one of Argo CD's kinds of object, which have no Node either.
	application   *application
	registered    *pawlv1.RegisteredCluster
	argoCDVersion string
}

func newObject(raw runtime.Object) (*object, error) {
	if item, ok := raw.(*unstructured.Unstructured); ok && isDefinition(item) {
		return newDefinitionObject(item), nil
	}
	accessor, err := meta.Accessor(raw)
	if err != nil {
		return nil, err
	}
	modified := accessor.GetCreationTimestamp().Time
	for _, entry := range accessor.GetManagedFields() {
		if entry.Time != nil {
			modified = schedule.Later(modified, entry.Time.Time)
		}
	}
	accessor.SetManagedFields(nil)
	encoded, err := json.Marshal(raw)
	if err != nil {
		return nil, err
	}
	node, err := yamltree.FromJSON(encoded)
	if err != nil {
		return nil, err
	}
	return &object{
		Object:   &gitops.Object{Node: node, ID: gitops.IDOf(node)},
		meta:     meta.AsPartialObjectMetadata(accessor),
		modified: modified,
	}, nil
}

// isOwned reports whether a tool such as a Flux Kustomization manages the object.
func (o *object) isOwned() bool { return kubeclient.Owner(o.meta) != "" }

// asksForDirectUpdates reports whether the object's annotations ask for updates in the cluster instead of in git.
func (o *object) asksForDirectUpdates() bool {
	key := policy.Meaning{Key: policy.KeyDelivery}.FormatKey()
	return o.Text("metadata", "annotations", key) == policy.DeliveryCluster
}

// dataValue returns the decoded value of a key in a ConfigMap or a Secret.
func (o *object) dataValue(key string) string {
	if o.ID.Kind != gitops.Secret {
		return o.Text("data", key)
	}
	decoded, _ := base64.StdEncoding.DecodeString(o.Text("data", key)) // the API server has encoded it
	return string(decoded)
}

// substituteFrom returns a Kustomization's references to the ConfigMaps and Secrets that hold its variables.
func (o *object) substituteFrom() []*yamltree.Node {
	return o.Spec().List("postBuild", "substituteFrom")
}

// sortedIDs returns a map's keys, sorted by kind, namespace and name.
func sortedIDs[T any](byID map[gitops.ID]T) []gitops.ID {
	return slices.SortedFunc(maps.Keys(byID), func(a, b gitops.ID) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}
