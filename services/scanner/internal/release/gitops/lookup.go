package gitops

import (
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Variable returns the value that the unit substitutes for a variable, or nil if the variable is not set.
func (u *Unit) Variable(name string) *yamltree.Node {
	if u.variables == nil || u.variables.values[name].value == "" {
		return nil
	}
	found := u.variables.values[name]
	return &yamltree.Node{Kind: yamltree.String, Value: found.value, Marked: found.traced}
}

// VariableInputs returns the objects of the unit's substituteFrom that are known, from weakest to strongest.
func (u *Unit) VariableInputs() []*Object {
	if u.variables == nil {
		return nil
	}
	return u.variables.inputs
}

// configMapReferences are the keys under which workloads and releases name a ConfigMap.
var configMapReferences = []string{"configMap", "configMapRef", "configMapKeyRef", "valuesFrom"}

// ReadsConfigMap reports whether a workload or a release names a ConfigMap.
func (o *Object) ReadsConfigMap(configMap *Object) bool {
	if o.NamespaceOrDefault() != configMap.NamespaceOrDefault() {
		return false
	}
	for at, leaf := range o.Spec().Leaves() {
		if leaf.Value != configMap.ID.Name {
			continue
		}
		isReference := func(key string) bool { return slices.Contains(configMapReferences, key) }
		if keys := at.Keys(); slices.ContainsFunc(keys, isReference) && keys[len(keys)-1] == "name" {
			return true
		}
	}
	return false
}
