package operator

import (
	"errors"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

var errNoSelector = errors.New("each item of inputsFrom needs a name or a valid selector")

// failure is why a ResourceSet cannot be expanded.
type failure struct {
	at    *pawlv1.Location
	cause string
}

// resourceSets expands ResourceSets.
type resourceSets struct{}

func (resourceSets) Kind() gitops.Kind { return gitops.ResourceSet }

func (resourceSets) Inputs(set *gitops.Object) (inputs []*gitops.Object, generates bool) {
	references := set.Spec().List("inputsFrom")
	if len(references) == 0 {
		return nil, true
	}
	providers := set.Unit.Cluster.OfKind(gitops.InputProvider, set.ID.Namespace)
	for _, reference := range references {
		matches, _ := selected(reference, providers) // Expand reports an invalid reference.
		inputs = append(inputs, matches...)
	}
	return inputs, true
}

func (resourceSets) Expand(set *gitops.Object, providers []*gitops.Object) *gitops.Expansion {
	found, failed := readInputs(set, providers)
	if failed != nil {
		return failedExpansion(set, providers, failed)
	}
	r := newRenderer(set)
	objects, failed := r.renderSteps(found.sets)
	if failed != nil {
		return failedExpansion(set, providers, failed)
	}

	expansion := &gitops.Expansion{PausedAt: pausedAt(append([]*gitops.Object{set}, providers...)...)}
	for _, object := range objects {
		expansion.Objects = append(expansion.Objects, withCommonMetadata(object, set.Spec("commonMetadata")))
	}
	if r.engine.HasTestedUnknown {
		message := set.ID.String() + " has a condition on a value that comes from a Secret or is not in git"
		expansion.Uncertainty = problem.Warning(set.At(), message)
		expansion.Problems = append(expansion.Problems, expansion.Uncertainty)
	}
	templates := []*yamltree.Node{set.Spec("resources"), set.Spec("resourcesTemplate"), set.Spec("steps")}
	for _, unknown := range found.unknown {
		expansion.Problems = append(expansion.Problems, unknown)
		expansion.Gaps = append(expansion.Gaps, gitops.Gap{Cause: unknown, Sources: templates})
	}
	return expansion
}

// failedExpansion has no objects, because the operator applies nothing of a ResourceSet that it cannot build.
func failedExpansion(set *gitops.Object, providers []*gitops.Object, failed *failure) *gitops.Expansion {
	cause := problem.ErrorHidingPins(failed.at, fmt.Sprintf("%s cannot be expanded: %s", set.ID, failed.cause))
	gap := gitops.Gap{Cause: cause, Sources: []*yamltree.Node{set.Spec()}}
	for _, provider := range providers {
		gap.Sources = append(gap.Sources, provider.Spec("defaultValues"))
	}
	return &gitops.Expansion{Problems: []*pawlv1.Problem{cause}, Gaps: []gitops.Gap{gap}}
}

// renderSteps returns the objects of all the ResourceSet's steps. A ResourceSet without steps is one step.
func (r *renderer) renderSteps(sets []*yamltree.Node) ([]*yamltree.Node, *failure) {
	steps := r.set.Spec().List("steps")
	if len(steps) == 0 {
		return r.renderStep(r.set.Spec(), sets)
	}
	if r.set.Spec("resources") != nil || r.set.Spec("resourcesTemplate") != nil {
		const cause = "steps cannot be combined with resources or resourcesTemplate"
		return nil, &failure{at: r.set.At(steps...), cause: cause}
	}
	var all []*yamltree.Node
	isDefined := map[objectKey]bool{}
	for _, step := range steps {
		objects, failed := r.renderStep(step, sets)
		if failed != nil {
			return nil, failed
		}
		for _, object := range objects {
			if isDefined[keyOf(object)] {
				cause := gitops.IDOf(object).String() + " is defined in two steps"
				return nil, &failure{at: r.set.At(step), cause: cause}
			}
			isDefined[keyOf(object)] = true
		}
		all = append(all, objects...)
	}
	return all, nil
}

// objectKey is what the operator tells objects apart by.
type objectKey struct {
	apiVersion string
	id         gitops.ID
}

func keyOf(object *yamltree.Node) objectKey {
	return objectKey{apiVersion: object.Text("apiVersion"), id: gitops.IDOf(object)}
}

// renderStep expands a step's resources, and then its resourcesTemplate, once for each input set. Of several objects
// with the same key, the first is kept.
func (r *renderer) renderStep(step *yamltree.Node, sets []*yamltree.Node) ([]*yamltree.Node, *failure) {
	var objects []*yamltree.Node
	for _, resource := range step.List("resources") {
		made, failed := r.renderResource(resource, sets)
		if failed != nil {
			return nil, failed
		}
		objects = append(objects, made...)
	}
	if text := step.Get("resourcesTemplate"); text != nil {
		made, failed := r.renderText(text, sets)
		if failed != nil {
			return nil, failed
		}
		objects = append(objects, made...)
	}
	isKept := map[objectKey]bool{}
	return slices.DeleteFunc(objects, func(object *yamltree.Node) bool {
		if isDisabled(object) || isKept[keyOf(object)] {
			return true
		}
		isKept[keyOf(object)] = true
		return false
	}), nil
}
