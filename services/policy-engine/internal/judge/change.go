package judge

import (
	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// changeOf gathers the due updates with the grounds they rest on, or returns nil.
func changeOf(inventory *pawlv1.Inventory, due []*pinCase) *pawlv1.Change {
	if len(due) == 0 {
		return nil
	}
	blobs := map[string]string{}
	for _, file := range inventory.GetFiles() {
		blobs[file.GetPath()] = file.GetBlob()
	}
	paths := []string{policy.FileName}
	var names []string
	for _, c := range due {
		paths, names = append(paths, c.pin.GetDependsOn()...), append(names, c.pin.GetObjectNames()...)
	}
	return &pawlv1.Change{Updates: lists.Map(due, (*pinCase).update), Grounds: &pawlv1.Grounds{
		Files:   lists.Map(lists.Set(paths), func(path string) *pawlv1.FileState { return &pawlv1.FileState{Path: path, Blob: blobs[path]} }),
		Listing: inventory.GetFiles(),
		Names:   lists.Set(names),
	}}
}

func (c *pinCase) update() *pawlv1.Update {
	d := c.decision
	update := &pawlv1.Update{
		PinId: d.GetId(), Kind: d.GetKind(), Name: d.GetName(), Source: d.GetSource(), Location: d.GetLocation(),
		From: d.GetCurrent(), To: d.GetTarget(), Digest: c.digest, Policy: d.GetPolicy(),
		Clusters: lists.Set(lists.Map(d.GetReleases(), (*pawlv1.ReleaseRef).GetCluster)),
		Edits:    []*pawlv1.Edit{{Span: c.pin.GetVersion(), Value: d.GetTarget()}},
	}
	if c.digest != "" {
		update.Edits = append(update.Edits, &pawlv1.Edit{Span: c.pin.GetDigest(), Value: c.digest})
	}
	return update
}
