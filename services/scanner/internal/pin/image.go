package pin

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/imagepolicy"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/imageupdater"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// imagePolicy is as much of an image's policy as finding its pin needs.
type imagePolicy struct {
	isManaged, followsDigest bool
	// whyLeftToFlux is set if the image's line has a $imagepolicy marker, and Pawl does not take the line over.
	whyLeftToFlux string
}

// tracedImage is an image with the places of its tag and digest.
type tracedImage struct {
	use         *images.Use
	tag, digest Place
	policy      imagePolicy
	// imagePolicies are the ImagePolicies that the marker on the line of the tag or of the digest names.
	imagePolicies []*gitops.Object
}

// FindImagePins gives each image a pin. An image whose tag is a chart's version joins that chart's pin instead.
func (f Finder) FindImagePins(uses []*images.Use, chartPins []*Pin) []*Pin {
	f.updaters = &imageupdater.Index{}
	var pins []*Pin
	byPlace := map[placeKey]*Pin{}
	byDigest := map[placeKey]*Pin{}
	isManaged := map[*Pin]bool{}
	chartSpans := indexSpans(chartPins)
	for _, u := range uses {
		image := f.traceImage(u)
		if chartPin := chartSpans.overlapping(image.tag); chartPin != nil {
			if u.Message.GetMarkedPolicy() != nil {
				// The ImagePolicy is the chart's, and gives the image no policy of its own.
				u.Message.MarkedPolicy = nil
				image.policy = f.imagePolicy(u)
			}
			chartPin.addImageAtChartVersion(image)
			continue
		}
		key := image.placeKey()
		p := byPlace[key]
		if p == nil {
			p = newImagePin(image)
			byPlace[key] = p
			pins = append(pins, p)
		}
		p.addImage(u, image.tag)
		p.imagePolicies = append(p.imagePolicies, image.imagePolicies...)
		p.checkDigest(image.digest, u.Message.GetSource(), byDigest)
		p.markExternal(image.whyExternal())
		isManaged[p] = isManaged[p] || image.policy.isManaged
	}
	for _, p := range pins {
		if !isManaged[p] || p.Message.GetExternal() != "" {
			continue
		}
		for _, u := range p.images {
			f.watch(u)
			f.raiseChartVersion(p, u)
		}
	}
	return pins
}

func newImagePin(image tracedImage) *Pin {
	message := &pawlv1.Pin{
		Kind:        pawlv1.PinKind_PIN_KIND_IMAGE,
		Field:       pawlv1.PinField_PIN_FIELD_TAG,
		Location:    image.tag.at,
		Version:     cmp.Or(image.tag.span, &pawlv1.Span{Value: image.tag.Text}),
		Digest:      image.digest.span,
		TakesDigest: true,
	}
	return &Pin{Message: message, version: image.tag, digest: image.digest}
}

// traceImage finds where an image's tag and digest are written, and records them in the image's message.
func (f Finder) traceImage(u *images.Use) tracedImage {
	o := u.Owner.Object
	image := tracedImage{use: u, tag: newPlace(o, u.Tag.Node, "", tagField)}
	if u.Tag.Value() != "" {
		image.tag = TraceTag(o, u.Tag)
	}
	u.Message.Tag = image.tag.Text
	u.Message.Pin = image.tag.at
	u.Message.Prefix = image.tag.prefix
	u.Message.Suffix = image.tag.suffix
	upstream := f.checkUpstream(o, &image.tag)
	if u.Message.GetSuspended() == nil {
		u.Message.Suspended = upstream.At
		u.Message.SuspendedBy = upstream.Setting
	}
	f.readImagePolicy(&image)
	// An empty digest field is left as it is, unless the policy follows digests.
	needsDigest := u.Digest.Value() != "" || image.policy.followsDigest
	if u.Digest.Node != nil && needsDigest {
		image.digest = TraceDigest(o, u.Digest)
		u.Message.Digest = image.digest.Text
	}
	if image.tag.marker == "" && image.digest.marker != "" {
		f.readImagePolicy(&image)
	}
	return image
}

// readImagePolicy records the ImagePolicy that an image's marker names, if it has one, and resolves its policy.
func (f Finder) readImagePolicy(image *tracedImage) {
	u := image.use
	marker := markerOf(image.tag, image.digest)
	u.Message.MarkedPolicy, image.imagePolicies = f.findMarked(marker, u.Owner.Object, imagepolicy.ForImage)
	if app := release.ApplicationOf(u.Owner.Object); app != nil && marker == "" {
		u.Message.MarkedPolicy, image.imagePolicies = f.findUpdaterEntry(app, u)
	}
	image.policy = f.imagePolicy(u)
}

func (f Finder) imagePolicy(u *images.Use) imagePolicy {
	m := u.Message
	subject := policy.Subject{
		Cluster:   m.GetCluster(),
		Namespace: m.GetNamespace(),
		Release:   m.GetName(),
		Image:     policy.ImageNames(m),
		Files:     []string{m.GetLocation().GetFile(), m.GetPin().GetFile()},
		Marked:    m.GetMarkedPolicy(),
	}
	if r := u.Owner.Release; r != nil {
		subject.Chart = r.Message.GetChart()
	}
	all := f.settingsFor(subject, policy.ReadImageAnnotations(u.Annotations))
	found := imagePolicy{whyLeftToFlux: whyMarkerIsObeyed(subject, all)}
	for _, settings := range all {
		found.isManaged = found.isManaged || settings[policy.KeyImages].Text != ""
		found.followsDigest = found.followsDigest || settings[policy.KeyImages].Image.FollowsDigest
	}
	return found
}

