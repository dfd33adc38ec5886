package inventory

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// imagePolicy is as much of an image's policy as finding its pin needs.
type imagePolicy struct{ isManaged, followsDigest, takesOver bool }

func (s *stock) policyOf(u *use) imagePolicy {
	image := u.image
	annotated := policy.ReadImageAnnotations(u.Annotations)
	subject := policy.Subject{
		Cluster: image.GetCluster(), Namespace: image.GetNamespace(), Release: image.GetName(), Image: policy.ImageNames(image),
		Files: []string{image.GetLocation().GetFile(), image.GetPin().GetFile()},
	}
	if u.trail != nil {
		subject.Chart = u.trail.release.GetChart()
	}
	all := s.settingsFor(subject, annotated)
	return imagePolicy{
		isManaged:     slices.ContainsFunc(all, func(s policy.Settings) bool { return s[policy.KeyImages].Text != "" }),
		followsDigest: slices.ContainsFunc(all, func(s policy.Settings) bool { return s[policy.KeyImages].Image.FollowsDigest }),
		takesOver:     takesOver(all),
	}
}

// findImagePins gives each image a pin, unless its tag is one of the charts' pins.
func (s *stock) findImagePins(charts []*pin) (pins []*pin) {
	byPlace := map[placeKey]*pin{}
	byDigest := map[placeKey]*pin{}
	managed := map[*pin]bool{}
	chartsIn := spansByFile(charts)
	for _, u := range s.uses {
		tag, digest, terms := s.placesOfImage(u)
		if leader := leaderOf(tag, chartsIn); leader != nil {
			leader.carry(u, digest, terms)
			continue
		}
		key := tag.key()
		if tag.span == nil {
			// Without bytes of its own, it must not be taken for another image on its line.
			key.text = u.image.GetPath() + " " + u.image.GetRepository() + ":" + tag.text
		}
		p := byPlace[key]
		if p == nil {
			p = &pin{version: tag, digest: digest, Pin: &pawlv1.Pin{
				Kind: pawlv1.PinKind_PIN_KIND_IMAGE, Field: pawlv1.PinField_PIN_FIELD_TAG, Location: tag.at, TakesDigest: true,
				Version: cmp.Or(tag.span, &pawlv1.Span{Value: tag.text}), Digest: digest.span,
			}}
			byPlace[key] = p
			pins = append(pins, p)
		}
		p.addUse(u, tag)
		p.addDigest(digest, u.image.GetSource().GetId() == p.uses[0].image.GetSource().GetId(), byDigest)
		p.External, managed[p] = cmp.Or(p.GetExternal(), externalOf(u, tag, digest, terms)), managed[p] || terms.isManaged
	}
	for _, p := range pins {
		for _, u := range p.uses {
			if managed[p] && p.GetExternal() == "" {
				s.watch(u)
			}
		}
	}
	return pins
}

func (s *stock) placesOfImage(u *use) (tag, digest place, terms imagePolicy) {
	tag = openPlace(u.object, u.Tag.Node, "", "tag")
	if u.Tag.Value() != "" {
		tag = locatePart(u.object, u.Tag, "tag")
	}
	image := u.image
	image.Tag = tag.text
	image.Pin = tag.at
	image.Prefix = tag.prefix
	image.Suffix = tag.suffix
	image.Suspended = cmp.Or(image.GetSuspended(), s.followUpstream(u.object, &tag))
	terms = s.policyOf(u)
	// An empty digest is left as it is, unless it is digests that are followed.
	if u.Digest.Node != nil && (u.Digest.Value() != "" || terms.followsDigest) {
		digest = locatePart(u.object, u.Digest, "digest")
		image.Digest = digest.text
	}
	return tag, digest, terms
}

func externalOf(u *use, tag, digest place, terms imagePolicy) string {
	switch {
	case tag.external != "" || digest.external != "":
		return cmp.Or(tag.external, digest.external)
	case tag.text == "" && digest.text != "":
		return "a digest fixes the image, and there is no tag to say which version that is"
	case (tag.isMarked || digest.isMarked) && !terms.takesOver:
		return markedByFlux
	case path.Base(tag.at.GetFile()) == "gotk-components.yaml":
		return "flux bootstrap writes this file"
	case u.trail == nil && u.object.Get("metadata", "ownerReferences") != nil:
		return "another object owns " + u.object.ID.Name
	}
	return ""
}

func (p *pin) addUse(u *use, tag place) {
	if i := slices.IndexFunc(p.uses, func(other *use) bool { return other.owner == u.owner }); i >= 0 {
		p.AlsoSets = append(p.AlsoSets, u.image.GetPath())
	}
	p.uses = append(p.uses, u)
	p.distrust(tag.unsafe)
	isAllOfField := tag.span.GetValue() == u.Tag.Text
	p.Unquotable = p.GetUnquotable() || tag.site != nil && isAllOfField && (tag.isSubstituted || !tag.site.TakesAnyText())
	p.TakesDigest = p.GetTakesDigest() && u.IsWhole && u.Digest.Node == nil && tag.site != nil && strings.HasSuffix(tag.site.Value, ":"+u.Tag.Value())
	objects := []*flux.Object{u.object}
	holder := u.object
	if u.trail == nil {
		p.distrustUnapplied(objects, holder, nil)
		return
	}
	for _, input := range u.trail.values.Inputs {
		if input.At().GetFile() == tag.at.GetFile() && u.object.Spec("values").At(u.Tag.Path) == nil {
			objects = append(objects, input)
			holder = input
		}
	}
	p.distrustUnapplied(objects, holder, u.trail.values.Broken)
}

