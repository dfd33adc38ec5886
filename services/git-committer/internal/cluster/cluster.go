// Package cluster makes git-committer's writes to clusters.
package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
)

// manager is not one of kubectl's, whose fields kustomize-controller would remove.
const manager = "pawl"

// Cluster is a connection with git-committer's credential.
type Cluster struct{ client dynamic.Interface }

// Connect reads the credential as it is now.
func Connect(settings *config.Config, name string) (Cluster, error) {
	access, err := kubeclient.Config(settings.Cluster(name).Writer())
	if err != nil {
		return Cluster{}, err
	}
	access.Timeout = settings.Network.Timeout.Std()
	client, err := dynamic.NewForConfig(access)
	return Cluster{client}, err
}

// Ref names one of Flux's objects.
type Ref struct{ APIVersion, Kind, Namespace, Name, UID string }

func (r Ref) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

var resources = map[string]string{"HelmRelease": "helmreleases", "HelmChart": "helmcharts", "OCIRepository": "ocirepositories"}

func (c Cluster) resource(r Ref) (dynamic.ResourceInterface, error) {
	version, err := schema.ParseGroupVersion(r.APIVersion)
	if err != nil || resources[r.Kind] == "" || !strings.HasSuffix(version.Group, ".fluxcd.io") {
		return nil, fmt.Errorf("%s of %s is not a kind that Pawl writes to", r.Kind, r.APIVersion)
	}
	return c.client.Resource(version.WithResource(resources[r.Kind])).Namespace(r.Namespace), nil
}

func (c Cluster) get(ctx context.Context, r Ref) (*unstructured.Unstructured, error) {
	resource, err := c.resource(r)
	if err != nil {
		return nil, err
	}
	return resource.Get(ctx, r.Name, metav1.GetOptions{})
}

func (c Cluster) patch(ctx context.Context, r Ref, kind types.PatchType, body []byte, dryRun ...string) error {
	resource, err := c.resource(r)
	if err != nil {
		return err
	}
	_, err = resource.Patch(ctx, r.Name, kind, body, metav1.PatchOptions{FieldManager: manager, DryRun: dryRun})
	return err
}

// Annotate sets one annotation, unless the object has it so already. It calls first just before it does.
func (c Cluster) Annotate(ctx context.Context, r Ref, key, value string, first func(resourceVersion string) error) error {
	object, err := c.get(ctx, r)
	if err != nil || object.GetAnnotations()[key] == value {
		return err
	}
	if first != nil {
		if err := first(object.GetResourceVersion()); err != nil {
			return err
		}
	}
	body, _ := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": {key: value}}}) // strings always encode
	return c.patch(ctx, r, types.MergePatchType, body)
}
