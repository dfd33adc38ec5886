package release

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// PolicyAnnotations returns the policy annotations of a release's object, or of a workload. It includes misplaced
// annotations, so that a misplaced hold puts the pin in error instead of being ignored.
func PolicyAnnotations(o *gitops.Object) []*pawlv1.Annotation {
	var found []*pawlv1.Annotation
	annotations := o.Get("metadata", "annotations")
	for _, key := range annotations.Keys() {
		if !policy.IsAnnotation(key) {
			continue
		}
		value := annotations.Field(key)
		found = append(found, &pawlv1.Annotation{
			Key:      key,
			Value:    o.AsWritten(value),
			Location: o.At(value),
			NotText:  isCollection(o, value),
		})
	}
	return append(found, misplacedAnnotations(o)...)
}

// ApplicationOf returns the Application that an object is, or that applies it. It returns nil if there is none.
func ApplicationOf(o *gitops.Object) *gitops.Object {
	for _, candidate := range []*gitops.Object{o, o.Unit.Owner()} {
		if candidate != nil && candidate.ID.Kind == gitops.Application {
			return candidate
		}
	}
	return nil
}

// AnnotatedGenerator returns an object's generator if the generator's own annotations apply to the object, or nil.
func AnnotatedGenerator(o *gitops.Object) *gitops.Object {
	if o.Generator != nil && o.Generator.ID.Kind == gitops.ApplicationSet {
		return o.Generator
	}
	return nil
}

// InheritedAnnotations returns the policy annotations that apply to an object, from weakest to strongest. An
// Application inherits those of its ApplicationSet, and a workload those of its Application.
func InheritedAnnotations(o *gitops.Object) []*pawlv1.Annotation {
	parent := AnnotatedGenerator(o)
	if !o.ID.Kind.IsForArgoCD() {
		parent = ApplicationOf(o)
	}
	if parent == nil {
		return PolicyAnnotations(o)
	}
	return append(InheritedAnnotations(parent), PolicyAnnotations(o)...)
}

// misplacedAnnotations returns the policy annotations that an object has somewhere other than metadata.annotations.
func misplacedAnnotations(o *gitops.Object) []*pawlv1.Annotation {
	var found []*pawlv1.Annotation
	add := func(where string, keys *yamltree.Node) {
		for _, key := range keys.Keys() {
			meaning := policy.MeaningOf(key)
			if meaning.Key != "" && !meaning.IsFluxV1 && o.Get("metadata", "annotations", key) == nil {
				found = append(found, &pawlv1.Annotation{Key: key, Location: o.At(keys.Field(key)), Misplaced: where})
			}
		}
	}
	add("a label", o.Get("metadata", "labels"))
	if o.ID.Kind != gitops.ApplicationSet { // its template's annotations become those of its Applications
		add("on the pod's template", o.Spec("template", "metadata", "annotations"))
	}
	add("in the chart's template", o.Spec("chart", "metadata", "annotations"))
	add("outside annotations", o.Get("metadata"))
	add("under annotation", o.Get("metadata", "annotation"))
	for _, item := range o.List("metadata", "annotations") {
		add("in a list", item)
	}
	return found
}

// isCollection reports whether an annotation's value was written as a list or a mapping.
func isCollection(o *gitops.Object, value *yamltree.Node) bool {
	if value.Kind == yamltree.List || value.Kind == yamltree.Map {
		return true
	}
	site := o.Unit.View.Origin(value)
	return site != nil && site.IsCollection()
}