func (s *stock) watch(u *use) {
	u.image.Watched, u.image.Overlay = u.image.GetSource() != nil && u.image.GetTag() != "", u.object.Unit.Overlay()
	if fault := u.image.GetUnresolved(); fault != nil {
		s.inventory.Advice = append(s.inventory.Advice, fault)
	}
	t := u.trail
	if t != nil && u.PostRenderer == 0 && t.values.Values.At(u.Tag.Path) == nil && !t.object().IsOperators() && t.git != nil &&
		t.git.source.Kind != flux.ExternalArtifact && t.chart.Text("reconcileStrategy") != "Revision" {
		s.inventory.AnnotationProblems = append(s.inventory.AnnotationProblems, problem.Warning(t.holder.At(t.chart), fmt.Sprintf(
			"Flux takes up a new tag in %s only with the chart's next version; set reconcileStrategy: Revision", u.image.GetPin().GetFile())))
	}
}

func (p *pin) isWatched() bool {
	return slices.ContainsFunc(p.uses, func(u *use) bool { return u.image.GetWatched() })
}

type ownedSpan struct {
	*pawlv1.Span
	pin *pin
}

func spansByFile(pins []*pin) map[string][]ownedSpan {
	byFile := map[string][]ownedSpan{}
	for _, p := range pins {
		for _, span := range append([]*pawlv1.Span{p.version.span, p.digest.span}, p.GetFollowers()...) {
			if file := span.GetLocation().GetFile(); span != nil {
				byFile[file] = append(byFile[file], ownedSpan{span, p})
			}
		}
	}
	return byFile
}

// leaderOf returns the chart's pin that edits some of a tag's bytes, or nil.
func leaderOf(tag place, spans map[string][]ownedSpan) *pin {
	end := func(span *pawlv1.Span) int64 { return span.GetOffset() + int64(len(span.GetText())) }
	for _, other := range spans[tag.at.GetFile()] {
		if tag.span != nil && other.GetOffset() < end(tag.span) && tag.span.GetOffset() < end(other.Span) {
			return other.pin
		}
	}
	return nil
}

// carry takes on an image whose tag is the chart's version.
func (p *pin) carry(u *use, digest place, terms imagePolicy) {
	p.riders, u.image.Watched = append(p.riders, u), terms.isManaged && u.image.GetSource() != nil && p.GetExternal() == ""
	if digest.text != "" {
		p.distrust(fmt.Sprintf("it is also the tag of %s, whose digest (%s) would keep the old image", u.image.GetRepository(), problem.Where(digest.at)))
	}
}

// withTokens returns the text of a field of the image, as a trial of its pin leaves it.
func (p *pin) withTokens(u *use, field *yamltree.Node) string {
	text := u.Tag.Text
	if field == u.Digest.Node {
		text = u.Digest.Text
		if p.GetDigest() != nil {
			text = text[:u.Digest.From] + p.GetDigestToken() + text[u.Digest.To:]
		}
	}
	if field == u.Tag.Node {
		text = text[:u.Tag.From] + u.image.GetPrefix() + p.GetToken() + u.image.GetSuffix() + text[u.Tag.To:]
	}
	return text
}

func (p *pin) noteMovingImages() {
	for _, u := range p.uses {
		if u.trail == nil {
			continue
		}
		u.trail.noteMoving(p, u.PostRenderer, u.Tag.Path, p.withTokens(u, u.Tag.Node))
		if p.GetDigest() != nil && u.Digest.Node != nil {
			u.trail.noteMoving(p, u.PostRenderer, u.Digest.Path, p.withTokens(u, u.Digest.Node))
		}
	}
}

// judgeImages returns what is wrong with the images of an edited fleet.
func (s *stock) judgeImages(after *stock, trials []trial) string {
	trials = slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return t.pin.uses == nil })
	pinOf := map[*use]*pin{}
	if len(trials) == 0 {
		return ""
	}
	for _, t := range trials {
		for _, u := range t.pin.uses {
			pinOf[u] = t.pin
		}
	}
	for _, u := range s.uses {
		tree := after.treeOf(u)
		p := pinOf[u]
		now := tree.At(u.Tag.Path).Text()
		if p == nil {
			if slices.ContainsFunc(trials, func(t trial) bool { return strings.Contains(now, t.pin.GetToken()) }) {
				return "also changes the image of " + u.name()
			}
			continue
		}
		wanted := p.withTokens(u, u.Tag.Node)
		if now != wanted || p.GetDigest() != nil && !strings.Contains(tree.At(u.Digest.Path).Text(), p.GetDigestToken()) {
			return "does not give " + u.name() + " just a new tag"
		}
	}
	return ""
}

// treeOf returns what holds an image of another build of the same fleet.
func (s *stock) treeOf(u *use) *yamltree.Node {
	if u.trail != nil {
		return s.trails[u.index].tree(u.PostRenderer)
	}
	for _, cluster := range s.fleet.Clusters {
		if o := cluster.Find(u.object.ID); cluster.Name == u.image.GetCluster() && o != nil {
			return o.Node
		}
	}
	return nil
}
