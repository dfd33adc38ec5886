package inventory

import (
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// clusterSet is some clusters that must be built together, with what their part of the inventory depends on.
type clusterSet struct {
	clusters []string
	// entries has the names of the entries in whose folders the set reads a file.
	entries map[string]bool
	reads   *origin.Reads
	// applied has the files that the set's builds read.
	applied map[string]bool
	// ties has the files that no cluster outside the set may read, because they hold a pin or a problem.
	ties     map[string]bool
	defaults []fetchedDefaults

	// These are the set's parts of the inventory's lists that do not name a cluster.
	pins      []*pawlv1.Pin
	structure []string
	problems  problemLists
	// facts describes what the set contributes to the results that concern the whole fleet.
	facts                       []string
	hubsAndSpokes, omittedNames []string
	// omissions is set only while the fleet is being read in batches.
	omissions omissions
}

// problemLists is an inventory's problems, annotation problems and advice.
type problemLists [3][]*pawlv1.Problem

func problemsOf(inventory *pawlv1.Inventory) problemLists {
	return problemLists{inventory.GetProblems(), inventory.GetAnnotationProblems(), inventory.GetAdvice()}
}

// divider divides the result of one reading into sets.
type divider struct {
	*builder
	inventory *pawlv1.Inventory
	log       *origin.ReadLog
	// readsOf has the reads of each cluster, and readers has the clusters that have read each file.
	readsOf map[string]*origin.Reads
	readers map[string][]string
	folders entryIndex
	// ties has the files whose readers must all be in one set.
	ties map[string]bool

	sets  []*clusterSet
	setOf map[string]int
}

// divide returns what is kept of the builder's reading, or nil if its clusters cannot be told apart.
func (b *builder) divide(inventory *pawlv1.Inventory, reading *openedTree) *tracedFleet {
	// A line may follow a release of any cluster.
	if !b.fleet.IsDivisible() || b.pinFinder().HasFollowerLines() {
		return nil
	}
	found := reading.layout.Found
	traced := &tracedFleet{
		inventory:    inventory,
		inputs:       reading.inputs,
		found:        found,
		selected:     b.selection.names,
		branches:     slices.DeleteFunc(b.fleet.AssumedBranches(), func(branch string) bool { return branch == "" }),
		built:        lists.Map(b.fleet.Entries(), func(entry gitops.Entry) string { return entry.Cluster }),
		clusterOrder: lists.Map(b.fleet.Clusters, func(cluster *gitops.Cluster) string { return cluster.Name }),
		shared:       reading.log.Shared,
		unreached:    b.unreached,
		namedMembers: b.fleet.Repository().Members.Named(),
	}
	clusters := lists.Set(slices.Concat(traced.clusterOrder, b.listedClusters()))
	d := &divider{builder: b, inventory: inventory, log: reading.log}
	traced.discarded = d.indexReads(clusters)
	d.folders = indexEntries(found)
	d.findTies()
	d.formSets(clusters)
	d.describeSets()
	traced.omittedNames = omittedNamesOf(d.sets, b.reader.observed)
	traced.loose = d.divideProblems()
	traced.sets = d.sets
	traced.unlogged = unloggedFiles(traced)
	for _, file := range traced.discarded.Files() {
		traced.discardedEntries = append(traced.discardedEntries, d.folders.around(file)...)
	}
	usesSharedFile := func(set *clusterSet) bool { return set.usesAny(traced.shared.Files()) }
	if !d.dividePins() || slices.ContainsFunc(d.sets, usesSharedFile) {
		return nil
	}
	return traced
}

// unloggedFiles returns the listed files that are neither watched nor in any of a reading's logs.
func unloggedFiles(t *tracedFleet) []string {
	isLogged := map[string]bool{}
	for _, set := range t.sets {
		for _, file := range set.reads.Files() {
			if !t.isWatched(file) {
				isLogged[file] = true
			}
		}
	}
	var unlogged []string
	for _, file := range t.inventory.GetFiles() {
		if name := file.GetPath(); !isLogged[name] && !t.isWatched(name) {
			unlogged = append(unlogged, name)
		}
	}
	return slices.DeleteFunc(unlogged, origin.NewReads(t.shared, t.discarded).HasFile)
}

func (t *tracedFleet) isWatched(name string) bool {
	entry, exists := git.FindEntry(t.inputs.entries, name)
	return exists && entry.IsWatched()
}

// usesAny reports whether the set applies any of some files, or has a pin or a problem there. If such a file was also
// read for the fleet as a whole, as a chart's files are, it is not known which other clusters use the file.
func (s *clusterSet) usesAny(files []string) bool {
	return slices.ContainsFunc(files, func(name string) bool { return s.applied[name] || s.ties[name] })
}

// indexReads returns the reads of the names that are not clusters.
func (d *divider) indexReads(clusters []string) (discarded *origin.Reads) {
	logged := d.log.ByCluster()
	d.readsOf = map[string]*origin.Reads{}
	d.readers = map[string][]string{}
	for _, cluster := range clusters {
		d.readsOf[cluster] = origin.NewReads()
		if reads := logged[cluster]; reads != nil {
			d.readsOf[cluster] = reads
		}
		delete(logged, cluster)
		for _, file := range d.readsOf[cluster].Files() {
			d.readers[file] = append(d.readers[file], cluster)
		}
	}
	return origin.NewReads(slices.Collect(maps.Values(logged))...)
}

func (d *divider) findTies() {
	files := slices.Clone(d.annotatedFiles)
	for _, p := range d.inventory.GetPins() {
		files = append(files, pinFiles(p)...)
	}
	problems := problemsOf(d.inventory)
	for _, found := range slices.Concat(problems[:]...) {
		files = append(files, found.GetLocation().GetFile())
	}
	d.ties = map[string]bool{}
	for _, file := range files {
		d.ties[file] = true
	}
}

// pinFiles returns the files that an update of a pin edits, apart from those of its followers.
func pinFiles(p *pawlv1.Pin) []string {
	files := []string{p.GetLocation().GetFile()}
	for _, span := range []*pawlv1.Span{p.GetVersion(), p.GetDigest()} {
		if span.GetLocation() != nil {
			files = append(files, span.GetLocation().GetFile())
		}
	}
	return files
}

// formSets joins the clusters that share a tie or a hub, and those of which one reads in the other's folder.
func (d *divider) formSets(clusters []string) {
	joined := partition{}
	joined.join(d.fleet.HubsAndSpokes())
	for file, readers := range d.readers {
		// Whether a folder is a cluster, or only a part of other clusters, depends on who reads it.
		owners := slices.DeleteFunc(d.folders.around(file), func(name string) bool { return d.readsOf[name] == nil })
		if d.ties[file] || len(owners) > 0 {
			joined.join(append(owners, readers...))
		}
	}
	d.setOf = map[string]int{}
	indexOfRoot := map[string]int{}
	for _, cluster := range clusters {
		root := joined.root(cluster)
		if _, exists := indexOfRoot[root]; !exists {
			indexOfRoot[root] = len(d.sets)
			d.sets = append(d.sets, &clusterSet{})
		}
		d.setOf[cluster] = indexOfRoot[root]
		set := d.sets[indexOfRoot[root]]
		set.clusters = append(set.clusters, cluster)
	}
}

// describeSets fills in the sets, apart from their problems.
func (d *divider) describeSets() {
	releases := make([][]*release.Release, len(d.sets))
	for _, r := range d.releases {
		i := d.setOf[r.Message.GetCluster()]
		releases[i] = append(releases[i], r)
		d.sets[i].defaults = append(d.sets[i].defaults, d.defaultsFor(r.Message)...)
	}
	reported := reportedReleases(d.reader.observed)
	for i, fleet := range d.fleet.Split(d.setOf, len(d.sets)) {
		set := d.sets[i]
		d.describeFiles(set, fleet)
		alone := &builder{reader: d.readerFor(set), policy: d.policy, fleet: fleet, releases: releases[i]}
		set.describeFacts(alone)
		if d.selection.role == asBatch {
			set.omissions = alone.omissions(reported)
		}
	}
}

// omittedNamesOf returns the names of the objects that some sets leave out, or that a cluster outside them has.
func omittedNamesOf(sets []*clusterSet, observed map[string]Observed) map[string]bool {
	omittedNames := map[string]bool{}
	for _, set := range sets {
		maps.Copy(omittedNames, setOf(set.omittedNames))
	}
	isInSet := clustersOf(sets)
	for name, cluster := range observed {
		if isInSet[name] {
			continue
		}
		for _, object := range cluster.Contents.GetObjects() {
			omittedNames[object.GetName()] = true
		}
	}
	return omittedNames
}

func (d *divider) describeFiles(set *clusterSet, fleet *gitops.Fleet) {
	set.reads = origin.NewReads(lists.Map(set.clusters, func(name string) *origin.Reads { return d.readsOf[name] })...)
	set.structure = fleet.StructureFiles(d.sources)
	set.applied = map[string]bool{}
	for file := range fleet.FilesRead() {
		set.applied[file.Path] = true
	}
	set.ties = map[string]bool{}
	set.entries = map[string]bool{}
	for _, file := range set.reads.Files() {
		if d.ties[file] {
			set.ties[file] = true
		}
		for _, name := range d.folders.around(file) {
			set.entries[name] = true
		}
	}
}

// readerFor returns a reader that observes only a set's clusters.
func (d *divider) readerFor(set *clusterSet) *Reader {
	observed := map[string]Observed{}
	for _, name := range set.clusters {
		if cluster, isObserved := d.reader.observed[name]; isObserved {
			observed[name] = cluster
		}
	}
	return &Reader{observed: observed}
}

// describeFacts takes a builder that has only the set's clusters.
func (s *clusterSet) describeFacts(alone *builder) {
	omittedNames, omittedPaths := alone.omittedNames()
	s.omittedNames = omittedNames
	s.hubsAndSpokes = alone.fleet.HubsAndSpokes()
	add := func(kind string, values []string) {
		for _, value := range values {
			s.facts = append(s.facts, kind+" "+value)
		}
	}
	add("listed cluster", alone.listedClusters())
	add("hub or spoke", s.hubsAndSpokes)
	add("branch", alone.fleet.AssumedBranches())
	add("omitted name", omittedNames)
	add("omitted path", omittedPaths)
	for _, name := range s.clusters {
		add("member", alone.fleet.Repository().Members.NamedBy(name))
		add("other revision", []string{name + " " + alone.unreadRevision(name)})
	}
}

// setOfFile returns the set of a file that is a tie or is in a cluster's report, or nil if no set has the file.
func (d *divider) setOfFile(file string) *clusterSet {
	if readers := d.readers[file]; len(readers) > 0 {
		return d.sets[d.setOf[readers[0]]]
	}
	inReport, isReported := strings.CutPrefix(file, "cluster:")
	cluster, _, _ := strings.Cut(inReport, "/")
	if i, isCluster := d.setOf[cluster]; isReported && isCluster {
		return d.sets[i]
	}
	return nil
}

// divideProblems gives each set the problems in its files, and returns the loose ones.
func (d *divider) divideProblems() (loose problemLists) {
	for i, problems := range problemsOf(d.inventory) {
		for _, found := range problems {
			if slices.Contains(d.unreached, found) {
				continue
			}
			if set := d.setOfFile(found.GetLocation().GetFile()); set != nil {
				set.problems[i] = append(set.problems[i], found)
			} else {
				loose[i] = append(loose[i], found)
			}
		}
	}
	return loose
}

// dividePins gives each set its pins. It reports whether each pin is in the files of one set, and feeds only that set's
// clusters.
func (d *divider) dividePins() bool {
	setOfPin := map[string]*clusterSet{}
	for _, p := range d.inventory.GetPins() {
		set := d.setOfFile(p.GetLocation().GetFile())
		if set == nil || slices.ContainsFunc(pinFiles(p), func(file string) bool { return d.setOfFile(file) != set }) {
			return false
		}
		setOfPin[p.GetId()] = set
		set.pins = append(set.pins, p)
	}
	isOutside := func(pinID, cluster string) bool { return setOfPin[pinID] != d.sets[d.setOf[cluster]] }
	isReleaseOutside := func(r *pawlv1.Release) bool { return isOutside(r.GetPinId(), r.GetCluster()) }
	isImageOutside := func(image *pawlv1.Image) bool { return isOutside(image.GetPinId(), image.GetCluster()) }
	return !slices.ContainsFunc(d.inventory.GetReleases(), isReleaseOutside) &&
		!slices.ContainsFunc(d.inventory.GetImages(), isImageOutside)
}
