// Package edit turns a change into commits for one tip, if its grounds hold there.
package edit

import (
	"cmp"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

// Drafter holds what all of a round's commits share.
type Drafter struct {
	Template     *commitmsg.Template
	Round, Store string
	Time         time.Time
}

// Commits returns one draft for each batch, or a StaleError.
func (d Drafter) Commits(tree git.Tree, change *pawlv1.Change) ([]git.Draft, error) {
	entries, err := tree.Entries()
	if err != nil {
		return nil, err
	}
	if err := checkGrounds(tree, entries, change.GetPreconditions()); err != nil {
		return nil, err
	}
	files := editor{tree: tree, entries: entries, judged: blobsByPath(change.GetPreconditions().GetFiles()), edits: map[string][]*pawlv1.Edit{}}
	var drafts []git.Draft
	for _, updates := range batches(change.GetUpdates()) {
		draft := git.Draft{Time: d.Time}
		draft.Files, err = files.apply(updates)
		if err != nil {
			return nil, err
		}
		draft.Message, err = d.Message(updates)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, draft)
	}
	return drafts, nil
}

// batches returns the updates of each commit, in the order of their first chart and version.
func batches(updates []*pawlv1.Update) [][]*pawlv1.Update {
	var batches [][]*pawlv1.Update
	places := map[string]int{}
	for _, update := range slices.SortedStableFunc(slices.Values(updates), func(a, b *pawlv1.Update) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetTo(), b.GetTo()))
	}) {
		place, known := places[update.GetBatch()]
		if !known {
			place = len(batches)
			places[update.GetBatch()] = len(batches)
			batches = append(batches, nil)
		}
		batches[place] = append(batches[place], update)
	}
	return batches
}

// Message describes one batch.
func (d Drafter) Message(updates []*pawlv1.Update) (string, error) {
	trailers := commitmsg.Trailers{Round: d.Round, Store: d.Store}
	for _, u := range updates {
		pin := commitmsg.Pin{
			ID: u.GetPinId(), Kind: text.Word(u.GetKind(), "PIN_KIND_"), Name: u.GetName(),
			From: u.GetFrom(), To: u.GetTo(), Digest: u.GetDigest(), Source: u.GetSource(),
			File: u.GetLocation().GetFile(), Line: int(u.GetLocation().GetLine()), Policy: u.GetPolicy(), Clusters: u.GetClusters(),
			Preflight: text.Word(u.GetPreflight(), "PREFLIGHT_"), Remarks: u.GetRemarks(), Forced: u.GetForced(),
			Rollback: u.GetRollback(), Group: u.GetGroup(), OtherCharts: besides(u.GetCharts(), u.GetName()), OtherFiles: besides(lists.Map(u.GetEdits(), fileOf), u.GetLocation().GetFile()),
		}
		if u.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE {
			pin.OtherCharts, pin.OtherImages = nil, pin.OtherCharts
		}
		trailers.Pins = append(trailers.Pins, pin)
	}
	written, err := d.Template.Write(trailers)
	if err != nil {
		return "", &git.RefusedError{Reason: "the commit template failed: " + err.Error()}
	}
	return written, nil
}

func fileOf(edit *pawlv1.Edit) string { return edit.GetSpan().GetLocation().GetFile() }

func besides(all []string, one string) []string {
	return slices.DeleteFunc(lists.Set(all), func(each string) bool { return each == one })
}
