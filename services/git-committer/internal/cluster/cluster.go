// Package cluster makes git-committer's writes to Kubernetes clusters: direct updates, annotations and Events on Flux's
// objects.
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

// fieldManager must not be one of kubectl's names, because kustomize-controller removes the fields that kubectl owns.
const fieldManager = "pawl"

// Client writes to one cluster with git-committer's credential.
type Client struct{ dynamic dynamic.Interface }

// Connect returns a client for a configured cluster. It reads the credential on each call, so a rotated credential is
// picked up.
func Connect(settings *config.Config, name string) (Client, error) {
	restConfig, err := kubeclient.Config(settings.Cluster(name).WriteAccess())
	if err != nil {
		return Client{}, err
	}
	restConfig.Timeout = settings.Network.Timeout.Std()
	dynamicClient, err := dynamic.NewForConfig(restConfig)
	return Client{dynamic: dynamicClient}, err
}

// Ref identifies one of Flux's objects.
type Ref struct{ APIVersion, Kind, Namespace, Name, UID string }

func (r Ref) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

// writableResources has the resource name of each kind that Pawl may write to.
var writableResources = map[string]string{
	"HelmRelease":   "helmreleases",
	"HelmChart":     "helmcharts",
	"OCIRepository": "ocirepositories",
}

func (c Client) resource(ref Ref) (dynamic.ResourceInterface, error) {
	groupVersion, err := schema.ParseGroupVersion(ref.APIVersion)
	resourceName, isWritable := writableResources[ref.Kind]
	if err != nil || !isWritable || !strings.HasSuffix(groupVersion.Group, ".fluxcd.io") {
		return nil, fmt.Errorf("%s of %s is not a kind that Pawl writes to", ref.Kind, ref.APIVersion)
	}
	return c.dynamic.Resource(groupVersion.WithResource(resourceName)).Namespace(ref.Namespace), nil
}

func (c Client) get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	resource, err := c.resource(ref)
	if err != nil {
		return nil, err
	}
	return resource.Get(ctx, ref.Name, metav1.GetOptions{})
}

func (c Client) patch(
	ctx context.Context, ref Ref, patchType types.PatchType, data []byte, options metav1.PatchOptions,
) error {
	resource, err := c.resource(ref)
	if err != nil {
		return err
	}
	options.FieldManager = fieldManager
	_, err = resource.Patch(ctx, ref.Name, patchType, data, options)
	return err
}

// Annotate sets an annotation, unless the object already has that value. If beforeWrite is not nil, it is called with
// the object's resource version just before the write, and its error cancels the write.
func (c Client) Annotate(
	ctx context.Context, ref Ref, key, value string, beforeWrite func(resourceVersion string) error,
) error {
	object, err := c.get(ctx, ref)
	if err != nil {
		return err
	}
	if object.GetAnnotations()[key] == value {
		return nil
	}
	if beforeWrite != nil {
		if err := beforeWrite(object.GetResourceVersion()); err != nil {
			return err
		}
	}
	mergePatch := map[string]map[string]map[string]string{"metadata": {"annotations": {key: value}}}
	data, _ := json.Marshal(mergePatch) // strings always encode
	return c.patch(ctx, ref, types.MergePatchType, data, metav1.PatchOptions{})
}