// placeKey is equal for images that share a pin.
func (image tracedImage) placeKey() placeKey {
	key := image.tag.key()
	if image.tag.span == nil {
		// A tag without bytes of its own must not be taken for another image on its line.
		m := image.use.Message
		key.text = m.GetPath() + " " + m.GetRepository() + ":" + image.tag.Text
	}
	return key
}

// whyExternal says what fixes the image's tag instead of Pawl, or returns "".
func (image tracedImage) whyExternal() string {
	tag := image.tag
	digest := image.digest
	owner := image.use.Owner
	switch {
	case tag.external != "" || digest.external != "":
		return cmp.Or(tag.external, digest.external)
	case tag.Text == "" && digest.Text != "":
		return "a digest fixes the image, and there is no tag to say which version that is"
	case image.policy.whyLeftToFlux != "":
		return image.policy.whyLeftToFlux
	case path.Base(tag.at.GetFile()) == "gotk-components.yaml":
		return "flux bootstrap writes this file"
	case owner.Release == nil && owner.Object.Get("metadata", "ownerReferences") != nil:
		return "another object owns " + owner.Object.ID.Name
	}
	return ""
}

// addImage adds an image that takes its tag from the pin. tag is the place as that image reads it.
func (p *Pin) addImage(u *images.Use, tag Place) {
	if slices.ContainsFunc(p.images, func(other *images.Use) bool { return other.Owner == u.Owner }) {
		p.Message.AlsoSets = append(p.Message.AlsoSets, u.Message.GetPath())
	}
	p.images = append(p.images, u)
	p.markUnsafe(tag.unsafe)
	isWholeField := tag.site != nil && tag.span.GetValue() == u.Tag.Text
	if isWholeField && tag.isUnquotable() {
		p.Message.Unquotable = true
	}
	endsReference := u.IsWholeReference && tag.site != nil && strings.HasSuffix(tag.site.Value, ":"+u.Tag.Value())
	if !endsReference || u.Digest.Node != nil {
		p.Message.TakesDigest = false
	}
	p.checkImageApplied(u, tag)
}

// checkImageApplied is checkApplied for an image, whose tag may be written in a ConfigMap that its release reads.
func (p *Pin) checkImageApplied(u *images.Use, tag Place) {
	o := u.Owner.Object
	objects := []*gitops.Object{o}
	r := u.Owner.Release
	var inputs []*gitops.Object
	if r != nil {
		inputs = r.Values.Inputs
	}
	p.checkNotIgnored(u.Tag.Node, o, inputs)
	p.checkNotIgnored(u.Digest.Node, o, inputs)
	if r == nil {
		p.checkApplied(objects, o, nil)
		return
	}
	edited := o
	isInline := o.Spec("values").At(u.Tag.Path) != nil
	for _, input := range r.Values.Inputs {
		if !isInline && input.At().GetFile() == tag.at.GetFile() {
			objects = append(objects, input)
			edited = input
		}
	}
	p.checkApplied(objects, edited, r)
}

// watch has the source of an image scanned, and reports what would keep an update of the image from working.
func (f Finder) watch(u *images.Use) {
	m := u.Message
	m.Watched = m.GetSource() != nil && m.GetTag() != ""
	m.Overlay = u.Owner.Object.Unit.Overlay()
	if m.GetUnresolved() != nil {
		f.Report.AddAdvice(m.GetUnresolved())
	}
}

// addImageAtChartVersion adds to a chart's pin an image whose tag is the chart's version.
func (p *Pin) addImageAtChartVersion(image tracedImage) {
	m := image.use.Message
	p.imagesAtChartVersion = append(p.imagesAtChartVersion, image.use)
	m.Watched = image.policy.isManaged && m.GetSource() != nil && p.Message.GetExternal() == ""
	if image.digest.Text != "" {
		p.markUnsafe(fmt.Sprintf("it is also the tag of %s, whose digest (%s) would keep the old image",
			m.GetRepository(), problem.Where(image.digest.at)))
	}
}

// spanIndex has the spans that pins edit, by file.
type spanIndex map[string][]pinSpan

type pinSpan struct {
	span *pawlv1.Span
	pin  *Pin
}

func indexSpans(pins []*Pin) spanIndex {
	index := spanIndex{}
	for _, p := range pins {
		for _, span := range p.spans() {
			file := span.GetLocation().GetFile()
			index[file] = append(index[file], pinSpan{span, p})
		}
	}
	return index
}

// overlapping returns the pin that edits any of a place's bytes, or nil.
func (index spanIndex) overlapping(place Place) *Pin {
	if place.span == nil {
		return nil
	}
	end := func(span *pawlv1.Span) int64 { return span.GetOffset() + int64(len(span.GetText())) }
	for _, other := range index[place.at.GetFile()] {
		if other.span.GetOffset() < end(place.span) && place.span.GetOffset() < end(other.span) {
			return other.pin
		}
	}
	return nil
}
