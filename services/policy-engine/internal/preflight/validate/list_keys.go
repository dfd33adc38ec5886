package validate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// The items of some lists are identified by a key. A strategic merge patch takes the key from the field's tag
// patchMergeKey. Server-side apply mostly uses the same key, and the tables here have the exceptions. client-go has the
// whole schema, but parsing that would slow down the start of each render worker, so only a test reads it.

// applyKeys has the lists whose keys under server-side apply are not their merge key, by TYPE.FIELD.
var applyKeys = map[string][]string{
	"Container.ports":                   {"containerPort", "protocol"},
	"EphemeralContainer.ports":          {"containerPort", "protocol"},
	"ServiceSpec.ports":                 {"port", "protocol"},
	"PodSpec.topologySpreadConstraints": {"topologyKey", "whenUnsatisfiable"},
	"ResourceRequirements.claims":       {"name"},
}

// applySets has the lists of scalars in which server-side apply allows each value once, by TYPE.FIELD.
var applySets = map[string]bool{
	"VolumeMount.bindMountOptions":                           true,
	"ObjectMeta.finalizers":                                  true,
	"CSIDriverSpec.volumeLifecycleModes":                     true,
	"ContainerRestartRuleOnExitCodes.values":                 true,
	"PodFailurePolicyOnExitCodesRequirement.values":          true,
	"ValidatingAdmissionPolicyBindingSpec.validationActions": true,
}

// atomicStructs are the types that server-side apply replaces as a whole.
var atomicStructs = []string{
	"ConfigMapKeySelector", "FileKeySelector", "LabelSelector", "LocalObjectReference", "NodeSelector",
	"NodeSelectorTerm", "ObjectFieldSelector", "ObjectReference", "OwnerReference", "ResourceFieldSelector", "RoleRef",
	"ScopeSelector", "SecretKeySelector", "SecretReference", "ServiceBackendPort", "Subject", "TopologySelectorTerm",
	"TypedLocalObjectReference", "EvictionResponder",
}

func isAtomic(goType reflect.Type) bool {
	return slices.Contains(atomicStructs, goType.Name())
}

// keysUnderApply returns the fields that identify the items of a list under server-side apply, or nil.
func keysUnderApply(owner reflect.Type, name string) []string {
	if keys, isException := applyKeys[owner.Name()+"."+name]; isException {
		return keys
	}
	return strings.Fields(fieldsOf(owner)[name].Tag.Get("patchMergeKey"))
}

// checkListKeys reports the items that server-side apply cannot tell apart. For a patch, it only records that there
// are such items.
func checkListKeys(at place, owner reflect.Type, name string, items []any) {
	if at.report.options.Method != ServerSideApply {
		mergeKey := fieldsOf(owner)[name].Tag.Get("patchMergeKey")
		if mergeKey != "" && !hasDistinctKeys(items, mergeKey) {
			at.report.hasAmbiguousList = true
		}
		return
	}
	keys := keysUnderApply(owner, name)
	if len(keys) == 0 && !applySets[owner.Name()+"."+name] {
		return
	}
	identities := seen{}
	for i, item := range items {
		if item == nil {
			at.index(i).refuse("must not be empty under server-side apply")
			continue
		}
		identity := identify(item, keys)
		if identities[identity] {
			at.index(i).refuseValue(identity, "repeats an earlier item, which server-side apply does not allow")
		}
		identities[identity] = true
	}
}

func hasDistinctKeys(items []any, mergeKey string) bool {
	identities := seen{}
	for _, item := range items {
		fields, _ := item.(Object)
		identity := fmt.Sprint(fields[mergeKey])
		if fields[mergeKey] == nil || identities[identity] {
			return false
		}
		identities[identity] = true
	}
	return true
}

// identify returns an item's keys as text, such as "port=80, protocol=TCP".
func identify(item any, keys []string) string {
	fields, isMap := item.(Object)
	if !isMap {
		return fmt.Sprint(item)
	}
	parts := make([]string, len(keys))
	for i, key := range keys {
		value, isPresent := fields[key]
		if key == "protocol" && !isPresent {
			value = "TCP"
		}
		parts[i] = fmt.Sprintf("%s=%v", key, value)
	}
	return strings.Join(parts, ", ")
}
