package candidate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	// maxBuildLead is how long before the current tag a higher tag may have been built. Projects rebuild their old
	// versions, so the current tag may well be the later build by some months.
	maxBuildLead = 365 * 24 * time.Hour
	// firstImageYear is when container images came to be. An earlier date is the constant of a reproducible build.
	firstImageYear = 2013
	// maxWatched is how many passed-over tags of a pin are watched, in case an image replaces what they hold now.
	maxWatched = 5

	helmChartType = "application/vnd.cncf.helm.config.v1+json"
)

// Inspection is what the manifests of an image's current tag and of a candidate say about the update.
type Inspection struct {
	// Lookups has the candidate's lookup, and the current tag's if the registry has that tag.
	Lookups []DigestLookup
	// LostPlatforms is set if the candidate lacks a platform that the current tag has.
	LostPlatforms *pawlv1.Finding
}

// Inspect compares the manifests of two tags in a source. The current tag is nil if the source does not list it.
func Inspect(source *pawlv1.Source, current, next *Version) Inspection {
	inspection := Inspection{Lookups: []DigestLookup{lookUpContents(source, next)}}
	var before *pawlv1.Version
	if current != nil && !current.Listed.GetGone() {
		before = current.Listed
		inspection.Lookups = append(inspection.Lookups, lookUpContents(source, current))
	}
	if slices.ContainsFunc(inspection.Lookups, func(l DigestLookup) bool { return l.IsPending || l.Error != "" }) {
		return inspection
	}
	if reason := whyNoUpdate(before, next.Listed); reason != "" {
		message := fmt.Sprintf("in %s, the tag %s has %s", source.GetAddress(), next.Text, reason)
		inspection.Lookups[0] = withoutImage(source, next, message)
		inspection.Lookups[0].Request.Contents = true
	} else if lost := lostPlatforms(before, next.Listed); len(lost) > 0 {
		inspection.LostPlatforms = imageFinding(fmt.Sprintf(
			"%s has no image for %s, which %s has; accept this tag if no node needs that",
			next.Text, text.List(lost, 3), before.GetVersion()))
	}
	return inspection
}

func lookUpContents(source *pawlv1.Source, version *Version) DigestLookup {
	lookup := DigestLookup{Request: digestRequest(source, version)}
	lookup.Request.Contents = true
	if reason := version.Listed.GetDigestError(); reason != "" {
		lookup.Error = fmt.Sprintf("cannot read the manifest of %s: %s", version.Text, reason)
	} else {
		lookup.IsPending = version.Digest() == "" || version.Listed.GetContents() == nil
	}
	return lookup
}

// whyNoUpdate says why a higher tag is not a newer image, as far as the two tags have been inspected. The reason
// completes "the tag has ...", and is "" if nothing is known against the tag. The current tag may be nil.
func whyNoUpdate(current, next *pawlv1.Version) string {
	if next.GetContents() == nil {
		return ""
	}
	switch artifactType := next.GetContents().GetArtifactType(); artifactType {
	case "", current.GetContents().GetArtifactType():
	case helmChartType:
		return "a Helm chart instead of an image"
	default:
		return fmt.Sprintf("an artifact of the type %s instead of an image", artifactType)
	}
	built := next.GetCreated().AsTime()
	currentBuilt := current.GetCreated().AsTime()
	if built.Year() >= firstImageYear && currentBuilt.Sub(built) > maxBuildLead {
		return fmt.Sprintf("an image that was built on %s, more than a year before %s (%s)",
			built.Format(time.DateOnly), current.GetVersion(), currentBuilt.Format(time.DateOnly))
	}
	return ""
}

// lostPlatforms returns the platforms of the current tag on which the next tag cannot run. An image that names no
// platform has lost none.
func lostPlatforms(current, next *pawlv1.Version) []string {
	offered := next.GetContents().GetPlatforms()
	if len(offered) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(current.GetContents().GetPlatforms()), func(platform string) bool {
		return slices.ContainsFunc(offered, func(builtFor string) bool { return runsOn(builtFor, platform) })
	})
}

// runsOn reports whether an image for one platform runs on another. A processor also runs the images for its earlier
// variants, so linux/amd64 serves linux/amd64/v2.
func runsOn(builtFor, platform string) bool {
	builtArchitecture, builtVariant, _ := strings.Cut(builtFor, "/v")
	architecture, variant, _ := strings.Cut(platform, "/v")
	return builtArchitecture == architecture && builtVariant <= variant
}

// watchPassedOver requests the digests of the highest tags that were passed over, and of the tag that they were
// compared with, since any of them may have been replaced. The scanner reads a manifest again only if its digest has
// changed. If a digest cannot be read, what is known of the tag still counts.
func (i *image) watchPassedOver() (requests []*pawlv1.DigestRequest, obstacle *Obstacle) {
	passedOver := i.tags.passedOver
	if len(passedOver) == 0 {
		return nil, nil
	}
	var watched []*Version
	for _, skipped := range passedOver[:min(len(passedOver), maxWatched)] {
		watched = append(watched, i.index.Find(skipped.tag))
	}
	if current := i.index.Find(i.primary.GetTag()); current != nil {
		watched = append(watched, current)
	}
	for _, version := range watched {
		lookup := lookUpContents(i.primary.GetSource(), version)
		requests = append(requests, lookup.Request)
		if lookup.IsPending {
			obstacle = Pending("the digest of " + version.Text + " has not been read yet")
		}
	}
	return requests, obstacle
}

func (i *image) PassedOver(target *Version) []string {
	if i.tags == nil || len(i.tags.passedOver) == 0 {
		return nil
	}
	highest := i.tags.passedOver[0]
	if sign, _ := i.tags.CompareTags(i.index.Find(highest.tag).Listed, target.Listed); sign < 0 {
		return nil
	}
	return []string{highest.String()}
}
