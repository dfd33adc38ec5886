package history

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/outline"
)

// track is one chart, or one image in one field, through the commits that concern it. It takes in every release
// of that chart, because today's release may have had any name.
type track struct {
	family, image string
	scope         outline.Scope
	// lineages are those that were asked about, by id. A replay adds their moves.
	lineages map[string]*pawlv1.Lineage
	// today is what the tip deploys of the track.
	today    *pawlv1.Deployments
	subjects []outline.Subject
	events   []event
}

// event is a commit that may move a version of a track.
type event struct {
	// at is its place in the line.
	at int
	// base is the place of a commit whose build, with the edits since, gives the state after this one.
	// Tracks share these builds.
	base       int
	edits      []edit
	needsBuild bool
	// addsVersion is true if it adds a mention, as a new release does.
	addsVersion bool
	// matters is true if git holds a version that matters just before or just after it.
	matters bool
	// isQuiet is true if git has just one version for the track, which the commit leaves as it is and which nobody
	// asked about. Then the commit can only add or remove releases at that version.
	isQuiet bool
}

// isNeeded reports whether a replay must stop at the event.
func (e event) isNeeded() bool { return e.matters && !e.isQuiet }

// edit replaces a version in a file.
type edit struct {
	file     string
	from, to outline.Value
}

// tracksOf groups the lineages that were asked about.
func tracksOf(lineages []*pawlv1.Lineage, tip *pawlv1.Inventory) []*track {
	asked, byKey := map[string]*pawlv1.Lineage{}, map[string]*track{}
	for _, lineage := range lineages {
		asked[lineage.GetId()] = lineage
	}
	add := func(d *pawlv1.Deployment, scope outline.Scope, subjects ...outline.Subject) {
		key := d.GetFamily() + " " + d.GetImage()
		if byKey[key] == nil {
			byKey[key] = &track{family: d.GetFamily(), image: d.GetImage(), scope: scope, lineages: map[string]*pawlv1.Lineage{}}
		}
		t := byKey[key]
		t.lineages[d.GetLineage()] = asked[d.GetLineage()]
		t.subjects = append(t.subjects, subjects...)
		// A lineage belongs to one track, even if its clusters differ in their images.
		delete(asked, d.GetLineage())
	}
	all := inventory.DeploymentsOf(tip)
	all.Each = all.GetEach()[:len(tip.GetReleases())]
	for _, d := range all.GetEach() {
		if asked[d.GetLineage()] != nil {
			add(d, outline.Charts, outline.Chart(d.GetFamily()))
		}
	}
	for _, image := range tip.GetImages() {
		d := inventory.ImageDeployment(tip, image)
		all.Each = append(all.Each, d)
		switch {
		case asked[d.GetLineage()] == nil:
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
	for _, d := range all.GetEach() {
		if d.GetFamily() == t.family && (mayBeSameImage(d.GetImage(), t.image) || t.lineages[d.GetLineage()] != nil) {
			own.Each = append(own.Each, d)
		}
	}
	return own
}

// mayBeSameImage allows for a repository that only the chart's defaults name, as old commits are built without them.
func mayBeSameImage(a, b string) bool { return a == b || a == "" || b == "" }

// asked returns today's deployments of the lineages that were asked about.
func (t *track) asked() []*pawlv1.Deployment {
	return slices.DeleteFunc(slices.Clone(t.today.GetEach()), func(d *pawlv1.Deployment) bool {
		return t.lineages[d.GetLineage()] == nil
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

// eventFinder goes through the commits that concern a track, oldest first.
type eventFinder struct {
	*timeline
	scope     outline.Scope
	subjects  map[outline.Subject]bool
	threshold threshold
	// opaqueFiles may set the version in any way, so each change to them needs a build.
	opaqueFiles []string

	// held counts the track's mentions by file and value, and mattering counts those that matter.
	held      map[string]map[outline.Value]int
	mattering int
	// total counts all the mentions, and asked those of a version that was asked about.
	total, asked int
}

func (f *eventFinder) find() []event {
	f.held = map[string]map[outline.Value]int{}
	f.mattering, f.total, f.asked = 0, 0, 0
	var places []int
	for subject := range f.subjects {
		places = append(places, f.bySubject[subject]...)
	}
	for _, file := range f.opaqueFiles {
		places = append(places, f.byPath[file]...)
	}
	var events []event
	lastBuilt := 0
	for _, at := range lists.Set(places) {
		e := event{at: at, matters: f.mattering > 0}
		for _, file := range f.line[at].Files {
			f.addFile(&e, file)
		}
		if !e.needsBuild && e.edits == nil {
			continue
		}
		e.matters = e.matters || f.mattering > 0
		e.isQuiet = e.edits == nil && f.total == 1 && f.asked == 0 && f.opaqueFiles == nil
		e.needsBuild = e.needsBuild || !f.areUnambiguous(e.edits)
		if e.needsBuild {
			lastBuilt = at
		}
		e.base = max(lastBuilt, f.lastRestructured(f.scope, at))
		events = append(events, e)
	}
	return events
}

func (f *eventFinder) addFile(e *event, file fileChange) {
	isOwn := func(subject outline.Subject) bool { return f.subjects[subject] }
	change := file.Change
	if change.Scope&f.scope != 0 && slices.ContainsFunc(change.Subjects, isOwn) || slices.ContainsFunc(change.Uses, isOwn) {
		e.needsBuild = true
	}
	if slices.Contains(f.opaqueFiles, file.Path) {
		// From here on nothing is known of the versions, so this count is never taken back.
		f.mattering++
		e.needsBuild = true
	}
	for _, changed := range change.Edits {
		if changed.Scope&f.scope == 0 || !isOwn(changed.Subject) {
			continue
		}
		f.count(file.Path, changed.From, -1)
		f.count(file.Path, changed.To, 1)
		e.edits = append(e.edits, edit{file: file.Path, from: changed.From, to: changed.To})
		e.addsVersion = e.addsVersion || changed.From == ""
		e.needsBuild = e.needsBuild || !changed.From.IsLiteral() || !changed.To.IsLiteral()
	}
}

func (f *eventFinder) count(file string, value outline.Value, by int) {
	if value == "" {
		return
	}
	if f.held[file] == nil {
		f.held[file] = map[outline.Value]int{}
	}
	f.held[file][value] += by
	if f.held[file][value] == 0 {
		delete(f.held[file], value)
	}
	if f.threshold.admits(value) {
		f.mattering += by
		if f.threshold.isAsked(value) {
			f.asked += by
		}
	}
	f.total += by
}

// areUnambiguous reports whether the edits replace every occurrence of a version in a file with the same version.
// If so, it does not matter which occurrence a release takes.
func (f *eventFinder) areUnambiguous(edits []edit) bool {
	targets := map[edit]outline.Value{}
	for _, e := range edits {
		source := edit{file: e.file, from: e.from}
		if f.held[e.file][e.from] > 0 || cmp.Or(targets[source], e.to) != e.to {
			return false
		}
		targets[source] = e.to
	}
	return true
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
