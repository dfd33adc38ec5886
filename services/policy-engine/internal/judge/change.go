package judge

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// steeringWords are in a new file that may have a pin feed more releases without naming any of its own.
var steeringWords = []string{"kustomize.toolkit.fluxcd.io/", "ArtifactGenerator"}

// changeOf gathers the due updates with the grounds they rest on, or returns nil.
func changeOf(inventory *pawlv1.Inventory, updates []*pawlv1.Update) *pawlv1.Change {
	if len(updates) == 0 {
		return nil
	}
	blobs := map[string]string{}
	for _, file := range inventory.GetFiles() {
		blobs[file.GetPath()] = file.GetBlob()
	}
	due := map[string]bool{}
	for _, update := range updates {
		due[update.GetPinId()] = true
	}
	paths, names := append([]string{policy.FileName}, inventory.GetStructure()...), slices.Clone(steeringWords)
	for _, pin := range inventory.GetPins() {
		if due[pin.GetId()] {
			paths, names = append(paths, pin.GetDependsOn()...), append(names, pin.GetObjectNames()...)
		}
	}
	for _, update := range updates {
		if update.GetGroup() != "" {
			names = append(names, "HelmRelease", "pawl.dev/group")
		}
		paths = append(paths, lists.Map(update.GetEdits(), func(e *pawlv1.Edit) string { return e.GetSpan().GetLocation().GetFile() })...)
	}
	return &pawlv1.Change{Updates: updates, Grounds: &pawlv1.Grounds{
		Files:   lists.Map(lists.Set(paths), func(path string) *pawlv1.FileState { return &pawlv1.FileState{Path: path, Blob: blobs[path]} }),
		Listing: inventory.GetFiles(),
		Names:   lists.Set(names),
	}}
}

func (c *pinCase) update() *pawlv1.Update {
	d := c.decision
	update := &pawlv1.Update{
		PinId: d.GetId(), Kind: d.GetKind(), Name: d.GetName(), Source: d.GetSource(), Location: d.GetLocation(),
		From: d.GetCurrent(), To: d.GetTarget(), Digest: c.digest, Policy: d.GetPolicy(), Preflight: d.GetPreflight(), Remarks: c.remarks,
		Clusters: lists.Set(lists.Map(d.GetReleases(), (*pawlv1.ReleaseRef).GetCluster)),
		Edits:    []*pawlv1.Edit{{Span: c.pin.GetVersion(), Value: d.GetTarget()}},
	}
	update.Charts = lists.Set(lists.Map(d.GetReleases(), (*pawlv1.ReleaseRef).GetChart))
	if c.Adopt {
		update.Edits = c.adoptionEdits()
		return update
	}
	for _, follower := range c.pin.GetFollowers() {
		update.Edits = append(update.Edits, &pawlv1.Edit{Span: follower, Value: strings.TrimPrefix(d.GetTarget(), "v")})
	}
	if c.digest != "" {
		update.Edits = append(update.Edits, &pawlv1.Edit{Span: c.pin.GetDigest(), Value: c.digest})
	}
	return update
}
