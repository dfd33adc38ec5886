//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const leastValues = "image: {repository: registry.example/pawl}\nrepositories: [{url: 'https://git.example/fleet.git', secret: fleet-git}]\n"

var checkout, _ = filepath.Abs("../../..")

// helm runs a command on the chart, in the namespace pawl. Later values override earlier ones, and those leastValues.
func helm(t *testing.T, command string, values ...string) world.Result {
	t.Helper()
	need(t, "helm")
	args := append(strings.Fields(command), filepath.Join(checkout, "deploy/helm/pawl"), "--namespace=pawl")
	for _, content := range append([]string{leastValues}, values...) {
		dir := t.TempDir()
		world.Files{"values.yaml": content}.Write(t, dir)
		args = append(args, "--values", filepath.Join(dir, "values.yaml"))
	}
	return world.Run(t, bin, "helm", args...)
}

func succeeded(t *testing.T, result world.Result) string {
	t.Helper()
	if result.Code != 0 {
		t.Fatalf("exit %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// rendered is manifests, and by name the objects in them that the tests look into.
type rendered struct {
	text string
	// workloads has the Deployments too, whose replicas and template read the same.
	workloads  map[string]appsv1.StatefulSet
	configMaps map[string]corev1.ConfigMap
	secrets    map[string]corev1.Secret
	services   map[string]corev1.Service
	policies   map[string]networkingv1.NetworkPolicy
	roles      map[string]rbacv1.ClusterRole
}

func render(t *testing.T, values ...string) *rendered {
	t.Helper()
	return parseManifests(t, succeeded(t, helm(t, "template pawl --kube-version=1.34", values...)))
}

func parseManifests(t *testing.T, text string) *rendered {
	t.Helper()
	return &rendered{
		text: text, workloads: objects[appsv1.StatefulSet](t, text, "Deployment StatefulSet"), configMaps: objects[corev1.ConfigMap](t, text, "ConfigMap"),
		secrets: objects[corev1.Secret](t, text, "Secret"), services: objects[corev1.Service](t, text, "Service"),
		policies: objects[networkingv1.NetworkPolicy](t, text, "NetworkPolicy"), roles: objects[rbacv1.ClusterRole](t, text, "ClusterRole Role"),
	}
}

func objects[T any](t *testing.T, text, kinds string) map[string]T {
	t.Helper()
	found := map[string]T{}
	for document := range strings.SplitSeq(text, "\n---\n") {
		var head metav1.PartialObjectMetadata
		var object T
		world.Must(t, yaml.Unmarshal([]byte(document), &head))
		if strings.Contains(" "+kinds+" ", " "+head.Kind+" ") {
			world.Must(t, yaml.Unmarshal([]byte(document), &object))
			found[head.Name] = object
		}
	}
	return found
}

// supply adds a Secret that the user would have made.
func (r *rendered) supply(name string, files world.Files) {
	secret := corev1.Secret{Data: map[string][]byte{}}
	for key, content := range files {
		secret.Data[key] = []byte(content)
	}
	r.secrets[name] = secret
}

func (r *rendered) secret(name, key string) string { return string(r.secrets[name].Data[key]) }
