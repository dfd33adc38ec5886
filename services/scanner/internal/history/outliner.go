package history

import (
	"errors"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitlog"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// outliner outlines the files that commits change. It expects the commits from newest to oldest.
type outliner struct {
	repo   *gitlog.Reader
	reader *outline.Reader
	// oldestByPath holds the oldest version of each file that has been outlined so far. The next older change to the
	// file produced that version, so the outline is needed again.
	oldestByPath map[string]outlinedFile
}

// outlinedFile is one version of a file with its outline.
type outlinedFile struct {
	entry git.Entry
	// content is nil if it was not needed or could not be read.
	content []byte
	outline *outline.Outline
}

// compareTrees returns how the outline of each changed file differs between two trees.
func (o outliner) compareTrees(before, after string) ([]fileChange, error) {
	changes, err := o.repo.Diff(before, after)
	if err != nil {
		return nil, err
	}
	files := make([]fileChange, len(changes))
	for i, change := range changes {
		newer, err := o.outlineEntry(change.After)
		if err != nil {
			return nil, err
		}
		older, err := o.outlineEntry(change.Before)
		if err != nil {
			return nil, err
		}
		if isCreated := change.Before.Blob == ""; isCreated {
			delete(o.oldestByPath, change.Before.Path)
		}
		files[i] = fileChange{Path: change.After.Path, Change: new(outline.Compare(older, newer))}
	}
	shareEqualChanges(files)
	return files, nil
}

// outlineEntry returns the outline of one version of a file. Where it can, it derives the outline from that of the
// next newer version.
func (o outliner) outlineEntry(entry git.Entry) (*outline.Outline, error) {
	if entry.Blob == "" {
		return &outline.Outline{}, nil
	}
	newer := o.oldestByPath[entry.Path]
	if newer.entry == entry {
		return newer.outline, nil
	}
	file := outlinedFile{entry: entry}
	if outline.NeedsContent(entry) {
		content, err := o.repo.Object(entry.Blob)
		if err != nil && !errors.Is(err, git.ErrTooLarge) {
			return nil, err
		}
		file.content = content
	}
	if file.content != nil && newer.content != nil {
		file.outline = newer.outline.Derive(newer.content, file.content)
	}
	if file.outline == nil {
		file.outline = o.reader.Read(entry, file.content)
	}
	o.oldestByPath[entry.Path] = file
	return file.outline, nil
}
