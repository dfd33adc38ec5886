// Package oracle asks Flux's own code what a cluster would get, for tests to compare with.
package oracle

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// Object is any Kubernetes object.
type Object = *unstructured.Unstructured

// Decode reads YAML documents as an API server's clients do.
func Decode(t *testing.T, manifests []byte) []Object {
	t.Helper()
	var objects []Object
	// The separator keeps a first document in flow style from being taken for JSON.
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(append([]byte("---\n"), manifests...))); ; {
		o := &unstructured.Unstructured{}
		err := decoder.Decode(&o.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		world.Must(t, err)
		if o.Object != nil {
			objects = append(objects, o)
		}
	}
}

// Values returns the JSON that helm-controller would give a release in a cluster that has objects.
func Values(t *testing.T, release Object, objects []Object) ([]byte, error) {
	t.Helper()
	scheme := runtime.NewScheme()
	world.Must(t, corev1.AddToScheme(scheme))
	cluster := fake.NewClientBuilder().WithScheme(scheme).Build()
	for _, o := range objects {
		switch {
		case o.GetNamespace() != release.GetNamespace():
		case o.GetKind() == "ConfigMap":
			world.Must(t, cluster.Create(t.Context(), convert[corev1.ConfigMap](t, o)))
		case o.GetKind() == "Secret":
			world.Must(t, cluster.Create(t.Context(), stored(convert[corev1.Secret](t, o))))
		}
	}
	spec := convert[struct {
		Spec struct {
			Values     chartValues
			ValuesFrom []meta.ValuesReference
		}
	}](t, release).Spec
	values, err := chartutil.ChartValuesFromReferences(t.Context(), logr.Discard(), cluster, release.GetNamespace(), spec.Values, spec.ValuesFrom...)
	if err != nil {
		return nil, err
	}
	return json.Marshal(values)
}

type chartValues = map[string]any

func convert[T any](t *testing.T, o Object) *T {
	t.Helper()
	spelled, err := o.MarshalJSON()
	world.Must(t, err)
	converted := new(T)
	world.Must(t, json.Unmarshal(spelled, converted))
	return converted
}

// stored does what an API server does with stringData.
func stored(secret *corev1.Secret) *corev1.Secret {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	return secret
}

// Normal respells JSON so that equal values are equal texts, a line for each leaf.
func Normal(t *testing.T, spelled []byte) string {
	t.Helper()
	var values chartValues
	world.Must(t, json.Unmarshal(spelled, &values))
	normal, err := json.MarshalIndent(values, "", " ")
	world.Must(t, err)
	return string(normal)
}
