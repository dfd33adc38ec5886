package gitops

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// IgnoredField is a part of an object that a rule in its Kustomization's spec.ignore covers, or a rule of its
// ApplicationSet. Once the object exists, the controller keeps the cluster's value of that part, whatever git says.
type IgnoredField struct {
	// Node is nil if the object does not have the field.
	Node *yamltree.Node
	// Rule describes the rule, with its location.
	Rule string
}

// IgnoredFields returns a field for each path of each rule that selects the object.
func (o *Object) IgnoredFields() []IgnoredField {
	if o.Details != nil {
		return o.Details.Ignored
	}
	if o.Unit.Source != nil && o.Generator == nil {
		return o.ignoredByApplication()
	}
	kustomization := o.Unit.Kustomization
	if kustomization == nil || o.Generator != nil {
		return nil
	}
	var fields []IgnoredField
	for _, rule := range kustomization.Spec().List("ignore") {
		if !o.isSelectedBy(rule.Get("target")) {
			continue
		}
		for _, pointer := range rule.List("paths") {
			description := fmt.Sprintf("spec.ignore of %s covers %q of %s (%s)",
				kustomization.ID, pointer.Text(), o.ID, problem.Where(kustomization.At(pointer)))
			fields = append(fields, IgnoredField{Node: AtPointer(o.Node, pointer.Text()), Rule: description})
		}
	}
	return fields
}

// isSelectedBy reports whether a rule's target selects the object. Without a target, a rule selects every object. An
// invalid target does too, because Flux then applies nothing.
func (o *Object) isSelectedBy(target *yamltree.Node) bool {
	group, version, hasGroup := strings.Cut(o.Text("apiVersion"), "/")
	if !hasGroup {
		version = group
		group = ""
	}
	values := map[string]string{
		"group": group, "version": version, "kind": o.Text("kind"), "name": o.ID.Name, "namespace": o.ID.Namespace,
	}
	isSelected := true
	for key, value := range values {
		if target.Text(key) == "" {
			continue
		}
		pattern, err := regexp.Compile("^(?:" + target.Text(key) + ")$")
		if err != nil {
			return true
		}
		isSelected = isSelected && pattern.MatchString(value)
	}
	for key, field := range map[string]string{"labelSelector": "labels", "annotationSelector": "annotations"} {
		selector, err := labels.Parse(target.Text(key))
		if err != nil {
			return true
		}
		isSelected = isSelected && selector.Matches(o.appliedMetadata(field))
	}
	return isSelected
}

// appliedMetadata returns the labels or the annotations with which Flux applies the object.
func (o *Object) appliedMetadata(field string) labels.Set {
	kustomization := o.Unit.Kustomization
	applied := labels.Set{}
	for _, entries := range []*yamltree.Node{o.Get("metadata", field), kustomization.Spec("commonMetadata", field)} {
		for _, key := range entries.Keys() {
			applied[key] = entries.Text(key)
		}
	}
	if field == "labels" {
		applied[KustomizationAPI+"name"] = kustomization.ID.Name
		applied[KustomizationAPI+"namespace"] = kustomization.ID.Namespace
	}
	return applied
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// AtPointer returns the node at a JSON pointer, or nil.
func AtPointer(n *yamltree.Node, pointer string) *yamltree.Node {
	if pointer == "" {
		return n
	}
	for step := range strings.SplitSeq(strings.TrimPrefix(pointer, "/"), "/") {
		index, err := strconv.Atoi(step)
		if err == nil && index >= 0 && n != nil && n.Kind == yamltree.List {
			n = n.Item(index)
		} else {
			n = n.Field(pointerEscapes.Replace(step))
		}
	}
	return n
}

// Upstream returns the objects from which a value may reach the object: its generators and their inputs, the
// Kustomizations and Applications above it, and the ConfigMaps and Secrets that hold their variables.
func (o *Object) Upstream() []*Object {
	upstream := o.MadeFrom()
	for u := o.Unit; u != nil && u.Owner() != nil; u = u.Parent {
		upstream = append(upstream, u.Owner())
		upstream = append(upstream, u.variables.inputs...)
	}
	return upstream
}
