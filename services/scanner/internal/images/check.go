package images

import (
	"cmp"
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// annotationCheck reports the policy annotations that are invalid or have no effect. It runs with the search for
// images, because whether an annotation has an effect depends on the images of its object.
//
// One line may annotate many objects, as commonAnnotations does. It need only have an effect on one of them.
type annotationCheck struct {
	report *release.Report
	// effective has the lines that have an effect on at least one object.
	effective map[annotationLine]bool
	// ineffective has a problem for each line that has no effect on at least one object.
	ineffective map[annotationLine]*pawlv1.Problem
}

type annotationLine struct{ key, file, where string }

func lineOf(a *pawlv1.Annotation) annotationLine {
	return annotationLine{key: a.GetKey(), file: a.GetLocation().GetFile(), where: problem.Where(a.GetLocation())}
}

func newAnnotationCheck(report *release.Report) *annotationCheck {
	return &annotationCheck{
		report:      report,
		effective:   map[annotationLine]bool{},
		ineffective: map[annotationLine]*pawlv1.Problem{},
	}
}

// add checks the annotations of one owner.
func (c *annotationCheck) add(owner *Owner, result treeResult) {
	isRelease := owner.Release != nil
	hasVersions := isRelease || len(result.images) > 0
	if hasVersions {
		c.report.AddAnnotationProblems(result.problems...)
		c.report.AddAdvice(result.advice...)
	}
	for _, a := range owner.Annotations {
		isPlainSecret := a.GetKey() == gitops.PlainKey && owner.Object.ID.Kind == gitops.Secret
		// Flux v1's annotations have other uses on objects without images.
		isForOtherTool := !hasVersions && !strings.HasPrefix(a.GetKey(), "pawl")
		if isPlainSecret || isForOtherTool {
			continue
		}
		line := lineOf(a)
		invalid := policy.Check(a)
		suitsOwner := isRelease || policy.MeaningOf(a.GetKey()).Key != policy.KeyChart
		switch {
		case invalid != nil:
			c.report.AddAnnotationProblems(invalid)
		case hasVersions && result.unmatched[a] != nil:
			c.ineffective[line] = result.unmatched[a]
		case hasVersions && suitsOwner:
			c.effective[line] = true
		case c.ineffective[line] == nil:
			message := fmt.Sprintf("%s has no effect on this %s; it belongs on a HelmRelease, on the OCIRepository "+
				"or HelmChart that one points to, or for images on a workload; with Argo CD, on the Application or "+
				"ApplicationSet that has the chart or the workload", a.GetKey(), owner.Object.Text("kind"))
			c.ineffective[line] = problem.Warning(a.GetLocation(), message)
		}
	}
}

// finish reports the lines that have an effect on no object, and blocks the images that they may have been meant for.
func (c *annotationCheck) finish(uses []*Use) {
	for line, ineffective := range c.ineffective {
		if !c.effective[line] {
			c.report.AddAnnotationProblems(ineffective)
		}
	}
	for _, u := range uses {
		for _, annotation := range u.unmatched {
			if line := lineOf(annotation); !c.effective[line] {
				u.Message.Unresolved = cmp.Or(u.Message.GetUnresolved(), c.ineffective[line])
			}
		}
	}
}
