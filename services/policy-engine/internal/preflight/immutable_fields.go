package preflight

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// immutableField is a field that the API server does not let an update change.
type immutableField struct {
	// name is the field's keys, joined with dots.
	name string
	// defaultValue is what the API server sets if the field is absent.
	defaultValue string
	// isRefused is set for a field that may change in some ways. If it is nil, every change is refused.
	isRefused func(fieldChange) bool
	// normalize is set for a field that the API server normalizes before it compares.
	normalize func(manifest.Value) string
}

// fieldChange is a change to one field of an object. from and to are normalized.
type fieldChange struct {
	before, after *manifest.Object
	name          string
	from, to      string
}

// immutableFields has the immutable fields of each kind.
var immutableFields = map[string][]immutableField{
	"Deployment": {{name: "spec.selector"}},
	"DaemonSet":  {{name: "spec.selector"}},
	"ReplicaSet": {{name: "spec.selector"}},
	"StatefulSet": {
		{name: "spec.selector"},
		{name: "spec.serviceName"},
		{name: "spec.podManagementPolicy", defaultValue: "OrderedReady"},
		{name: "spec.volumeClaimTemplates", normalize: normalizeClaimTemplates},
	},
	"Job": {
		{name: "spec.selector"},
		{name: "spec.template"},
		{name: "spec.completions", defaultValue: "1"},
		{name: "spec.completionMode", defaultValue: "NonIndexed"},
		{name: "spec.podFailurePolicy"},
	},
	"Service": {{name: "spec.clusterIP", isRefused: isClusterIPChangeRefused}},
	"PersistentVolumeClaim": {
		{name: "spec.accessModes"},
		{name: "spec.storageClassName"},
		{name: "spec.volumeMode", defaultValue: "Filesystem"},
		{name: "spec.volumeName"},
		{name: "spec.selector"},
		{name: "spec.resources.requests.storage", isRefused: shrinksStorage},
	},
	"RoleBinding":        {{name: "roleRef.kind"}, {name: "roleRef.name"}},
	"ClusterRoleBinding": {{name: "roleRef.name"}},
	"Secret": {
		{name: "type", defaultValue: "Opaque"},
		{name: "data", isRefused: changesImmutableData},
		{name: "stringData", isRefused: changesImmutableData},
	},
	"ConfigMap": {
		{name: "data", isRefused: changesImmutableData},
		{name: "binaryData", isRefused: changesImmutableData},
	},
	"StorageClass": {
		{name: "provisioner"},
		{name: "parameters"},
		{name: "reclaimPolicy", defaultValue: "Delete"},
		{name: "volumeBindingMode", defaultValue: "Immediate"},
	},
	"PriorityClass": {
		{name: "value", defaultValue: "0"},
		{name: "preemptionPolicy", defaultValue: "PreemptLowerPriority"},
	},
	"IngressClass": {{name: "spec.controller"}},
	"RuntimeClass": {{name: "handler"}},
	"CSIDriver": {
		{name: "spec.attachRequired", defaultValue: "true"},
		{name: "spec.volumeLifecycleModes", defaultValue: `["Persistent"]`},
	},
	"CustomResourceDefinition": {{name: "spec.scope"}, {name: "spec.names.kind"}},
}

// refusedChanges returns the fields for which the API server would refuse to update an object.
func refusedChanges(before, after *manifest.Object) []path {
	if before.ID.Kind == "Job" && before.Get("spec", "ttlSecondsAfterFinished").Raw != nil {
		return nil // The Job has been deleted by the time of the upgrade, so Helm creates it anew.
	}
	var refused []path
	for _, field := range immutableFields[before.ID.Kind] {
		at := path(strings.Split(field.name, "."))
		change := fieldChange{
			before: before,
			after:  after,
			name:   field.name,
			from:   field.comparedText(before.Get(at...)),
			to:     field.comparedText(after.Get(at...)),
		}
		if change.from == change.to {
			continue
		}
		if field.isRefused == nil || field.isRefused(change) {
			refused = append(refused, at)
		}
	}
	return refused
}

// comparedText returns the field's content in the form in which the API server would compare it.
func (f immutableField) comparedText(content manifest.Value) string {
	if f.normalize != nil {
		return cmp.Or(f.normalize(content), f.defaultValue)
	}
	return cmp.Or(content.Pruned().Text(), f.defaultValue)
}

// changesImmutableData reports whether the stored data of a Secret or ConfigMap with "immutable: true" changes.
func changesImmutableData(change fieldChange) bool {
	if change.before.Text("immutable") != "true" {
		return false
	}
	storedField := change.name
	if storedField == "stringData" {
		storedField = "data"
	}
	before := withEncodedStringData(change.before.Value)
	after := withEncodedStringData(change.after.Value)
	return before.Text(storedField) != after.Text(storedField)
}

// isClusterIPChangeRefused allows a Service to leave its clusterIP out, or to change to or from the type ExternalName.
// A headless Service can never change to a type that needs an address.
func isClusterIPChangeRefused(change fieldChange) bool {
	typeBefore := change.before.Text("spec", "type")
	typeAfter := change.after.Text("spec", "type")
	needsAddress := typeAfter == "NodePort" || typeAfter == "LoadBalancer"
	if change.from == "None" && needsAddress {
		return true
	}
	return change.to != "" && typeBefore != "ExternalName" && typeAfter != "ExternalName"
}

func shrinksStorage(change fieldChange) bool {
	before, beforeErr := resource.ParseQuantity(change.from)
	after, afterErr := resource.ParseQuantity(change.to)
	return beforeErr == nil && afterErr == nil && after.Cmp(before) < 0
}

// normalizeClaimTemplates drops the fields that the API server ignores, fills in the default volume mode, and writes
// each size in bytes.
func normalizeClaimTemplates(templates manifest.Value) string {
	volumeModePath := path{"spec", "volumeMode"}
	sizePath := path{"spec", "resources", "requests", "storage"}
	var claims []string
	for _, claim := range templates.Items() {
		for _, ignored := range []path{{"apiVersion"}, {"kind"}, {"status"}} {
			claim = ignored.removeFrom(claim)
		}
		volumeMode := cmp.Or(claim.Text(volumeModePath...), "Filesystem")
		claim = volumeModePath.setIn(claim, manifest.Value{Raw: volumeMode})
		if size, err := resource.ParseQuantity(claim.Text(sizePath...)); err == nil {
			claim = sizePath.setIn(claim, manifest.Value{Raw: size.Value()})
		}
		claims = append(claims, claim.Pruned().Text())
	}
	return strings.Join(claims, ",")
}
