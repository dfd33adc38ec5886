package history

import (
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// track is one chart, or one image in one field, together with the commits that concern it. A track covers every
// release of its chart, because a release at the tip may have had any name in the past.
type track struct {
	// family and image are those of the track's deployments. image is "" for a chart.
	family, image string
	scope         outline.Scope
	// subjects are the charts whose outlines concern the track.
	subjects []outline.Subject
	// requested holds the requested releases by release key. A replay sets their moves.
	requested map[string]*pawlv1.ReleaseHistory
	// atTip is the track's deployments at the tip.
	atTip  *pawlv1.Deployments
	events []event
}

func releasesByKey(releases []*pawlv1.ReleaseHistory) map[string]*pawlv1.ReleaseHistory {
	byKey := make(map[string]*pawlv1.ReleaseHistory, len(releases))
	for _, release := range releases {
		byKey[release.GetId()] = release
	}
	return byKey
}

// groupIntoTracks returns the tracks of the requested releases, sorted by family and image.
func groupIntoTracks(releases []*pawlv1.ReleaseHistory, tip *pawlv1.Inventory) []*track {
	unassigned := releasesByKey(releases)
	trackByName := map[string]*track{}
	assign := func(d *pawlv1.Deployment, scope outline.Scope, subjects ...outline.Subject) {
		release := unassigned[d.GetReleaseKey()]
		if release == nil {
			return
		}
		// A release belongs to one track, even if its clusters differ in their images.
		delete(unassigned, d.GetReleaseKey())
		name := d.GetFamily() + " " + d.GetImage()
		t := trackByName[name]
		if t == nil {
			t = &track{
				family:    d.GetFamily(),
				image:     d.GetImage(),
				scope:     scope,
				requested: map[string]*pawlv1.ReleaseHistory{},
			}
			trackByName[name] = t
		}
		t.requested[d.GetReleaseKey()] = release
		t.subjects = append(t.subjects, subjects...)
	}

	// A track has only deployments of one family, so the families that no request names are left out.
	isRequested := requestedFamilies(unassigned, tip)
	all := &pawlv1.Deployments{Clusters: lists.Map(tip.GetClusters(), (*pawlv1.Cluster).GetName)}
	for _, r := range tip.GetReleases() {
		if isRequested[family{chartOrKind: r.GetChart()}] {
			d := inventory.ChartDeployment(r)
			all.Deployments = append(all.Deployments, d)
			assign(d, outline.Charts, outline.Chart(d.GetFamily()))
		}
	}
	for _, image := range tip.GetImages() {
		if !isRequested[familyOf(tip, image)] {
			continue
		}
		d := inventory.ImageDeployment(tip, image)
		all.Deployments = append(all.Deployments, d)
		if isInWorkload := image.Release == nil; isInWorkload {
			assign(d, outline.Images)
		} else {
			chart := tip.GetReleases()[image.GetRelease()].GetChart()
			assign(d, outline.Images, outline.Chart(chart))
		}
	}

	byFamily := map[string][]*pawlv1.Deployment{}
	for _, d := range all.GetDeployments() {
		byFamily[d.GetFamily()] = append(byFamily[d.GetFamily()], d)
	}
	var tracks []*track
	for _, name := range slices.Sorted(maps.Keys(trackByName)) {
		t := trackByName[name]
		t.atTip = t.filter(&pawlv1.Deployments{Clusters: all.GetClusters(), Deployments: byFamily[t.family]})
		tracks = append(tracks, t)
	}
	return tracks
}

// family is what a deployment's family is made from. field is "" for a chart.
type family struct{ chartOrKind, field string }

func familyOf(tip *pawlv1.Inventory, image *pawlv1.Image) family {
	if image.Release == nil {
		return family{chartOrKind: image.GetKind(), field: image.GetField()}
	}
	return family{chartOrKind: tip.GetReleases()[image.GetRelease()].GetChart(), field: image.GetField()}
}

func requestedFamilies(requested map[string]*pawlv1.ReleaseHistory, tip *pawlv1.Inventory) map[family]bool {
	families := map[family]bool{}
	for _, r := range tip.GetReleases() {
		if requested[r.GetLineage()] != nil {
			families[family{chartOrKind: r.GetChart()}] = true
		}
	}
	for _, image := range tip.GetImages() {
		if requested[image.GetLineage()] != nil {
			families[familyOf(tip, image)] = true
		}
	}
	return families
}

// filter returns the deployments that belong to the track.
func (t *track) filter(all *pawlv1.Deployments) *pawlv1.Deployments {
	filtered := &pawlv1.Deployments{Clusters: all.GetClusters()}
	for _, d := range all.GetDeployments() {
		if d.GetFamily() != t.family {
			continue
		}
		if mayBeSameImage(d.GetImage(), t.image) || t.requested[d.GetReleaseKey()] != nil {
			filtered.Deployments = append(filtered.Deployments, d)
		}
	}
	return filtered
}

// mayBeSameImage compares two image names, either of which may be unknown. A name is unknown if only the chart's
// default values have it, because old commits are built without those defaults.
func mayBeSameImage(a, b string) bool { return a == b || a == "" || b == "" }

// requestedDeployments returns the deployments of the requested releases at the tip.
func (t *track) requestedDeployments() []*pawlv1.Deployment {
	var deployments []*pawlv1.Deployment
	for _, d := range t.atTip.GetDeployments() {
		if t.requested[d.GetReleaseKey()] != nil {
			deployments = append(deployments, d)
		}
	}
	return deployments
}

// threshold returns the filter for the versions of the track that can affect a decision.
func (t *track) threshold() threshold {
	var requested, deployed []string
	for _, release := range t.requested {
		requested = append(requested, release.GetVersions()...)
	}
	for _, d := range t.requestedDeployments() {
		deployed = append(deployed, d.GetPinned().GetVersion())
	}
	return newThreshold(lists.Set(requested), deployed)
}

// selectEvents sets the track's events.
func (t *track) selectEvents(changes *timeline) {
	deployments := t.requestedDeployments()
	subjects := append([]outline.Subject{outline.Anything}, t.subjects...)
	for _, d := range deployments {
		subjects = append(subjects, outline.Object(d.GetName()), outline.Image(d.GetImage()))
	}
	finder := &eventFinder{
		timeline:  changes,
		scope:     t.scope,
		subjects:  changes.linkedSubjects(subjects, t.scope),
		threshold: t.threshold(),
	}
	t.events = finder.findEvents()

	// If a pin is in a file whose outline has no mention of its version, that version gets to the cluster in a way
	// that outlines do not show. Search again, and build every change to that file.
	for _, d := range deployments {
		file := d.GetVersionFile()
		if !finder.mentions.mayHold(file, d.GetPinned().GetVersion()) && changes.byPath()[file] != nil {
			finder.opaqueFiles = append(finder.opaqueFiles, file)
		}
	}
	if len(finder.opaqueFiles) > 0 {
		t.events = finder.findEvents()
	}
}

// commitsToBuild returns the sorted positions of the commits that the replays of the tracks are certain to build.
func commitsToBuild(tracks []*track) []int {
	var positions []int
	for _, t := range tracks {
		for i, e := range t.events {
			if !e.needsReplay() {
				continue
			}
			if e.needsBuild {
				positions = append(positions, e.position)
			}
			// The replay skips the previous event, so it needs a build to learn the state after that event.
			if i > 0 && !t.events[i-1].needsReplay() {
				positions = append(positions, t.events[i-1].base)
			}
		}
	}
	return lists.Set(positions)
}
