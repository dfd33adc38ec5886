// Package draft turns a change into commits for one tip, if its grounds hold there.
package draft

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/message"
	"github.com/pawl-dev/pawl/services/internal/repo"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// Drafter holds what all of a round's commits share.
type Drafter struct {
	Template     *message.Template
	Round, Store string
	Time         time.Time
}

// Commits returns one draft for each chart and version, or a StaleError.
func (d Drafter) Commits(tree repo.Tree, change *pawlv1.Change) ([]repo.Draft, error) {
	entries, err := tree.Entries()
	if err != nil {
		return nil, err
	}
	if err := checkGrounds(tree, entries, change.GetGrounds()); err != nil {
		return nil, err
	}
	files := editor{tree: tree, entries: entries, judged: blobsByPath(change.GetGrounds().GetFiles()), edits: map[string][]*pawlv1.Edit{}}
	var drafts []repo.Draft
	for _, updates := range byChartAndVersion(change.GetUpdates()) {
		draft := repo.Draft{Time: d.Time}
		if draft.Files, err = files.apply(updates); err != nil {
			return nil, err
		}
		if draft.Message, err = d.message(updates); err != nil {
			return nil, err
		}
		drafts = append(drafts, draft)
	}
	return drafts, nil
}

func byChartAndVersion(updates []*pawlv1.Update) [][]*pawlv1.Update {
	compare := func(a, b *pawlv1.Update) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetTo(), b.GetTo()))
	}
	var groups [][]*pawlv1.Update
	for _, update := range slices.SortedStableFunc(slices.Values(updates), compare) {
		if last := len(groups) - 1; last >= 0 && compare(groups[last][0], update) == 0 {
			groups[last] = append(groups[last], update)
		} else {
			groups = append(groups, []*pawlv1.Update{update})
		}
	}
	return groups
}

func (d Drafter) message(updates []*pawlv1.Update) (string, error) {
	trailers := message.Trailers{Round: d.Round, Store: d.Store}
	for _, u := range updates {
		trailers.Pins = append(trailers.Pins, message.Pin{
			ID: u.GetPinId(), Kind: strings.ToLower(strings.TrimPrefix(u.GetKind().String(), "PIN_KIND_")), Name: u.GetName(),
			From: u.GetFrom(), To: u.GetTo(), Digest: u.GetDigest(), Source: u.GetSource(),
			File: u.GetLocation().GetFile(), Line: int(u.GetLocation().GetLine()), Policy: u.GetPolicy(), Clusters: u.GetClusters(),
		})
	}
	written, err := d.Template.Write(trailers)
	if err != nil {
		return "", &repo.RefusedError{Reason: "the commit template failed: " + err.Error()}
	}
	return written, nil
}

// editor applies each commit's edits together with those of the commits before it,
// because every offset is into the file as it was judged.
type editor struct {
	tree    repo.Tree
	entries []repo.Entry
	judged  map[string]string
	edits   map[string][]*pawlv1.Edit
}

func (e editor) apply(updates []*pawlv1.Update) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, update := range updates {
		path := update.GetLocation().GetFile()
		e.edits[path], files[path] = append(e.edits[path], update.GetEdits()...), nil
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		i, found := slices.BinarySearchFunc(e.entries, path, func(entry repo.Entry, path string) int { return cmp.Compare(entry.Path, path) })
		if !found {
			return nil, &StaleError{path + " is gone"}
		}
		original, err := e.tree.Read(e.entries[i])
		if err != nil {
			return nil, err
		}
		// A file in a directory can change even between the check and this read.
		if repo.BlobID(original) != e.judged[path] {
			return nil, &StaleError{path + " has changed"}
		}
		if files[path], err = yamldoc.Apply(original, e.edits[path]); err != nil {
			return nil, &repo.RefusedError{Reason: fmt.Sprintf("%s: %v", path, err)}
		}
	}
	return files, nil
}
