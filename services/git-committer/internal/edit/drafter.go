// Package edit turns a change into draft commits: for each batch of updates, the edited files and a commit message.
package edit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/editedfiles"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

// Drafter drafts the commits of one round.
type Drafter struct {
	Template *commitmsg.Template
	// Round and Store are the ids for the commits' trailers.
	Round, Store string
	Time         time.Time
	// IsForBranch is true if the commit is merged later, when the base may have moved on.
	IsForBranch bool
}

// Commits returns one draft for each batch of the change, to be committed in order on top of tree.
// It returns a precondition.StaleError if the change's file preconditions do not hold in tree.
func (d Drafter) Commits(tree git.Tree, change *pawlv1.Change) ([]git.Draft, error) {
	originals, err := precondition.CheckFiles(tree, change.GetPreconditions())
	if err != nil {
		return nil, err
	}
	files := newEditor(originals, change.GetUpdates())
	var drafts []git.Draft
	for _, batch := range groupByBatch(change.GetUpdates()) {
		edited, err := files.apply(batch)
		if err == nil && d.IsForBranch {
			err = markRaisedCharts(batch, edited)
		}
		if err != nil {
			return nil, err
		}
		message, err := d.Message(batch)
		if err != nil {
			return nil, err
		}
		draft := git.Draft{Message: message, Time: d.Time, Files: edited}
		for _, path := range slices.Sorted(maps.Keys(edited)) {
			if files.creates(path) {
				draft.Created = append(draft.Created, path)
			}
		}
		drafts = append(drafts, draft)
	}
	return drafts, nil
}

// groupByBatch returns the updates of each commit. Batches are ordered by the kind, name and new version of their
// first update.
func groupByBatch(updates []*pawlv1.Update) [][]*pawlv1.Update {
	var batches [][]*pawlv1.Update
	indexByBatch := map[string]int{}
	for _, update := range slices.SortedStableFunc(slices.Values(updates), compareUpdates) {
		i, exists := indexByBatch[update.GetBatch()]
		if !exists {
			i = len(batches)
			indexByBatch[update.GetBatch()] = i
			batches = append(batches, nil)
		}
		batches[i] = append(batches[i], update)
	}
	return batches
}

func compareUpdates(a, b *pawlv1.Update) int {
	return cmp.Or(
		cmp.Compare(a.GetKind(), b.GetKind()),
		cmp.Compare(a.GetName(), b.GetName()),
		cmp.Compare(a.GetTo(), b.GetTo()),
	)
}

// Message returns the commit message for one batch of updates.
func (d Drafter) Message(batch []*pawlv1.Update) (string, error) {
	trailers := commitmsg.Trailers{Round: d.Round, Store: d.Store, Pins: lists.Map(batch, trailerPin)}
	message, err := d.Template.Write(trailers)
	if err != nil {
		return "", &git.RefusedError{Reason: "the commit template failed: " + err.Error()}
	}
	return message, nil
}

// trailerPin returns what a commit's trailer records about an update.
func trailerPin(update *pawlv1.Update) commitmsg.Pin {
	file := update.GetLocation().GetFile()
	pin := commitmsg.Pin{
		ID:         update.GetPinId(),
		Kind:       text.Word(update.GetKind(), "PIN_KIND_"),
		Name:       update.GetName(),
		From:       update.GetFrom(),
		To:         update.GetTo(),
		Digest:     update.GetDigest(),
		Source:     update.GetSource(),
		File:       file,
		Line:       int(update.GetLocation().GetLine()),
		Policy:     update.GetPolicy(),
		Clusters:   update.GetClusters(),
		OtherFiles: uniqueExcept(editedfiles.Of(update.GetEdits()), file),
		Preflight:  text.Word(update.GetPreflight(), "PREFLIGHT_"),
		Remarks:    update.GetRemarks(),
		Group:      update.GetGroup(),
		Rollback:   update.GetRollback(),
		Forced:     update.GetForced(),
		ValueEdits: trailerValueEdits(update.GetFix()),

		Applications: update.GetApplications(),
		Bundle:       update.GetBundle(),
	}
	// For an image pin, the update's Charts field lists images.
	otherNames := uniqueExcept(update.GetCharts(), update.GetName())
	if update.GetKind() == pawlv1.PinKind_PIN_KIND_IMAGE {
		pin.OtherImages = otherNames
	} else {
		pin.OtherCharts = otherNames
	}
	return pin
}

// trailerValueEdits returns the edits of values that a commit makes. An edit that is not proved is only a suggestion,
// and is not in the commit.
func trailerValueEdits(fix *pawlv1.Fix) []commitmsg.ValueEdit {
	if fix.GetStatus() != pawlv1.FixStatus_FIX_STATUS_PROVED {
		return nil
	}
	return lists.Map(fix.GetEdits(), func(edit *pawlv1.FixEdit) commitmsg.ValueEdit {
		recorded := commitmsg.ValueEdit{
			File:        edit.GetLocation().GetFile(),
			Line:        int(edit.GetLocation().GetLine()),
			Action:      text.Word(edit.GetAction(), "VALUE_ACTION_"),
			Path:        edit.GetPath(),
			To:          edit.GetTo(),
			Value:       edit.GetValue(),
			Description: text.DescribeFixEdit(edit),
		}
		if edit.GetConversion() != pawlv1.Conversion_CONVERSION_UNSPECIFIED {
			recorded.Conversion = text.Word(edit.GetConversion(), "CONVERSION_")
		}
		return recorded
	})
}

// NeedsReview reports whether only a person may put an update on the base branch, because the update edits values or
// preflight blocks it.
func NeedsReview(update *pawlv1.Update) bool {
	createsFile := slices.ContainsFunc(update.GetEdits(), (*pawlv1.Edit).GetCreatesFile)
	return update.GetFix() != nil || len(update.GetValueEdits()) > 0 || createsFile
}

// uniqueExcept returns the distinct items other than excluded, sorted.
func uniqueExcept(items []string, excluded string) []string {
	return slices.DeleteFunc(lists.Set(items), func(item string) bool { return item == excluded })
}
