package images

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/fluxv1"
)

// AnnotatedImage is an image with the annotations that apply to it.
type AnnotatedImage struct {
	*Image
	// Annotations are ordered from weakest to strongest.
	Annotations []*pawlv1.Annotation

	// invalid is why the annotations cannot be obeyed, or nil.
	invalid *pawlv1.Problem
	// unmatched has the annotations that name no image of the object, and may have been meant to hold this one back.
	unmatched []*pawlv1.Annotation
}

// treeResult is the images of one tree, and what is wrong with the annotations of the tree's object.
type treeResult struct {
	images []*AnnotatedImage
	// problems are errors regardless of other objects.
	problems []*pawlv1.Problem
	// unmatched has a problem for each annotation that names no image here. It may name an image of another object.
	unmatched map[*pawlv1.Annotation]*pawlv1.Problem
	// advice says how to replace Flux v1's annotations.
	advice []*pawlv1.Problem
}

// annotator matches the annotations of one object with the images of its tree.
type annotator struct {
	tree        *Tree
	annotations []*pawlv1.Annotation
	// automated is fluxcd.io/automated, in any of its spellings, or nil.
	automated *pawlv1.Annotation
	// invalidMappings has a problem for each mapping that leads to no image, by the name that it gives the image.
	invalidMappings map[string]*pawlv1.Problem
	// naming has the annotations that name each image.
	naming map[*Image][]*pawlv1.Annotation
	// invalid has the first problem with the annotations that name each image.
	invalid map[*Image]*pawlv1.Problem
	result  treeResult
}

// find returns the tree's images with their annotations.
func (t *Tree) find(annotations []*pawlv1.Annotation) treeResult {
	t.scan()
	a := &annotator{
		tree:            t,
		annotations:     annotations,
		automated:       findAutomated(annotations),
		invalidMappings: map[string]*pawlv1.Problem{},
		naming:          map[*Image][]*pawlv1.Annotation{},
		invalid:         map[*Image]*pawlv1.Problem{},
		result:          treeResult{unmatched: map[*pawlv1.Annotation]*pawlv1.Problem{}},
	}
	a.applyMappings()
	for _, annotation := range annotations {
		meaning := policy.MeaningOf(annotation.GetKey())
		if meaning.Key != "" && meaning.Image != "" && !meaning.IsPath() {
			a.assign(annotation, meaning)
		}
	}
	a.result.images = lists.Map(t.images, a.annotate)
	a.adviseOnFluxV1()
	return a.result
}

// findAutomated returns Flux v1's switch for automation. If its spellings disagree, the one that stops updates wins.
func findAutomated(annotations []*pawlv1.Annotation) *pawlv1.Annotation {
	var found *pawlv1.Annotation
	for _, annotation := range annotations {
		if policy.MeaningOf(annotation.GetKey()).Key != policy.KeyAutomated {
			continue
		}
		if found == nil || annotation.GetValue() != "true" {
			found = annotation
		}
	}
	return found
}

func (a *annotator) report(p *pawlv1.Problem) { a.result.problems = append(a.result.problems, p) }

// assign gives an annotation that names an image to each image that has the name.
func (a *annotator) assign(annotation *pawlv1.Annotation, meaning policy.Meaning) {
	if meaning.IsFluxV1 && a.automated == nil {
		a.report(a.notAutomated(annotation))
	}
	named := a.tree.imagesNamed(meaning)
	invalidMapping := a.invalidMappings[meaning.Image]
	if len(named) == 0 && invalidMapping == nil {
		// The annotation may mean an image whose repository is not known. That image will then report the problem.
		named = a.tree.imagesWhere(func(image *Image) bool { return image.Repository == "" })
		if len(named) == 0 {
			message := a.tree.describeUnmatched(annotation, meaning)
			a.result.unmatched[annotation] = problem.Error(annotation.GetLocation(), message)
		}
	}
	ambiguous := checkUnambiguous(annotation, meaning, named)
	if ambiguous != nil {
		a.report(ambiguous)
	}
	for _, image := range named {
		a.naming[image] = append(a.naming[image], annotation)
		a.invalid[image] = cmp.Or(a.invalid[image], ambiguous, invalidMapping)
	}
}

func (a *annotator) notAutomated(filter *pawlv1.Annotation) *pawlv1.Problem {
	return fluxv1.NotAutomated(filter, a.tree.preferredName(policy.MeaningOf(filter.GetKey())))
}

