package appset

import (
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// renderApplication returns the Application that a template makes from a set of parameters.
func (r *run) renderApplication(template *yamltree.Node, set *parameters) (*yamltree.Node, *failure) {
	defer r.noteTestedUnknown(set)
	application := newMap(fields{"metadata": template.Get("metadata"), "spec": template.Get("spec")})
	var failed *failure
	if len(set.node.Fields) > 0 {
		application, failed = r.renderer.renderTree(application, set.node)
	}
	if patch := r.set.Spec("templatePatch"); failed == nil && patch != nil {
		application, failed = r.applyTemplatePatch(application, patch, set.node)
	}
	if failed != nil {
		return nil, failed
	}
	if application.Text("metadata", "name") == "" {
		return nil, r.failAt(template.Get("metadata"), "it makes an Application without a name")
	}
	// An Application is always in its ApplicationSet's namespace, and its kind's marker says where it is defined.
	kind := yamltree.NewString("Application")
	kind.Marked = kind.Value + origin.Markers(r.set.Field("kind").Marked)
	metadata := withFields(application.Get("metadata"), fields{"namespace": r.set.Get("metadata", "namespace")})
	return newMap(fields{
		"apiVersion": yamltree.NewString("argoproj.io/v1alpha1"),
		"kind":       kind,
		"metadata":   metadata,
		"spec":       application.Get("spec"),
	}), nil
}

// overBase returns a generator's own template, completed from the ApplicationSet's. Either node may be nil.
func overBase(own, base *yamltree.Node, key string) *yamltree.Node {
	switch {
	case isEmpty(own) && base != nil:
		return base
	case !isMap(own) || !isMap(base) || key == "valuesObject":
		return own
	}
	merged := withFields(own, nil)
	for name, field := range base.Fields {
		merged.Fields[name] = overBase(own.Get(name), field, name)
	}
	return merged
}

// isEmpty reports whether a field has Go's zero value, which Argo CD cannot tell from an absent field.
func isEmpty(node *yamltree.Node) bool {
	if node == nil {
		return true
	}
	return node.IsLeaf() && (node.Value == "" || (node.Kind == yamltree.Bool && !node.IsTrue()))
}

// applyTemplatePatch renders the templatePatch, and merges it into an Application. It cannot change the project.
func (r *run) applyTemplatePatch(application, text, set *yamltree.Node) (*yamltree.Node, *failure) {
	if text.Kind != yamltree.String {
		return nil, r.failAt(text, "templatePatch must be a string")
	}
	rendered, failed := r.renderer.renderString(text, set)
	if failed == nil {
		failed = r.renderer.charge(text, len(rendered.Value)*parseWork)
	}
	if failed != nil {
		return nil, failed
	}
	patch, err := parseYAML(rendered)
	switch {
	case err != nil:
		return nil, r.failAt(text, "templatePatch %v", err)
	case patch.Kind == yamltree.Null:
		return application, nil
	case !isMap(patch):
		return nil, r.failAt(text, "templatePatch must give a mapping")
	}
	for _, source := range append([]*yamltree.Node{patch.Get("spec", "source")}, patch.List("spec", "sources")...) {
		if revision := source.Get("targetRevision"); revision != nil && revision.Kind != yamltree.String {
			return nil, r.failAt(text, "templatePatch gives a targetRevision that is not a string; put it in quotes")
		}
	}
	patched := mergePatch(application, patch)
	spec := withFields(patched.Get("spec"), fields{"project": application.Get("spec", "project")})
	return withFields(patched, fields{"spec": spec}), nil
}

// parseWork is what parsing one byte of YAML counts as.
const parseWork = 8

// mergePatch applies a strategic merge patch. No list of an Application's spec has a merge key, so lists are replaced.
// The result is nil if the patch removes the node.
func mergePatch(node, patch *yamltree.Node) *yamltree.Node {
	const directive = "$patch"
	switch {
	case patch.Kind == yamltree.Null || patch.Text(directive) == "delete":
		return nil
	case !isMap(patch):
		return patch
	case patch.Text(directive) == "replace":
		node = nil
	}
	changes := fields{}
	for key, field := range patch.Fields {
		if key != directive {
			changes[key] = mergePatch(node.Field(key), field)
		}
	}
	return withFields(node, changes)
}
