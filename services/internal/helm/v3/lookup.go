package v3

import (
	"context"
	"errors"
	"maps"
	"text/template"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// Helm 3 does not let its caller add template functions, but it does let the caller answer lookup. So a lookup of the
// made-up kind functionsKind returns a map of Go functions, which a template runs with "call".
const (
	functionsKind   = "PawlFunctions"
	functionsLookup = `(lookup "" "` + functionsKind + `" "" "-")`
)

// EngineFunctions returns only a lookup, which answers as Helm's own does with a lookupClient.
func (Renderer) EngineFunctions(
	functions template.FuncMap, lookup func(kind, namespace, name string) map[string]any,
) template.FuncMap {
	return template.FuncMap{
		"lookup": func(_, kind, namespace, name string) map[string]any {
			client := lookupClient{lookup: lookup, functions: functions, kind: kind, namespace: namespace}
			object, _ := client.find(name) // The only error is that there is no such object.
			return LookupResult(object, name)
		},
	}
}

// LookupResult returns what Helm's lookup gives for an object, which may be nil. An empty name asks for a list.
func LookupResult(object map[string]any, name string) map[string]any {
	switch {
	case object == nil:
		return map[string]any{}
	case name == "":
		return map[string]any{"items": []any{object}}
	default:
		return object
	}
}

// lookupClient is the Kubernetes client that Helm's lookup function uses. It never contacts a cluster.
//
// client-go's fake client would not do: it copies objects as JSON, which a map of functions is not.
type lookupClient struct {
	lookup func(kind, namespace, name string) map[string]any
	// functions answers a lookup of functionsKind.
	functions map[string]any
	// kind and namespace narrow the client, as Helm asks before each lookup.
	kind, namespace string
}

// GetClientFor implements engine.ClientProvider. It reports every kind as namespaced.
func (c lookupClient) GetClientFor(_, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	c.kind = kind
	return c, true, nil
}

func (c lookupClient) Namespace(namespace string) dynamic.ResourceInterface {
	c.namespace = namespace
	return c
}

func (c lookupClient) Get(
	_ context.Context, name string, _ metav1.GetOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	object, err := c.find(name)
	return &unstructured.Unstructured{Object: object}, err
}

// List answers a lookup without a name. Its one item is what lookup returns for the empty name.
func (c lookupClient) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	object, err := c.find("")
	return &unstructured.UnstructuredList{Items: []unstructured.Unstructured{{Object: object}}}, err
}

func (c lookupClient) find(name string) (map[string]any, error) {
	if c.kind == functionsKind {
		return maps.Clone(c.functions), nil
	}
	if object := c.lookup(c.kind, c.namespace, name); object != nil {
		return object, nil
	}
	return nil, apierrors.NewNotFound(kubeschema.GroupResource{Resource: c.kind}, name)
}

// The remaining methods complete dynamic.ResourceInterface. Helm's lookup calls none of them.

func (lookupClient) Create(
	context.Context, *unstructured.Unstructured, metav1.CreateOptions, ...string,
) (*unstructured.Unstructured, error) {
	return nil, errors.ErrUnsupported
}

func (lookupClient) Update(
	context.Context, *unstructured.Unstructured, metav1.UpdateOptions, ...string,
) (*unstructured.Unstructured, error) {
	return nil, errors.ErrUnsupported
}

func (lookupClient) UpdateStatus(
	context.Context, *unstructured.Unstructured, metav1.UpdateOptions,
) (*unstructured.Unstructured, error) {
	return nil, errors.ErrUnsupported
}

func (lookupClient) Delete(context.Context, string, metav1.DeleteOptions, ...string) error {
	return errors.ErrUnsupported
}

func (lookupClient) DeleteCollection(context.Context, metav1.DeleteOptions, metav1.ListOptions) error {
	return errors.ErrUnsupported
}

func (lookupClient) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return nil, errors.ErrUnsupported
}

func (lookupClient) Patch(
	context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string,
) (*unstructured.Unstructured, error) {
	return nil, errors.ErrUnsupported
}

func (lookupClient) Apply(
	context.Context, string, *unstructured.Unstructured, metav1.ApplyOptions, ...string,
) (*unstructured.Unstructured, error) {
	return nil, errors.ErrUnsupported
}

func (lookupClient) ApplyStatus(
	context.Context, string, *unstructured.Unstructured, metav1.ApplyOptions,
) (*unstructured.Unstructured, error) {
	return nil, errors.ErrUnsupported
}
