package manifests

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/internal/unidiff"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// The result must fit in one gRPC message.
const (
	maxChanges       = 2000
	maxDiffSize      = 48 << 10
	maxTotalDiffSize = 1 << 20
	maxListed        = 200
)

// comparison is the state of one call of Compare.
type comparison struct {
	before, after *Set
	result        *pawlv1.ManifestChanges
	// byEffect has the result's changes, by all that clusters must have in common to share a change.
	byEffect map[string]*pawlv1.ManifestChange
	// hunks caches the diffs, because clusters share most of their objects.
	hunks map[[2]*yamltree.Node]string
}

// Compare returns how the objects of each cluster differ between two commits.
func Compare(before, after *Set) *pawlv1.ManifestChanges {
	c := &comparison{
		before: before,
		after:  after,
		result: &pawlv1.ManifestChanges{
			AddedClusters:   after.clustersNotIn(before),
			RemovedClusters: before.clustersNotIn(after),
		},
		byEffect: map[string]*pawlv1.ManifestChange{},
		hunks:    map[[2]*yamltree.Node]string{},
	}
	for _, cluster := range slices.Concat(slices.Sorted(maps.Keys(before.clusters)), c.result.GetAddedClusters()) {
		c.compareCluster(cluster)
	}
	c.noteKeptCharts()
	c.addUnfollowedUnits()
	c.addChangedFiles()
	c.sortAndLimit()
	return c.result
}