// annotate orders an image's annotations from the general to the particular, with Flux v1's before Pawl's.
func (a *annotator) annotate(image *Image) *AnnotatedImage {
	isAutomated := a.automated.GetValue() == "true"
	var fluxV1Filters, pawlAnnotations []*pawlv1.Annotation
	var ignoredFilter *pawlv1.Problem
	for _, annotation := range a.naming[image] {
		switch {
		case !policy.MeaningOf(annotation.GetKey()).IsFluxV1:
			pawlAnnotations = append(pawlAnnotations, annotation)
		case isAutomated:
			fluxV1Filters = append(fluxV1Filters, annotation)
		case a.automated == nil:
			ignoredFilter = a.notAutomated(annotation)
		}
	}
	specific := slices.Concat(fluxV1Filters, pawlAnnotations)

	annotated := &AnnotatedImage{Image: image}
	// "true" applies only to the images that Flux v1 would update. Any other value applies to every image.
	automationApplies := !isAutomated || image.isAutomatable || len(fluxV1Filters) > 0
	if a.automated != nil && automationApplies {
		annotated.Annotations = append(annotated.Annotations, a.automated)
	}
	annotated.Annotations = slices.Concat(annotated.Annotations, a.generalAnnotations(), specific)

	conflict := fluxv1.ConflictingFilters(fluxV1Filters)
	if conflict != nil {
		a.report(conflict)
	}
	annotated.invalid = cmp.Or(a.invalid[image], conflict)
	if len(a.naming[image]) == 0 {
		annotated.invalid = a.checkUnfiltered(annotated)
	}
	// A broader policy must not take the place of a filter that was meant for this image.
	hasOwnPolicy := slices.ContainsFunc(specific, isImagePolicy)
	if !hasOwnPolicy {
		annotated.invalid = cmp.Or(annotated.invalid, ignoredFilter)
	}
	for _, annotation := range a.annotations {
		if a.result.unmatched[annotation] == nil {
			continue
		}
		isSuperseded := hasOwnPolicy && isImagePolicy(annotation)
		if !isSuperseded && policy.MeaningOf(annotation.GetKey()).Key != policy.KeyAccept {
			annotated.unmatched = append(annotated.unmatched, annotation)
		}
	}
	return annotated
}

func isImagePolicy(annotation *pawlv1.Annotation) bool {
	return policy.MeaningOf(annotation.GetKey()).Key == policy.KeyImages
}

// generalAnnotations returns the annotations that apply to every image of the object. They include those with an
// unknown key, which put the image in error.
func (a *annotator) generalAnnotations() []*pawlv1.Annotation {
	var general []*pawlv1.Annotation
	for _, annotation := range a.annotations {
		meaning := policy.MeaningOf(annotation.GetKey())
		isForAllImages := meaning.Image == "" && meaning.Key != policy.KeyAutomated && meaning.Key != policy.KeyChart
		if meaning.Key == "" || isForAllImages {
			general = append(general, annotation)
		}
	}
	return general
}

// checkUnfiltered returns a problem if fluxcd.io/automated lets an image take any tag at all, while a filter that may
// have been meant for the image matches none.
func (a *annotator) checkUnfiltered(image *AnnotatedImage) *pawlv1.Problem {
	if a.automated == nil {
		return nil
	}
	setting := policy.ReadImageAnnotations(image.Annotations).Settings[policy.KeyImages]
	if setting.Annotation != a.automated.GetKey() {
		return nil
	}
	for _, annotation := range a.annotations {
		meaning := policy.MeaningOf(annotation.GetKey())
		if meaning.Key != policy.KeyImages || meaning.Image == "" {
			continue
		}
		if found := cmp.Or(a.result.unmatched[annotation], a.invalidMappings[meaning.Image]); found != nil {
			return found
		}
	}
	return nil
}

func (a *annotator) adviseOnFluxV1() {
	for _, annotation := range a.annotations {
		meaning := policy.MeaningOf(annotation.GetKey())
		if !meaning.IsFluxV1 || meaning.Key == "" || policy.Check(annotation) != nil {
			continue
		}
		isCovered := func(image *AnnotatedImage) bool { return slices.Contains(image.Annotations, annotation) }
		turnsAutomationOn := annotation == a.automated && annotation.GetValue() == "true"
		coversNoImage := turnsAutomationOn && !slices.ContainsFunc(a.result.images, isCovered)
		advice := fluxv1.MigrationAdvice(annotation, a.tree.preferredName(meaning), coversNoImage)
		a.result.advice = append(a.result.advice, advice)
	}
}
