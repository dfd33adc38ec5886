package inventory

import (
	"cmp"
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/doc"
	"github.com/pawl-dev/pawl/services/scanner/internal/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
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
		c.inventory.Mistakes, c.inventory.Advice = append(c.inventory.Mistakes, found.Mistakes...), append(c.inventory.Advice, found.Advice...)
	}
	for _, a := range o.annotations {
		line, meaning := lineOf(a), policy.MeaningOf(a.GetKey())
		switch fault := policy.Check(a); {
		case a.GetKey() == plainAnnotation && o.object.ID.Kind == flux.Secret, !isRead && !strings.HasPrefix(a.GetKey(), "pawl"):
		case fault != nil:
			c.inventory.Mistakes = append(c.inventory.Mistakes, fault)
		case found.Unmatched[a] != nil && isRead:
			c.idle[line] = found.Unmatched[a]
		case isRead && (o.trail != nil || meaning.Key != policy.KeyChart):
			c.effective[line] = true
		case c.idle[line] == nil:
			c.idle[line] = problem.Warning(a.GetLocation(), fmt.Sprintf("%s has no effect on this %s; it belongs on a HelmRelease, on the "+
				"OCIRepository or HelmChart that one points to, or for images on a workload", a.GetKey(), o.object.Text("kind")))
		}
	}
	c.findMisplaced(o.object, "a label", o.object.Get("metadata", "labels"))
	c.findMisplaced(o.object, "on the pod's template", o.object.Spec("template", "metadata", "annotations"))
	c.findMisplaced(o.object, "in the chart's template", o.object.Spec("chart", "metadata", "annotations"))
}

func (c *annotationCheck) findMisplaced(o *flux.Object, where string, keys *doc.Node) {
	for _, key := range keys.Keys() {
		meaning, at := policy.MeaningOf(key), o.At(keys.Field(key))
		if meaning.Key != "" && !meaning.IsLegacy && o.Get("metadata", "annotations", key) == nil {
			c.inventory.Mistakes = append(c.inventory.Mistakes, problem.Error(at, fmt.Sprintf("%s is %s, where it has no effect; move it to metadata.annotations", key, where)))
		}
	}
}

func (c *annotationCheck) finish() {
	for line, fault := range c.idle {
		if !c.effective[line] {
			c.inventory.Mistakes = append(c.inventory.Mistakes, fault)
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
