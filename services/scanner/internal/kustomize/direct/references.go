package direct

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// At the end of a build, kustomize updates the fields in which one object names another. No step of this package
// renames an object that can be named, so a field that holds only a name stays as it is. But kustomize may add a
// namespace to a reference that is a mapping, and it fails if the way to a reference has an unexpected shape.

var (
	// referrerKinds are the kinds in which kustomize looks for references.
	referrerKinds = setOf(`APIService ClusterRole ClusterRoleBinding CronJob DaemonSet Deployment
		HorizontalPodAutoscaler Ingress Job MutatingWebhookConfiguration Node PersistentVolume PersistentVolumeClaim
		Pod PodTemplate ReplicaSet ReplicationController Role RoleBinding Service ServiceAccount StatefulSet
		StorageClass ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration`)
	// parentKeys are the keys on the way to a reference, in any of those kinds.
	parentKeys = setOf(`azureFile backend configMap configMapKeyRef configMapRef containers defaultBackend env envFrom
		http imagePullSecrets initContainers jobTemplate parameters paths persistentVolumeClaim projected roleRef
		rules scaleTargetRef secret secretKeyRef secretRef service sources spec template tls valueFrom
		volumeClaimTemplates volumes`)
	// referenceKeys are the keys that hold the name of another object.
	referenceKeys = setOf(`adminSecretName claimName ingressClassName name policyName priorityClassName resourceNames
		secretName serviceAccountName serviceName storageClassName userSecretName volumeName`)
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// referencesStayUnchanged reports whether kustomize would neither change a reference nor fail on it.
func (s *Objects) referencesStayUnchanged() bool {
	// Kustomize looks only at the objects that have an earlier ID.
	accounts := map[string]bool{}
	for _, o := range s.list {
		if o.id.kind == "ServiceAccount" && len(o.earlierIDs) > 0 {
			accounts[o.id.name] = true
		}
	}
	for _, o := range s.list {
		if referrerKinds[o.id.kind] && (mayGetNamespaceOfTarget(o, accounts) || !hasUsualReferences(o.node)) {
			return false
		}
	}
	return true
}

// mayGetNamespaceOfTarget reports whether an object may have a reference that is a mapping, and that kustomize changes.
func mayGetNamespaceOfTarget(o *object, accounts map[string]bool) bool {
	switch o.id.kind {
	case "Node", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return true
	case "StorageClass":
		return !isAbsentOrStringMap(o.node.Field("parameters"))
	case "RoleBinding", "ClusterRoleBinding":
		namesAccount := func(subject *yamltree.Node) bool { return accounts[subject.Text("name")] }
		return !hasUsualSubjects(o.node) || slices.ContainsFunc(o.node.List("subjects"), namesAccount)
	default:
		return false
	}
}

func hasUsualSubjects(binding *yamltree.Node) bool {
	subjects := binding.Field("subjects")
	if subjects == nil {
		return true
	}
	for _, subject := range subjects.Items {
		if !isAbsentOrStringMap(subject) || subject.Text("name") == "" {
			return false
		}
	}
	return subjects.Kind == yamltree.List
}

// hasUsualReferences reports whether a node is a collection, with only collections on the way to any references below
// it, and only scalars as those references.
func hasUsualReferences(node *yamltree.Node) bool {
	for key, field := range node.Fields {
		if parentKeys[key] && !hasUsualReferences(field) || referenceKeys[key] && !holdsOnlyNames(field) {
			return false
		}
	}
	for _, item := range node.Items {
		if !hasUsualReferences(item) {
			return false
		}
	}
	return node.Kind == yamltree.Null || isCollection(node)
}

func holdsOnlyNames(node *yamltree.Node) bool {
	return node.Kind != yamltree.Map && !slices.ContainsFunc(node.Items, isCollection)
}

func isCollection(node *yamltree.Node) bool {
	return node.Kind == yamltree.Map || node.Kind == yamltree.List
}
