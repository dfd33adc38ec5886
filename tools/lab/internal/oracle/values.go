// Package oracle computes with Flux's own code what a cluster would get, so that tests can compare Pawl with it.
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
	documents := append([]byte("---\n"), manifests...)
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(documents))
	for {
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

// Values returns, as JSON, the values that helm-controller would give a release in a cluster that holds objects.
func Values(t *testing.T, release Object, objects []Object) ([]byte, error) {
	t.Helper()
	scheme := runtime.NewScheme()
	world.Must(t, corev1.AddToScheme(scheme))
	cluster := fake.NewClientBuilder().WithScheme(scheme).Build()
	for _, o := range objects {
		if o.GetNamespace() != release.GetNamespace() {
			continue
		}
		switch o.GetKind() {
		case "ConfigMap":
			world.Must(t, cluster.Create(t.Context(), convert[corev1.ConfigMap](t, o)))
		case "Secret":
			world.Must(t, cluster.Create(t.Context(), mergeStringData(convert[corev1.Secret](t, o))))
		}
	}
	spec := convert[helmRelease](t, release).Spec
	values, err := chartutil.ChartValuesFromReferences(
		t.Context(), logr.Discard(), cluster, release.GetNamespace(), spec.Values, spec.ValuesFrom...)
	if err != nil {
		return nil, err
	}
	return json.Marshal(values)
}

type chartValues = map[string]any

// helmRelease is the part of a HelmRelease that determines its values.
type helmRelease struct {
	Spec struct {
		Values     chartValues
		ValuesFrom []meta.ValuesReference
	}
}

func convert[T any](t *testing.T, o Object) *T {
	t.Helper()
	encoded, err := o.MarshalJSON()
	world.Must(t, err)
	converted := new(T)
	world.Must(t, json.Unmarshal(encoded, converted))
	return converted
}

// mergeStringData copies a Secret's stringData into its data, as an API server does.
func mergeStringData(secret *corev1.Secret) *corev1.Secret {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	return secret
}

// NormalizeJSON reformats JSON so that equal values give equal text, with one line for each leaf.
func NormalizeJSON(t *testing.T, encoded []byte) string {
	t.Helper()
	var values chartValues
	world.Must(t, json.Unmarshal(encoded, &values))
	normal, err := json.MarshalIndent(values, "", " ")
	world.Must(t, err)
	return string(normal)
}
