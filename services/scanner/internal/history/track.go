package history

import (
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// track is one chart, or one image in one field, through the commits that concern it. It takes in every release
// of that chart, because today's release may have had any name.
type track struct {
	family, image string
	scope         outline.Scope
	// lineages are those that were asked about, by id. A replay adds their moves.
	lineages map[string]*pawlv1.ReleaseHistory
	// today is what the tip deploys of the track.
	today    *pawlv1.Deployments
	subjects []outline.Subject
	events   []event
}

// tracksOf groups the lineages that were asked about.
func tracksOf(lineages []*pawlv1.ReleaseHistory, tip *pawlv1.Inventory) []*track {
	asked := map[string]*pawlv1.ReleaseHistory{}
	byKey := map[string]*track{}
	for _, lineage := range lineages {
		asked[lineage.GetId()] = lineage
	}
	add := func(d *pawlv1.Deployment, scope outline.Scope, subjects ...outline.Subject) {
		key := d.GetFamily() + " " + d.GetImage()
		if byKey[key] == nil {
			byKey[key] = &track{
				family: d.GetFamily(), image: d.GetImage(), scope: scope, lineages: map[string]*pawlv1.ReleaseHistory{},
			}
		}
		t := byKey[key]
		t.lineages[d.GetReleaseKey()] = asked[d.GetReleaseKey()]
		t.subjects = append(t.subjects, subjects...)
		// A lineage belongs to one track, even if its clusters differ in their images.
		delete(asked, d.GetReleaseKey())
	}
	all := inventory.DeploymentsOf(tip)
	all.Deployments = all.GetDeployments()[:len(tip.GetReleases())]
	for _, d := range all.GetDeployments() {
		if asked[d.GetReleaseKey()] != nil {
			add(d, outline.Charts, outline.Chart(d.GetFamily()))
		}
	}
	for _, image := range tip.GetImages() {
		d := inventory.ImageDeployment(tip, image)
		all.Deployments = append(all.Deployments, d)
		switch {
		case asked[d.GetReleaseKey()] == nil:
		case image.Release == nil:
			add(d, outline.Images)
		default:
			add(d, outline.Images, outline.Chart(tip.GetReleases()[image.GetRelease()].GetChart()))
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(byKey)), func(key string) *track {
		byKey[key].today = byKey[key].within(all)
		return byKey[key]
	})
}

// within returns the track's part of what a commit deploys.
func (t *track) within(all *pawlv1.Deployments) *pawlv1.Deployments {
	own := &pawlv1.Deployments{Clusters: all.GetClusters()}
	for _, d := range all.GetDeployments() {
		if d.GetFamily() == t.family && (mayBeSameImage(d.GetImage(), t.image) || t.lineages[d.GetReleaseKey()] != nil) {
			own.Deployments = append(own.Deployments, d)
		}
	}
	return own
}

// mayBeSameImage allows for a repository that only the chart's defaults name, as old commits are built without them.
func mayBeSameImage(a, b string) bool { return a == b || a == "" || b == "" }

// asked returns today's deployments of the lineages that were asked about.
func (t *track) asked() []*pawlv1.Deployment {
	return slices.DeleteFunc(slices.Clone(t.today.GetDeployments()), func(d *pawlv1.Deployment) bool {
		return t.lineages[d.GetReleaseKey()] == nil
	})
}

func (t *track) threshold() threshold {
	var versions []string
	for _, lineage := range t.lineages {
		versions = append(versions, lineage.GetVersions()...)
	}
	deployed := lists.Map(t.asked(), func(d *pawlv1.Deployment) string { return d.GetPinned().GetVersion() })
	return newThreshold(lists.Set(versions), deployed)
}

func (t *track) findEvents(changes *timeline) {
	subjects := append([]outline.Subject{outline.Anything}, t.subjects...)
	for _, d := range t.asked() {
		subjects = append(subjects, outline.Object(d.GetName()), outline.Image(d.GetImage()))
	}
	finder := &eventFinder{
		timeline: changes, scope: t.scope, threshold: t.threshold(), subjects: changes.reach(subjects, t.scope),
	}
	t.events = finder.find()
	// A pin in a file where no mention is the track's got there in a way that outlines do not show.
	for _, d := range t.asked() {
		if file := d.GetVersionFile(); len(finder.held[file]) == 0 && changes.byPath[file] != nil {
			finder.opaqueFiles = append(finder.opaqueFiles, file)
		}
	}
	if finder.opaqueFiles != nil {
		t.events = finder.find()
	}
}

// plannedBuilds returns the places of the commits that the tracks are sure to need built, in order.
func plannedBuilds(tracks []*track) []int {
	var places []int
	for _, t := range tracks {
		for i, e := range t.events {
			if e.isNeeded() && e.needsBuild {
				places = append(places, e.at)
			}
			if e.isNeeded() && i > 0 && !t.events[i-1].isNeeded() {
				places = append(places, t.events[i-1].base)
			}
		}
	}
	return lists.Set(places)
}
