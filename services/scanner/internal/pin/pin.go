// Package pin traces the versions of releases and images to the bytes in git that set them, and checks that editing
// those bytes is safe.
//
// Package origin's markers suggest where a version is written. Unless the version is written plainly where it is
// used, a trial then confirms the suggestion: the pin is edited in memory and the fleet is built again.
package pin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/imageupdater"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Pin is the bytes in git that fix a version, with the releases or the images that take their version from them.
type Pin struct {
	// Message is the pin as the inventory lists it.
	Message *pawlv1.Pin

	version, digest Place
	// A chart's pin has releases, and an image's pin has images.
	releases []*release.Release
	images   []*images.Use
	// imagesAtChartVersion are the images whose tag is this chart's version.
	imagesAtChartVersion []*images.Use
	// affectedReleases are the releases of other pins whose values change with this pin.
	affectedReleases []*release.Release
	// imagePolicies are the ImagePolicies that the marker on the pin's line names.
	imagePolicies []*gitops.Object
}

// Finder finds and checks the pins of one fleet. Package inventory calls its methods in order.
type Finder struct {
	Fleet    *gitops.Fleet
	Releases []*release.Release
	Report   *release.Report

	// updaters is set while FindImagePins runs.
	updaters *imageupdater.Index
}

func (p *Pin) isImage() bool { return p.Message.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE }

// isUnmanagedImage reports whether the pin is an image's, and none of its images has its source scanned.
func (p *Pin) isUnmanagedImage() bool {
	return p.isImage() && !slices.ContainsFunc(p.images, func(u *images.Use) bool { return u.Message.GetWatched() })
}

// markUnsafe records why the pin must not be edited. The first reason is kept, and an empty reason has no effect.
func (p *Pin) markUnsafe(reason string) { p.Message.Unsafe = cmp.Or(p.Message.GetUnsafe(), reason) }

// markExternal records what fixes the version instead of Pawl. The first reason that is not empty is kept.
func (p *Pin) markExternal(reasons ...string) {
	p.Message.External = cmp.Or(p.Message.GetExternal(), cmp.Or(reasons...))
}

// consumerNames returns the full names of the releases or images that the pin feeds.
func (p *Pin) consumerNames() []string {
	names := lists.Map(p.releases, (*release.Release).FullName)
	return append(names, lists.Map(p.images, (*images.Use).FullName)...)
}

// spans returns the bytes that an update of the pin edits: its version, its digest and its followers.
func (p *Pin) spans() []*pawlv1.Span {
	spans := append([]*pawlv1.Span{p.version.span, p.digest.span}, p.Message.GetFollowers()...)
	return slices.DeleteFunc(spans, func(span *pawlv1.Span) bool { return span == nil })
}

// checkDigest marks the pin as unsafe unless the digest of one more release or image can move with it. from is the
// source of that release or image. byDigest has the pins of the digests that were checked before.
func (p *Pin) checkDigest(digest Place, from *pawlv1.Source, byDigest map[placeKey]*Pin) {
	p.markUnsafe(digest.unsafe)
	if digest.key() != p.digest.key() {
		p.markUnsafe("the releases or images that this pin feeds take their digests from different places")
	}
	if digest.span != nil && from.GetId() != p.firstSource().GetId() {
		p.markUnsafe("this pin feeds several repositories, which cannot share one digest")
	}
	if other := byDigest[digest.key()]; digest.span != nil && other != nil && other != p {
		reason := fmt.Sprintf("the digest at %s also serves a tag that is set elsewhere", problem.Where(digest.at))
		p.markUnsafe(reason)
		other.markUnsafe(reason)
	}
	byDigest[digest.key()] = p
}

func (p *Pin) firstSource() *pawlv1.Source {
	if p.isImage() {
		return p.images[0].Message.GetSource()
	}
	return p.releases[0].Message.GetSource()
}

// checkApplied marks the pin as unsafe if an edit may not reach the cluster as it is meant to. objects are those
// that the version passes through, and edited is the object in which it is written. r is nil for a workload.
func (p *Pin) checkApplied(objects []*gitops.Object, edited *gitops.Object, r *release.Release) {
	for _, o := range objects {
		if o.Uncertainty != nil {
			p.markUnsafe("Pawl cannot be sure what the cluster gets: " + problem.String(o.Uncertainty))
		}
	}
	if marker := edited.SkipMarker(); marker != "" {
		p.markUnsafe(fmt.Sprintf("Flux would not apply the change, as %s has %s", edited.ID, marker))
	}
	if r != nil && len(r.Values.Errors) > 0 {
		p.markUnsafe(r.ToolName() + " cannot work out the values: " + problem.String(r.Values.Errors[0]))
	}
}

// settingsFor returns a subject's policy for each size of update.
func (f Finder) settingsFor(subject policy.Subject, annotated policy.Annotated) []policy.Settings {
	repository := f.Fleet.Repository()
	subject.Labels = repository.ClusterLabels(subject.Cluster)
	var all []policy.Settings
	for _, size := range policy.Sizes {
		subject.Update = size
		all = append(all, repository.Policy.Resolve(subject, nil, annotated.Settings))
	}
	return all
}

const managedByImageAutomation = "Flux's image automation updates this line ($imagepolicy); " +
	"a rule with takeOver: true hands it to Pawl"

// takesOver reports whether a policy tells Pawl to update the lines that Flux's image automation has marked.
func takesOver(settings []policy.Settings) bool {
	return slices.ContainsFunc(settings, func(s policy.Settings) bool { return s[policy.KeyTakeOver].Text == "true" })
}
