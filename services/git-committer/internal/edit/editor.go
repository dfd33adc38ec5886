package edit

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// editor produces the file contents of a series of commits. Every edit's offset refers to the original file, so each
// commit's edits are applied to the original together with the edits of all earlier commits.
type editor struct {
	originals precondition.Files
	// edits has the edits so far, by path.
	edits map[string][]*pawlv1.Edit
}

func newEditor(originals precondition.Files) *editor {
	return &editor{originals: originals, edits: map[string][]*pawlv1.Edit{}}
}

// apply adds the edits of the next commit, and returns the new content of the files that they touch, by path.
func (e *editor) apply(updates []*pawlv1.Update) (map[string][]byte, error) {
	var paths []string
	for _, update := range updates {
		for _, edit := range update.GetEdits() {
			path := editedPath(edit)
			e.edits[path] = append(e.edits[path], edit)
			paths = append(paths, path)
		}
	}
	paths = lists.Set(paths)

	files := make(map[string][]byte, len(paths))
	for _, path := range paths {
		original, err := e.originals.Read(path)
		if err != nil {
			return nil, err
		}
		files[path] = original
	}

	// Applying edits parses each file twice, so the files are edited concurrently.
	type editResult struct {
		content []byte
		err     error
	}
	results := lists.MapParallel(paths, func(path string) editResult {
		content, err := yamldoc.Apply(files[path], e.edits[path])
		return editResult{content: content, err: err}
	})
	for i, result := range results {
		if result.err != nil {
			return nil, &git.RefusedError{Reason: fmt.Sprintf("%s: %v", paths[i], result.err)}
		}
		files[paths[i]] = result.content
	}
	return files, nil
}

func editedPath(edit *pawlv1.Edit) string { return edit.GetSpan().GetLocation().GetFile() }
