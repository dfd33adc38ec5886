package edit

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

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
	// isRaisedInChange has each Chart.yaml whose version some commit raises, and chartVersions has those versions.
	isRaisedInChange map[string]bool
	chartVersions    map[string]chartVersion
}

func newEditor(originals precondition.Files, updates []*pawlv1.Update) *editor {
	return &editor{
		originals:        originals,
		edits:            map[string][]*pawlv1.Edit{},
		isRaisedInChange: raisedCharts(updates),
		chartVersions:    map[string]chartVersion{},
	}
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
		original, err := e.readOriginal(path)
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
		if e.creates(path) {
			content, err := newFileContent(e.edits[path])
			return editResult{content: content, err: err}
		}
		content, err := yamldoc.Apply(files[path], e.edits[path])
		return editResult{content: content, err: err}
	})
	for i, result := range results {
		if result.err != nil {
			return nil, refuse(paths[i], result.err)
		}
		files[paths[i]] = result.content
	}
	return files, e.completeCharts(updates, files)
}

// creates reports whether the edits so far create the file at path.
func (e *editor) creates(path string) bool {
	return slices.ContainsFunc(e.edits[path], (*pawlv1.Edit).GetCreatesFile)
}

// readOriginal returns the content that a file's edits refer to. For a new file, it checks that the path is free.
func (e *editor) readOriginal(path string) ([]byte, error) {
	if !e.creates(path) {
		return e.originals.Read(path)
	}
	isInGitFolder := slices.Contains(strings.Split(strings.ToLower(path), "/"), ".git")
	if !fs.ValidPath(path) || isInGitFolder || !(git.Entry{Path: path}).IsYAML() {
		return nil, &git.RefusedError{Reason: fmt.Sprintf("%q is not a path at which Pawl creates a file", path)}
	}
	return nil, e.originals.CheckAbsent(path)
}

// newFileContent returns the content of a file that is created. Several pins may ask for the same new file.
func newFileContent(edits []*pawlv1.Edit) ([]byte, error) {
	content := edits[0].GetValue()
	for _, edit := range edits {
		if !edit.GetCreatesFile() || edit.GetValue() != content {
			return nil, errors.New("the edits disagree about the content of this new file")
		}
	}
	if err := yamldoc.CheckText(content); err != nil {
		return nil, err
	}
	return []byte(content), nil
}

func editedPath(edit *pawlv1.Edit) string { return edit.GetSpan().GetLocation().GetFile() }
