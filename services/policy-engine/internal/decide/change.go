package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// steeringWords are in a new file that may have a pin feed more releases without naming any of its own.
var steeringWords = []string{"kustomize.toolkit.fluxcd.io/", "ArtifactGenerator"}

// changeOf gathers the due updates with the grounds they rest on, or returns nil.
func (j *judge) changeOf(updates []*pawlv1.Update) *pawlv1.Change {
	inventory := j.Inventory
	if len(updates) == 0 {
		return nil
	}
	blobs := map[string]string{}
	moving := map[*pinCase]bool{}
	for _, file := range inventory.GetFiles() {
		blobs[file.GetPath()] = file.GetBlob()
	}
	// The same release in any other cluster may be reverted meanwhile.
	due := map[string]bool{}
	lineages := map[*lineage]bool{}
	for _, update := range updates {
		for _, m := range j.cases[update.GetPinId()].members {
			moving[m.of] = true
			for _, l := range m.lineage.withLinked() {
				lineages[l] = true
			}
		}
	}
	for l := range lineages {
		for _, m := range l.members {
			due[m.of.pin.GetId()] = true
		}
	}
	paths := append([]string{policy.FileName}, inventory.GetStructure()...)
	names := slices.Clone(steeringWords)
	for _, pin := range inventory.GetPins() {
		if due[pin.GetId()] {
			paths = append(append(paths, pin.GetLocation().GetFile()), pin.GetDependsOn()...)
			names = append(names, pin.GetObjectNames()...)
		}
	}
	for _, update := range updates {
		if update.GetGroup() != "" {
			names = append(names, "HelmRelease", "pawl.dev/group")
		}
		paths = append(paths, lists.Map(update.GetEdits(), func(e *pawlv1.Edit) string { return e.GetSpan().GetLocation().GetFile() })...)
	}
	return &pawlv1.Change{Updates: updates, Preconditions: &pawlv1.Preconditions{
		Files:    lists.Map(lists.Set(paths), func(path string) *pawlv1.FileState { return &pawlv1.FileState{Path: path, Blob: blobs[path]} }),
		Listing:  inventory.GetFiles(),
		Names:    lists.Set(names),
		Clusters: clusterGrounds(lineages, moving),
	}}
}

func (c *pinCase) update() *pawlv1.Update {
	d := c.decision
	update := &pawlv1.Update{
		PinId: d.GetId(), Kind: d.GetKind(), Name: d.GetName(), Source: d.GetSource(), Location: d.GetLocation(),
		From: d.GetCurrent(), To: d.GetTarget(), Digest: d.GetTargetDigest(), Policy: d.GetPolicy(), Preflight: d.GetPreflight(), Remarks: c.remarks, Rollback: d.GetRollback(),
		Clusters: lists.Set(lists.Map(d.GetReleases(), (*pawlv1.ReleaseRef).GetCluster)),
		Edits:    []*pawlv1.Edit{{Span: c.pin.GetVersion(), Value: d.GetTarget()}},
	}
	update.Forced = c.isForced()
	update.Charts = lists.Set(lists.Map(c.members, func(m *member) string { return m.subject }))
	c.addDirect(update)
	if c.Adopt {
		update.Edits = c.adoptionEdits()
		return update
	}
	for _, follower := range c.pin.GetFollowers() {
		update.Edits = append(update.Edits, &pawlv1.Edit{Span: follower, Value: strings.TrimPrefix(d.GetTarget(), "v")})
	}
	if digest := d.GetTargetDigest(); digest != "" && c.pin.GetDigest() == nil {
		update.Edits[0].Value += "@" + digest
	} else if digest != "" {
		update.Edits = append(update.Edits, &pawlv1.Edit{Span: c.pin.GetDigest(), Value: c.spellDigest(digest)})
	}
	return update
}

// spellDigest leaves out "sha256:" where the field does.
func (c *pinCase) spellDigest(digest string) string {
	if old := c.pin.GetDigest().GetValue(); old != "" && !strings.Contains(old, ":") {
		return strings.TrimPrefix(digest, "sha256:")
	}
	return digest
}

// updatesOf returns a household's updates.
func updatesOf(household []*pinCase) (updates []*pawlv1.Update) {
	for _, batch := range batchesOf(household) {
		updates = append(updates, updatesIn(batch)...)
	}
	return updates
}

// batchesOf returns the pins that are due, in the sets that were judged together.
func batchesOf(household []*pinCase) [][]*pinCase {
	due := slices.DeleteFunc(slices.Clone(household), func(c *pinCase) bool { return c.decision.GetState() != pawlv1.State_STATE_UPDATE })
	// A group is one commit even where the members that link it have nothing newer.
	partyOf := map[*pinCase]int{}
	for i, party := range connected(household, (*pinCase).bonds) {
		for _, c := range party {
			partyOf[c] = i
		}
	}
	return connected(due, func(c *pinCase) []bond { return append(c.releaseBonds(), bond{party: partyOf[c] + 1}) })
}

// updatesIn gives them one commit, which equal sets share, as in several clusters.
func updatesIn(batch []*pinCase) []*pawlv1.Update {
	updates := lists.Map(batch, (*pinCase).update)
	moves := lists.Map(updates, func(u *pawlv1.Update) string {
		return fmt.Sprint(u.GetKind(), u.GetCharts(), u.GetTo(), u.GetRollback())
	})
	var groups []string
	for _, c := range batch {
		groups = append(groups, lists.Map(c.bonds(), func(b bond) string { return b.group })...)
	}
	group := strings.Join(slices.DeleteFunc(lists.Set(groups), func(name string) bool { return name == "" }), ", ")
	for _, update := range updates {
		update.Group = group
		update.Batch = text.HashID(append(lists.Set(moves), group)...)
	}
	return updates
}
