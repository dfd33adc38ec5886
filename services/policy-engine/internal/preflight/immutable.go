package preflight

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// fixedFields are those that the API server does not let change, each with "=" and its default if it has one.
var fixedFields = map[string][]string{
	"Deployment": {"spec.selector"}, "DaemonSet": {"spec.selector"}, "ReplicaSet": {"spec.selector"},
	"StatefulSet":           {"spec.selector", "spec.serviceName", "spec.podManagementPolicy=OrderedReady", "spec.volumeClaimTemplates"},
	"Job":                   {"spec.selector", "spec.template", "spec.completions=1", "spec.completionMode=NonIndexed", "spec.podFailurePolicy"},
	"Service":               {"spec.clusterIP"},
	"PersistentVolumeClaim": {"spec.accessModes", "spec.storageClassName", "spec.volumeMode=Filesystem", "spec.volumeName", "spec.selector", "spec.resources.requests.storage"},
	"RoleBinding":           {"roleRef.kind", "roleRef.name"}, "ClusterRoleBinding": {"roleRef.name"},
	"Secret": {"type=Opaque", "data", "stringData"}, "ConfigMap": {"data", "binaryData"},
	"StorageClass":             {"provisioner", "parameters", "reclaimPolicy=Delete", "volumeBindingMode=Immediate"},
	"PriorityClass":            {"value=0", "preemptionPolicy=PreemptLowerPriority"},
	"IngressClass":             {"spec.controller"},
	"RuntimeClass":             {"handler"},
	"CSIDriver":                {"spec.attachRequired=true", `spec.volumeLifecycleModes=["Persistent"]`},
	"CustomResourceDefinition": {"spec.scope", "spec.names.kind"},
}

// refusedChanges returns the fields on which an upgrade of an object would fail.
func refusedChanges(was, now *manifest.Object) []path {
	if was.ID.Kind == "Job" && was.Get("spec", "ttlSecondsAfterFinished").Raw != nil {
		return nil // it is gone by then, and is made anew
	}
	var refused []path
	for _, written := range fixedFields[was.ID.Kind] {
		name, fallback, _ := strings.Cut(written, "=")
		field := path(strings.Split(name, "."))
		from := cmp.Or(normal(was.Get(field...), name), fallback)
		to := cmp.Or(normal(now.Get(field...), name), fallback)
		if from != to && isRefused(was, now, name, from, to) {
			refused = append(refused, field)
		}
	}
	return refused
}

// isRefused has the fields that may change in some ways.
func isRefused(was, now *manifest.Object, name, from, to string) bool {
	switch name {
	case "data", "stringData", "binaryData":
		stored := strings.Replace(name, "stringData", "data", 1)
		return was.Text("immutable") == "true" && asStored(was.Value).Text(stored) != asStored(now.Value).Text(stored)
	case "spec.clusterIP":
		needsAddress := from == "None" && slices.Contains([]string{"NodePort", "LoadBalancer"}, now.Text("spec", "type"))
		return needsAddress || to != "" && !slices.Contains([]string{was.Text("spec", "type"), now.Text("spec", "type")}, "ExternalName")
	case "spec.resources.requests.storage":
		before, beforeErr := resource.ParseQuantity(from)
		after, afterErr := resource.ParseQuantity(to)
		return beforeErr == nil && afterErr == nil && after.Cmp(before) < 0
	}
	return true
}

// normal spells a field as the API server would compare it.
func normal(field manifest.Value, name string) string {
	if name != "spec.volumeClaimTemplates" {
		return field.Pruned().Text()
	}
	var claims []string
	for _, claim := range field.Items() {
		for _, ignored := range []path{{"apiVersion"}, {"kind"}, {"status"}} {
			claim = ignored.without(claim)
		}
		claim = path{"spec", "volumeMode"}.with(claim, manifest.Value{Raw: cmp.Or(claim.Text("spec", "volumeMode"), "Filesystem")})
		size := path{"spec", "resources", "requests", "storage"}
		if quantity, err := resource.ParseQuantity(claim.Text(size...)); err == nil {
			claim = size.with(claim, manifest.Value{Raw: quantity.Value()})
		}
		claims = append(claims, claim.Pruned().Text())
	}
	return strings.Join(claims, ",")
}
