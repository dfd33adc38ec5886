//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// minimalValues has only the values that the chart requires.
const minimalValues = `image: {repository: registry.example/pawl}
repositories: [{url: 'https://git.example/fleet.git', secret: fleet-git}]
`

// helm runs a Helm command on the chart, in the namespace pawl. Each of values is the content of a values file, and
// overrides minimalValues and the files before it.
func helm(t *testing.T, command string, values ...string) world.Result {
	t.Helper()
	skipUnlessInstalled(t, "helm")
	args := append(strings.Fields(command), filepath.Join(repoRoot, "deploy/helm/pawl"), "--namespace=pawl")
	for _, content := range append([]string{minimalValues}, values...) {
		dir := t.TempDir()
		world.Files{"values.yaml": content}.Write(t, dir)
		args = append(args, "--values", filepath.Join(dir, "values.yaml"))
	}
	return world.Run(t, binDir, "helm", args...)
}

// manifests is a stream of YAML documents, with the objects that the tests inspect indexed by name.
type manifests struct {
	text string
	// workloads has the StatefulSets and the Deployments. A Deployment's replicas and template decode the same way.
	workloads  map[string]appsv1.StatefulSet
	configMaps map[string]corev1.ConfigMap
	secrets    map[string]corev1.Secret
	services   map[string]corev1.Service
	policies   map[string]networkingv1.NetworkPolicy
	roles      map[string]rbacv1.ClusterRole
}

// render runs helm template, which must succeed.
func render(t *testing.T, values ...string) *manifests {
	t.Helper()
	return parseManifests(t, mustSucceed(t, helm(t, "template pawl --kube-version=1.34", values...)))
}

func parseManifests(t *testing.T, text string) *manifests {
	t.Helper()
	return &manifests{
		text:       text,
		workloads:  decodeObjects[appsv1.StatefulSet](t, text, "Deployment", "StatefulSet"),
		configMaps: decodeObjects[corev1.ConfigMap](t, text, "ConfigMap"),
		secrets:    decodeObjects[corev1.Secret](t, text, "Secret"),
		services:   decodeObjects[corev1.Service](t, text, "Service"),
		policies:   decodeObjects[networkingv1.NetworkPolicy](t, text, "NetworkPolicy"),
		roles:      decodeObjects[rbacv1.ClusterRole](t, text, "ClusterRole", "Role"),
	}
}

// decodeObjects returns the objects of the given kinds in a stream of YAML documents, by name.
func decodeObjects[T any](t *testing.T, text string, kinds ...string) map[string]T {
	t.Helper()
	found := map[string]T{}
	for document := range strings.SplitSeq(text, "\n---\n") {
		var head metav1.PartialObjectMetadata
		var object T
		world.Must(t, yaml.Unmarshal([]byte(document), &head))
		if slices.Contains(kinds, head.Kind) {
			world.Must(t, yaml.Unmarshal([]byte(document), &object))
			found[head.Name] = object
		}
	}
	return found
}

// addSecret adds a Secret that the user would have created.
func (m *manifests) addSecret(name string, files world.Files) {
	secret := corev1.Secret{Data: map[string][]byte{}}
	for key, content := range files {
		secret.Data[key] = []byte(content)
	}
	m.secrets[name] = secret
}

func (m *manifests) secretValue(name, key string) string { return string(m.secrets[name].Data[key]) }

// mayReach reports whether the network policies let one pod connect to a port of another pod. Both pods are in the
// namespace pawl, and are given by their labels.
func (m *manifests) mayReach(from, to labels.Set, port int) bool {
	allowsEgress := func(rule networkingv1.NetworkPolicyEgressRule) bool {
		return allowsPort(rule.Ports, port) && allowsPeer(rule.To, to)
	}
	allowsIngress := func(rule networkingv1.NetworkPolicyIngressRule) bool {
		return allowsPort(rule.Ports, port) && allowsPeer(rule.From, from)
	}
	for _, policy := range m.policies {
		spec := policy.Spec
		if selects(&spec.PodSelector, from) && !slices.ContainsFunc(spec.Egress, allowsEgress) {
			return false
		}
		if selects(&spec.PodSelector, to) && !slices.ContainsFunc(spec.Ingress, allowsIngress) {
			return false
		}
	}
	return true
}

// allowsPort reports whether a rule's ports include port. A rule with no ports allows every port.
func allowsPort(ports []networkingv1.NetworkPolicyPort, port int) bool {
	for _, allowed := range ports {
		if allowed.Port.IntValue() == port {
			return true
		}
	}
	return len(ports) == 0
}

// allowsPeer reports whether a rule's peers include a pod of the namespace pawl. A rule with no peers allows every pod.
func allowsPeer(peers []networkingv1.NetworkPolicyPeer, podLabels labels.Set) bool {
	namespaceLabels := labels.Set{corev1.LabelMetadataName: "pawl"}
	for _, peer := range peers {
		isSelected := selects(peer.PodSelector, podLabels) && selects(peer.NamespaceSelector, namespaceLabels)
		if peer.IPBlock == nil && isSelected {
			return true
		}
	}
	return len(peers) == 0
}

// selects reports whether a selector's matchLabels match a set of labels. A nil selector matches every set.
func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	return selector == nil || labels.SelectorFromSet(selector.MatchLabels).Matches(set)
}
