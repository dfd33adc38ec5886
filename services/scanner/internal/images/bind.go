package images

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// Found is one object's images, and what is wrong with its annotations.
type Found struct {
	Images []*Bound
	// Mistakes are errors whatever other objects have. Unmatched has a problem for each annotation that names no image here.
	Mistakes  []*pawlv1.Problem
	Unmatched map[*pawlv1.Annotation]*pawlv1.Problem
	// Advice is about Flux v1's spellings.
	Advice []*pawlv1.Problem
}

// Bound is an image with the annotations that apply to it, weakest first.
type Bound struct {
	*Use
	Annotations []*pawlv1.Annotation
	// Fault is why they cannot be obeyed.
	Fault *pawlv1.Problem
	// Strays name no image of this object, and may have been meant to hold this one back.
	Strays []*pawlv1.Annotation
}

type binding struct {
	*Tree
	Found
	annotations []*pawlv1.Annotation
	// broken has the mappings that lead nowhere, by name.
	broken map[string]*pawlv1.Problem
	// own has the annotations that name each image.
	own    map[*Use][]*pawlv1.Annotation
	faults map[*Use]*pawlv1.Problem
	// automated is Flux v1's switch, if it is there.
	automated *pawlv1.Annotation
}

// Find returns the tree's images with their annotations.
func (t *Tree) Find(annotations []*pawlv1.Annotation) Found {
	t.find()
	b := &binding{Tree: t, annotations: annotations, broken: map[string]*pawlv1.Problem{}, own: map[*Use][]*pawlv1.Annotation{}, faults: map[*Use]*pawlv1.Problem{}}
	b.Unmatched = map[*pawlv1.Annotation]*pawlv1.Problem{}
	b.applyMappings()
	for _, annotation := range annotations {
		// Where its spellings disagree, the one that stops updates counts.
		if policy.MeaningOf(annotation.GetKey()).Key == policy.KeyAutomated && (b.automated == nil || annotation.GetValue() != "true") {
			b.automated = annotation
		}
	}
	for _, annotation := range annotations {
		if meaning := policy.MeaningOf(annotation.GetKey()); meaning.Key != "" && meaning.Image != "" && !meaning.IsPath() {
			b.assign(annotation, meaning)
		}
	}
	b.Images = lists.Map(t.uses, b.bind)
	b.adviseOnLegacy()
	return b.Found
}