func (c *comparison) compareCluster(cluster string) {
	before := c.before.clusters[cluster]
	after := c.after.clusters[cluster]
	all := map[gitops.ID][]*gitops.Object{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	for _, id := range slices.SortedFunc(maps.Keys(all), compareIDs) {
		var change *pawlv1.ManifestChange
		switch {
		case len(before[id]) == 0:
			change = c.newChange(pawlv1.ResourceChange_RESOURCE_CHANGE_ADDED, nil, after[id])
			change.Note = joinNotes(notesOnApplying(after[id][0]))
		case len(after[id]) == 0:
			change = c.removed(before[id])
		default:
			change = c.changed(before[id], after[id])
		}
		if change != nil {
			c.add(cluster, change)
			c.addUnseenEffects(before[id], after[id])
		}
	}
}

func compareIDs(a, b gitops.ID) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// removed describes an object that git no longer gives a cluster. It returns nil if the object is only missing because
// a build has failed.
func (c *comparison) removed(definitions []*gitops.Object) *pawlv1.ManifestChange {
	o := definitions[0]
	fate := slices.MaxFunc(lists.Map(definitions, c.fateOf), compareFates)
	if o.ID.Kind == gitops.HelmRelease {
		c.noteKeptRelease(o, fate)
	}
	if fate.outcome == unbuilt {
		c.addUnseen(fate.cause.GetLocation(), fate.reason+", so the objects that are missing from it are not compared")
		return nil
	}
	change := c.newChange(pawlv1.ResourceChange_RESOURCE_CHANGE_REMOVED, definitions, nil)
	change.Note = fate.describe(applierOf(o))
	if consequence := c.consequenceOfDeleting(o); consequence != "" && fate.outcome != kept {
		verb := "would"
		if fate.outcome == uncertain {
			verb = "may"
		}
		change.Warning = fmt.Sprintf("%s %s delete %s, %s", applierOf(o), verb, nameOf(o), consequence)
	}
	return change
}

func (c *comparison) noteKeptRelease(o *gitops.Object, fate fate) {
	reason := fate.describe(applierOf(o))
	isUncertain := fate.outcome == uncertain
	switch {
	case o.Spec().IsTrue("suspend") && fate.outcome != unbuilt:
		reason = "Flux does not uninstall a release that is suspended"
		isUncertain = false
	case fate.outcome == deleted:
		return
	}
	c.result.KeptReleases = append(c.result.KeptReleases, &pawlv1.KeptRelease{
		Release: &pawlv1.ReleaseRef{
			Cluster:   c.before.fleet.TargetCluster(o),
			Namespace: o.NamespaceOrDefault(),
			Name:      o.ID.Name,
		},
		Reason:    reason,
		Uncertain: isUncertain,
	})
}

// changed describes an object that both commits give a cluster. It returns nil if that makes no difference.
func (c *comparison) changed(before, after []*gitops.Object) *pawlv1.ManifestChange {
	isSame := slices.EqualFunc(distinct(before), distinct(after), isSameNode)
	formerOwner := c.formerOwner(before, after)
	if isSame && formerOwner == nil {
		return nil
	}
	o := after[0]
	change := c.newChange(pawlv1.ResourceChange_RESOURCE_CHANGE_CHANGED, before, after)
	notes := notesOnApplying(o)
	if !isSame && change.GetDiff().GetText() == "" {
		notes = append(notes, "only hidden content differs")
	}
	if formerOwner != nil {
		move := fmt.Sprintf("%s may delete %s before %s takes it over", formerOwner, nameOf(o), o.Unit)
		notes = append(notes, move)
		if consequence := c.consequenceOfMoving(o); consequence != "" {
			change.Warning = display(move) + ", " + consequence
		}
	}
	change.Note = joinNotes(notes)
	return change
}

// formerOwner returns a build that no longer has an object and prunes it, or nil. Flux deletes such an object unless
// the object's new Kustomization happens to be reconciled first.
func (c *comparison) formerOwner(before, after []*gitops.Object) *gitops.Unit {
	for _, o := range before {
		counterparts := c.after.counterparts(o.Unit)
		stays := slices.ContainsFunc(after, func(now *gitops.Object) bool {
			return slices.Contains(counterparts, now.Unit)
		})
		if !stays && c.fateByPruning(o).outcome == deleted {
			return o.Unit
		}
	}
	return nil
}

// distinct returns the contents of some definitions, each once.
func distinct(definitions []*gitops.Object) []*yamltree.Node {
	var nodes []*yamltree.Node
	for _, o := range definitions {
		if !slices.ContainsFunc(nodes, func(n *yamltree.Node) bool { return isSameNode(n, o.Node) }) {
			nodes = append(nodes, o.Node)
		}
	}
	return nodes
}

func isSameNode(a, b *yamltree.Node) bool {
	return a == b || (a != nil && b != nil && bytes.Equal(a.JSON(), b.JSON()))
}

// notesOnApplying says why a cluster may not get an object as it is shown.
func notesOnApplying(o *gitops.Object) (notes []string) {
	if marker := o.SkipMarker(); marker != "" {
		notes = append(notes, "Flux applies no changes to it, because of "+marker)
	}
	if o.Unit.Kustomization != nil && o.Unit.Kustomization.Spec().IsTrue("suspend") {
		notes = append(notes, o.Unit.String()+" is suspended")
	}
	if o.Uncertainty != nil {
		notes = append(notes, "the cluster may get something else: "+o.Uncertainty.GetMessage())
	}
	return notes
}

func joinNotes(notes []string) string { return display(strings.Join(notes, "; ")) }

func (c *comparison) newChange(kind pawlv1.ResourceChange, before, after []*gitops.Object) *pawlv1.ManifestChange {
	o := slices.Concat(after, before)[0]
	return &pawlv1.ManifestChange{
		Location: o.At(),
		Diff: &pawlv1.ResourceDiff{
			Kind:      display(o.Text("kind")),
			Namespace: display(o.ID.Namespace),
			Name:      display(o.ID.Name),
			Change:    kind,
			Text:      c.cachedDiff(distinct(before), distinct(after)),
		},
	}
}

func (c *comparison) cachedDiff(before, after []*yamltree.Node) string {
	if len(before) > 1 || len(after) > 1 {
		return diff(before, after)
	}
	key := [2]*yamltree.Node{cmp.Or(before...), cmp.Or(after...)}
	if _, isCached := c.hunks[key]; !isCached {
		c.hunks[key] = diff(before, after)
	}
	return c.hunks[key]
}

// add adds a cluster to the change that has the same effect, or else adds the change.
func (c *comparison) add(cluster string, change *pawlv1.ManifestChange) {
	d := change.GetDiff()
	key := text.HashID(d.GetKind(), d.GetNamespace(), d.GetName(), d.GetChange().String(),
		change.GetNote(), change.GetWarning(), unidiff.ChangedLines(d.GetText()))
	if c.byEffect[key] == nil {
		c.byEffect[key] = change
		c.result.Changes = append(c.result.Changes, change)
	}
	c.byEffect[key].Clusters = lists.Set(append(c.byEffect[key].Clusters, cluster))
}

// changesByUrgency has the most urgent kind of change first.
var changesByUrgency = []pawlv1.ResourceChange{
	pawlv1.ResourceChange_RESOURCE_CHANGE_REMOVED,
	pawlv1.ResourceChange_RESOURCE_CHANGE_CHANGED,
	pawlv1.ResourceChange_RESOURCE_CHANGE_ADDED,
}

// sortAndLimit puts the most urgent changes first, so that the limits drop only the least urgent.
func (c *comparison) sortAndLimit() {
	rank := func(change *pawlv1.ManifestChange) int {
		if change.GetWarning() != "" {
			return -1
		}
		return slices.Index(changesByUrgency, change.GetDiff().GetChange())
	}
	r := c.result
	slices.SortStableFunc(r.Changes, func(a, b *pawlv1.ManifestChange) int { return rank(a) - rank(b) })
	r.OmittedChanges = int32(max(len(r.Changes)-maxChanges, 0))
	r.Changes = r.Changes[:min(len(r.Changes), maxChanges)]
	bytesLeft := maxTotalDiffSize
	for _, change := range r.Changes {
		change.Diff.Text = unidiff.Truncate(change.GetDiff().GetText(), min(bytesLeft, maxDiffSize))
		bytesLeft -= len(change.GetDiff().GetText())
	}
}
