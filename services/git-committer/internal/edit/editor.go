package edit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// editor applies each commit's edits together with those of the commits before it,
// because every offset is into the file as it was judged.
type editor struct {
	tree    git.Tree
	entries []git.Entry
	judged  map[string]string
	edits   map[string][]*pawlv1.Edit
}

func (e editor) apply(updates []*pawlv1.Update) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, update := range updates {
		for _, edit := range update.GetEdits() {
			path := fileOf(edit)
			e.edits[path] = append(e.edits[path], edit)
			files[path] = nil
		}
	}
	paths := slices.Sorted(maps.Keys(files))
	for _, path := range paths {
		i, found := slices.BinarySearchFunc(e.entries, path, func(entry git.Entry, path string) int { return cmp.Compare(entry.Path, path) })
		if !found {
			return nil, &StaleError{path + " is gone"}
		}
		original, err := e.tree.Read(e.entries[i])
		if err != nil {
			return nil, err
		}
		// A file in a directory can change even between the check and this read.
		if git.BlobID(original) != e.judged[path] {
			return nil, &StaleError{path + " has changed"}
		}
		files[path] = original
	}
	type edited struct {
		content []byte
		err     error
	}
	for i, result := range lists.MapAtOnce(paths, func(path string) (result edited) {
		result.content, result.err = yamldoc.Apply(files[path], e.edits[path])
		return result
	}) {
		files[paths[i]] = result.content
		if result.err != nil {
			return nil, &git.RefusedError{Reason: fmt.Sprintf("%s: %v", paths[i], result.err)}
		}
	}
	return files, nil
}