// named returns the images that a name stands for. Flux v1 goes by alias first, and Pawl by repository.
func (b *binding) named(meaning policy.Meaning) []*Use {
	name := meaning.Image
	ways := []func(*Use) bool{
		func(u *Use) bool { return u.mapped == name },
		func(u *Use) bool { return u.isCalled(name) },
		func(u *Use) bool { return u.alias == name },
	}
	if meaning.IsLegacy {
		ways[1], ways[2] = ways[2], ways[1]
	}
	for _, fits := range ways {
		if found := slices.DeleteFunc(slices.Clone(b.uses), func(u *Use) bool { return !fits(u) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

// isCalled lets dots stand for slashes, which an annotation's key cannot have.
func (u *Use) isCalled(name string) bool {
	for rest := u.fullName(); rest != ""; _, rest, _ = strings.Cut(rest, "/") {
		if strings.ReplaceAll(rest, "/", ".") == name {
			return true
		}
	}
	return false
}

func (u *Use) fullName() string {
	if from, err := source.ForImage(u.Repository); err == nil {
		return strings.TrimPrefix(from.GetUrl(), "oci://")
	}
	return u.Repository
}

func (b *binding) assign(annotation *pawlv1.Annotation, meaning policy.Meaning) {
	if meaning.IsLegacy && b.automated == nil {
		b.Mistakes = append(b.Mistakes, b.inert(annotation))
	}
	named := b.named(meaning)
	if len(named) == 0 && b.broken[meaning.Image] == nil {
		// It may be one whose repository is not known, and that will then say so.
		named = slices.DeleteFunc(slices.Clone(b.uses), func(u *Use) bool { return u.Repository != "" })
	}
	if len(named) == 0 && b.broken[meaning.Image] == nil {
		b.Unmatched[annotation] = problem.Error(annotation.GetLocation(), b.describeUnmatched(annotation, meaning))
	}
	var fault *pawlv1.Problem
	if repositories := lists.Set(lists.Map(named, (*Use).fullName)); len(repositories) > 1 {
		steps := strings.Split(repositories[0], "/")
		fault = problem.Error(annotation.GetLocation(), fmt.Sprintf("%s is ambiguous: it fits %s; give more of the name, with dots for slashes, as in %s",
			annotation.GetKey(), text.List(repositories, 4), policy.Meaning{Key: meaning.Key, Image: strings.Join(steps[max(len(steps)-2, 0):], ".")}.Spell()))
		b.Mistakes = append(b.Mistakes, fault)
	}
	for _, u := range named {
		b.own[u], b.faults[u] = append(b.own[u], annotation), cmp.Or(b.faults[u], fault, b.broken[meaning.Image])
	}
}

func (b *binding) inert(filter *pawlv1.Annotation) *pawlv1.Problem {
	return problem.Error(filter.GetLocation(), fmt.Sprintf(`%s has no effect without fluxcd.io/automated: "true"; add that, or %s`,
		filter.GetKey(), policy.Replacement(filter, b.shortName(policy.MeaningOf(filter.GetKey())))))
}

func (b *binding) describeUnmatched(annotation *pawlv1.Annotation, meaning policy.Meaning) string {
	message := annotation.GetKey() + " matches no image"
	var names, aliases []string
	for _, u := range b.uses {
		names = append(names, cmp.Or(u.mapped, path.Base(u.Repository)))
		aliases = append(aliases, u.alias)
	}
	if closest := text.Closest(meaning.Image, append(slices.Clone(names), aliases...)); closest != "" {
		return fmt.Sprintf("%s; did you mean %q?", message, strings.TrimSuffix(annotation.GetKey(), meaning.Image)+closest)
	}
	if len(names) > 0 {
		return message + "; there is " + text.List(lists.Set(names), 8)
	}
	if b.IsObject {
		return message + ", as this object has none"
	}
	return fmt.Sprintf("%s, as the values set none; set its tag there, or give its path in %s", message, policy.Meaning{Key: policy.KeyTagPath, Image: meaning.Image}.Spell())
}

// bind orders annotations from the general to the particular, and Flux v1's before Pawl's.
func (b *binding) bind(u *Use) *Bound {
	bound := &Bound{Use: u, Fault: b.faults[u]}
	var filters, own []*pawlv1.Annotation
	var inert *pawlv1.Problem
	for _, annotation := range b.own[u] {
		switch {
		case !policy.MeaningOf(annotation.GetKey()).IsLegacy:
			own = append(own, annotation)
		case b.automated.GetValue() == "true":
			filters = append(filters, annotation)
		case b.automated == nil:
			inert = b.inert(annotation)
		}
	}
	if b.automated != nil && (u.isAutomatable || len(filters) > 0 || b.automated.GetValue() != "true") {
		bound.Annotations = append(bound.Annotations, b.automated)
	}
	for _, annotation := range b.annotations {
		if meaning := policy.MeaningOf(annotation.GetKey()); meaning.Key == "" || meaning.Image == "" && meaning.Key != policy.KeyAutomated && meaning.Key != policy.KeyChart {
			bound.Annotations = append(bound.Annotations, annotation)
		}
	}
	bound.Annotations = slices.Concat(bound.Annotations, filters, own)
	bound.Fault = cmp.Or(bound.Fault, b.disagreement(filters))
	if len(b.own[u]) == 0 {
		bound.Fault = b.strayFault(bound)
	}
	// A broader policy must not take the place of one that was meant for this image.
	hasOwnPolicy := slices.ContainsFunc(slices.Concat(filters, own), func(a *pawlv1.Annotation) bool { return policy.MeaningOf(a.GetKey()).Key == policy.KeyImages })
	if !hasOwnPolicy {
		bound.Fault = cmp.Or(bound.Fault, inert)
	}
	for _, annotation := range b.annotations {
		if key := policy.MeaningOf(annotation.GetKey()).Key; b.Unmatched[annotation] != nil && key != policy.KeyAccept && (key != policy.KeyImages || !hasOwnPolicy) {
			bound.Strays = append(bound.Strays, annotation)
		}
	}
	return bound
}

// disagreement is for several spellings of one filter, among which Flux v1 chose at random.
func (b *binding) disagreement(filters []*pawlv1.Annotation) *pawlv1.Problem {
	for _, other := range filters {
		if policy.FluxV1Filter(other.GetValue()) != policy.FluxV1Filter(filters[0].GetValue()) {
			fault := problem.Error(other.GetLocation(), fmt.Sprintf("%s and %s give one image different filters; remove one", filters[0].GetKey(), other.GetKey()))
			b.Mistakes = append(b.Mistakes, fault)
			return fault
		}
	}
	return nil
}

// strayFault keeps an image from taking any tag at all, where the filter that was meant for it has gone astray.
func (b *binding) strayFault(bound *Bound) *pawlv1.Problem {
	if policy.ReadImageAnnotations(bound.Annotations).Settings[policy.KeyImages].Annotation != b.automated.GetKey() || b.automated == nil {
		return nil
	}
	for _, annotation := range b.annotations {
		if meaning := policy.MeaningOf(annotation.GetKey()); meaning.Key == policy.KeyImages && meaning.Image != "" {
			if fault := cmp.Or(b.Unmatched[annotation], b.broken[meaning.Image]); fault != nil {
				return fault
			}
		}
	}
	return nil
}

// shortName is what Pawl's own annotations would call the image that one of Flux v1's is about.
func (b *binding) shortName(meaning policy.Meaning) string {
	if named := b.named(meaning); len(named) == 1 && named[0].Repository != "" && named[0].mapped != meaning.Image {
		if name := path.Base(named[0].Repository); slices.Equal(b.named(policy.Meaning{Image: name}), named) {
			return name
		}
	}
	return meaning.Image
}

func (b *binding) adviseOnLegacy() {
	for _, annotation := range b.annotations {
		meaning := policy.MeaningOf(annotation.GetKey())
		if !meaning.IsLegacy || meaning.Key == "" || policy.Check(annotation) != nil {
			continue
		}
		message := annotation.GetKey() + " is Flux v1's spelling"
		if later := strings.Replace(annotation.GetKey(), "flux.weave.works/", "fluxcd.io/", 1); later != annotation.GetKey() {
			message = fmt.Sprintf("%s is Flux v1's older spelling of %s", annotation.GetKey(), later)
		}
		effect := "; it works"
		if annotation == b.automated && annotation.GetValue() == "true" && !slices.ContainsFunc(b.Images, func(i *Bound) bool { return slices.Contains(i.Annotations, annotation) }) {
			effect = "; it covers no image here, as Flux v1 saw only a name and a tag under the key image"
		}
		b.Advice = append(b.Advice, problem.Warning(annotation.GetLocation(), message+effect+", and in its place you can "+policy.Replacement(annotation, b.shortName(meaning))))
	}
}
