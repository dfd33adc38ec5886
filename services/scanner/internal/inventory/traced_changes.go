package inventory

import (
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// readInputs is everything that a reading starts from.
type readInputs struct {
	entries  []git.Entry
	observed map[string]Observed
	// members has no revisions, because the members' files are among the entries.
	members []gitops.Member
	// settings is the repository without what the other fields stand for.
	settings gitops.Repository
}

func newReadInputs(repository gitops.Repository, observed map[string]Observed) readInputs {
	inputs := readInputs{entries: repository.Snapshot.Entries, observed: maps.Clone(observed), settings: repository}
	inputs.settings.Snapshot = nil
	inputs.settings.Policy = nil
	inputs.settings.Live = nil
	inputs.settings.Members = nil
	for _, member := range repository.Members.All() {
		member.Revision = ""
		inputs.members = append(inputs.members, member)
	}
	return inputs
}

func (i readInputs) hasSameSettings(other readInputs) bool {
	return reflect.DeepEqual(i.settings, other.settings) && reflect.DeepEqual(i.members, other.members)
}

func isSameReport(a, b Observed) bool { return a.Blob == b.Blob && proto.Equal(a.Contents, b.Contents) }

// changes is how the inputs of two readings differ.
type changes struct {
	files []origin.Change
	// clusters has the clusters that have reported other contents.
	clusters map[string]bool
}

// changesIn compares the reading's inputs with those for a tree. It returns errNeedsWholeRead for a difference whose
// reach the log of reads does not show.
func (t *tracedFleet) changesIn(tree git.Tree, next readInputs) (changes, error) {
	if !t.inputs.hasSameSettings(next) {
		return changes{}, errNeedsWholeRead
	}
	clusters, err := t.changedClusters(next.observed)
	if err != nil {
		return changes{}, err
	}
	isEdited := func(before, after git.Entry) bool { return t.isEdited(tree, before, after) }
	files, err := changedFiles(t.inputs.entries, next.entries, isEdited)
	return changes{files: files, clusters: clusters}, err
}

func (t *tracedFleet) changedClusters(observed map[string]Observed) (map[string]bool, error) {
	isConfiguredAlike := func(a, b Observed) bool {
		a.Contents = b.Contents
		a.Blob = b.Blob
		return a == b
	}
	if !maps.EqualFunc(t.inputs.observed, observed, isConfiguredAlike) {
		return nil, errNeedsWholeRead
	}
	changed := map[string]bool{}
	for name, after := range observed {
		before := t.inputs.observed[name]
		if isSameReport(before, after) {
			continue
		}
		// Registering a cluster may add it to the fleet.
		if !reflect.DeepEqual(before.destinations(), after.destinations()) {
			return nil, errNeedsWholeRead
		}
		if !slices.ContainsFunc(t.sets, func(set *clusterSet) bool { return slices.Contains(set.clusters, name) }) {
			return nil, errNeedsWholeRead
		}
		changed[name] = true
	}
	return changed, nil
}

// mayBeEdited compares a file's two entries without reading it.
func mayBeEdited(before, after git.Entry) bool { return before != after || after.Blob == "" }

// changedFiles compares the entries of two trees. Both lists are sorted by path.
func changedFiles(before, after []git.Entry, isEdited func(before, after git.Entry) bool) ([]origin.Change, error) {
	var changed []origin.Change
	var changedEntries []git.Entry
	for len(before) > 0 || len(after) > 0 {
		switch {
		case len(before) > 0 && len(after) > 0 && !mayBeEdited(before[0], after[0]):
			before = before[1:]
			after = after[1:]
		case len(after) == 0 || (len(before) > 0 && before[0].Path < after[0].Path):
			changed = append(changed, origin.NewAdditionOrRemoval(before[0].Path))
			changedEntries = append(changedEntries, before[0])
			before = before[1:]
		case len(before) == 0 || after[0].Path < before[0].Path:
			changed = append(changed, origin.NewAdditionOrRemoval(after[0].Path))
			changedEntries = append(changedEntries, after[0])
			after = after[1:]
		default:
			if isEdited(before[0], after[0]) {
				changed = append(changed, origin.NewEdit(after[0].Path))
				changedEntries = append(changedEntries, before[0], after[0])
			}
			before = before[1:]
			after = after[1:]
		}
	}
	if slices.ContainsFunc(changedEntries, changesOtherPaths) {
		return nil, errNeedsWholeRead
	}
	return changed, nil
}

// changesOtherPaths reports whether an entry decides what is found at paths other than its own.
func changesOtherPaths(entry git.Entry) bool {
	return entry.Kind != git.Regular || path.Base(entry.Path) == sourceignore.IgnoreFile
}

// isEdited reports whether a file that may matter differs from what the reading has seen.
func (t *tracedFleet) isEdited(tree git.Tree, before, after git.Entry) bool {
	if before.Kind != after.Kind {
		return true
	}
	if before.Blob != "" && after.Blob != "" {
		return before.Blob != after.Blob
	}
	// In a directory, only reading a file shows its content.
	listed, isListed := t.listedBlob(before.Path)
	if before.Kind == git.Submodule || (!isListed && !after.IsWatched() && !t.hasRead(before.Path)) {
		return false
	}
	content, err := tree.Read(after)
	return err != nil || git.BlobID(content) != listed
}

// listedBlob returns the blob id that the inventory lists for a file.
func (t *tracedFleet) listedBlob(name string) (blob string, isListed bool) {
	files := t.inventory.GetFiles()
	i, isListed := slices.BinarySearchFunc(files, name, func(file *pawlv1.FileState, name string) int {
		return strings.Compare(file.GetPath(), name)
	})
	if !isListed {
		return "", false
	}
	return files[i].GetBlob(), true
}

// hasRead reports whether the log has a read of a file.
func (t *tracedFleet) hasRead(name string) bool {
	isReader := func(set *clusterSet) bool { return set.reads.HasFile(name) }
	return t.shared.HasFile(name) || t.discarded.HasFile(name) || slices.ContainsFunc(t.sets, isReader)
}
