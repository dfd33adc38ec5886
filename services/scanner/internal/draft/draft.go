// Package draft holds edits of a repository's files that are made in several steps, and are not written yet.
package draft

import (
	"fmt"
	"maps"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// Draft is a repository's files while they are edited in several steps. It remembers where each byte came from, so it
// can give all the steps as edits of the original files.
type Draft struct {
	snapshot *origin.Snapshot
	files    map[string]draftFile
}

// draftFile is never modified, so drafts can share it.
type draftFile struct {
	content []byte
	// origins has each byte's offset in the original file, or inserted.
	origins []int
}

const inserted = -1

// New returns a draft without edits.
func New(snapshot *origin.Snapshot) *Draft {
	return &Draft{snapshot: snapshot, files: map[string]draftFile{}}
}

// Clone returns a draft that can be edited without changing this one.
func (d *Draft) Clone() *Draft { return &Draft{snapshot: d.snapshot, files: maps.Clone(d.files)} }

// Names returns the sorted paths of the edited files.
func (d *Draft) Names() []string { return slices.Sorted(maps.Keys(d.files)) }

// Original returns a file's content before the edits, or nil for a new file.
func (d *Draft) Original(name string) []byte {
	if file := d.snapshot.Lookup(name); file != nil {
		return file.Content
	}
	return nil
}

// Read returns a file's present content.
func (d *Draft) Read(name string) (content []byte, exists bool) {
	if file, isEdited := d.files[name]; isEdited {
		return file.content, true
	}
	return d.Original(name), d.snapshot.Lookup(name) != nil
}

// IsEdited reports whether the draft has changed or created a file.
func (d *Draft) IsEdited(name string) bool {
	_, isEdited := d.files[name]
	return isEdited
}

// Snapshot returns the repository's files as the draft has them.
func (d *Draft) Snapshot() *origin.Snapshot {
	contents := map[string][]byte{}
	for name, file := range d.files {
		contents[name] = file.content
	}
	return d.snapshot.Edited(contents)
}

func fileOf(edit *pawlv1.Edit) string { return edit.GetSpan().GetLocation().GetFile() }

// Apply makes verbatim edits of the present contents. The edits of a file must be in order, and must not overlap.
func (d *Draft) Apply(edits []*pawlv1.Edit) {
	for _, edit := range slices.Backward(edits) {
		file, isEdited := d.files[fileOf(edit)]
		if !isEdited {
			file.content = d.Original(fileOf(edit))
			for offset := range file.content {
				file.origins = append(file.origins, offset)
			}
		}
		start := int(edit.GetSpan().GetOffset())
		end := start + len(edit.GetSpan().GetText())
		added := slices.Repeat([]int{inserted}, len(edit.GetValue()))
		d.files[fileOf(edit)] = draftFile{
			content: slices.Concat(file.content[:start], []byte(edit.GetValue()), file.content[end:]),
			origins: slices.Concat(file.origins[:start], added, file.origins[end:]),
		}
	}
}

// Edits returns the edits that turn the original files into the draft.
func (d *Draft) Edits() []*pawlv1.Edit {
	var edits []*pawlv1.Edit
	for _, name := range d.Names() {
		file := d.files[name]
		if original := d.snapshot.Lookup(name); original != nil {
			edits = append(edits, file.editsOf(original)...)
			continue
		}
		span := &pawlv1.Span{Location: problem.At(name, 1)}
		edits = append(edits, &pawlv1.Edit{Span: span, Value: string(file.content), Verbatim: true, CreatesFile: true})
	}
	return edits
}

// Check returns an error if git-committer would refuse the draft's edits.
func (d *Draft) Check() error {
	byFile := map[string][]*pawlv1.Edit{}
	for _, edit := range d.Edits() {
		byFile[fileOf(edit)] = append(byFile[fileOf(edit)], edit)
	}
	for _, name := range d.Names() {
		if _, err := yamldoc.Apply(d.Original(name), byFile[name]); err != nil {
			return fmt.Errorf("%s cannot be edited: %w", name, err)
		}
	}
	return nil
}

// editsOf returns an edit for each gap between two bytes that the file has kept.
func (f draftFile) editsOf(original *origin.File) []*pawlv1.Edit {
	var edits []*pawlv1.Edit
	// The present gap starts at these offsets.
	var oldStart, newStart int
	for newEnd, oldEnd := range append(slices.Clip(f.origins), len(original.Content)) {
		if oldEnd == inserted {
			continue
		}
		removed := string(original.Content[oldStart:oldEnd])
		added := string(f.content[newStart:newEnd])
		if removed != added {
			at := original.At(oldStart)
			span := &pawlv1.Span{Offset: int64(oldStart), Text: removed, Value: removed, Location: at}
			span.Embedded = !git.Entry{Path: original.Path}.IsYAML()
			edits = append(edits, &pawlv1.Edit{Span: span, Value: added, Verbatim: true})
		}
		oldStart = oldEnd + 1
		newStart = newEnd + 1
	}
	return edits
}
