package inventory

import (
	"cmp"
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// annotationCheck finds annotations that have no effect. One line may annotate many objects, as
// commonAnnotations does, and need only have an effect on one.
type annotationCheck struct {
	*stock
	effective map[annotationLine]bool
	idle      map[annotationLine]*pawlv1.Problem
}

type annotationLine struct{ key, where string }

func lineOf(a *pawlv1.Annotation) annotationLine {
	return annotationLine{a.GetKey(), problem.Where(a.GetLocation())}
}

func newAnnotationCheck(s *stock) *annotationCheck {
	return &annotationCheck{stock: s, effective: map[annotationLine]bool{}, idle: map[annotationLine]*pawlv1.Problem{}}
}

const plainAnnotation = "pawl.dev/plain"

func (c *annotationCheck) add(o *owner, found images.Found) {
	isRead := o.trail != nil || len(found.Images) > 0
	if isRead {
		c.inventory.AnnotationProblems = append(c.inventory.AnnotationProblems, found.Mistakes...)
		c.inventory.Advice = append(c.inventory.Advice, found.Advice...)
	}
	for _, a := range o.annotations {
		line := lineOf(a)
		meaning := policy.MeaningOf(a.GetKey())
		switch fault := policy.Check(a); {
		case a.GetKey() == plainAnnotation && o.object.ID.Kind == flux.Secret, !isRead && !strings.HasPrefix(a.GetKey(), "pawl"):
		case fault != nil:
			c.inventory.AnnotationProblems = append(c.inventory.AnnotationProblems, fault)
		case found.Unmatched[a] != nil && isRead:
			c.idle[line] = found.Unmatched[a]
		case isRead && (o.trail != nil || meaning.Key != policy.KeyChart):
			c.effective[line] = true
		case c.idle[line] == nil:
			c.idle[line] = problem.Warning(a.GetLocation(), fmt.Sprintf("%s has no effect on this %s; it belongs on a HelmRelease, on the "+
				"OCIRepository or HelmChart that one points to, or for images on a workload", a.GetKey(), o.object.Text("kind")))
		}
	}
}

// misplacedAnnotations returns the policy annotations that an object has somewhere other than metadata.annotations.
// They are listed with the others, so that a misplaced hold puts the pin in error instead of being passed over.
func misplacedAnnotations(o *flux.Object) []*pawlv1.Annotation {
	var found []*pawlv1.Annotation
	add := func(where string, keys *yamltree.Node) {
		for _, key := range keys.Keys() {
			meaning := policy.MeaningOf(key)
			if meaning.Key != "" && !meaning.IsLegacy && o.Get("metadata", "annotations", key) == nil {
				found = append(found, &pawlv1.Annotation{Key: key, Location: o.At(keys.Field(key)), Misplaced: where})
			}
		}
	}
	add("a label", o.Get("metadata", "labels"))
	add("on the pod's template", o.Spec("template", "metadata", "annotations"))
	add("in the chart's template", o.Spec("chart", "metadata", "annotations"))
	add("outside annotations", o.Get("metadata"))
	add("under annotation", o.Get("metadata", "annotation"))
	for _, item := range o.List("metadata", "annotations") {
		add("in a list", item)
	}
	return found
}

// isCollection reports whether an annotation's value was written as a list or a mapping.
func isCollection(o *flux.Object, value *yamltree.Node) bool {
	if value.Kind == yamltree.List || value.Kind == yamltree.Map {
		return true
	}
	site := o.Unit.View.Origin(value)
	return site != nil && site.IsCollection()
}

func (c *annotationCheck) finish() {
	for line, fault := range c.idle {
		if !c.effective[line] {
			c.inventory.AnnotationProblems = append(c.inventory.AnnotationProblems, fault)
		}
	}
	for _, u := range c.uses {
		for _, stray := range u.Strays {
			if line := lineOf(stray); !c.effective[line] {
				u.image.Unresolved = cmp.Or(u.image.GetUnresolved(), c.idle[line])
			}
		}
	}
}
