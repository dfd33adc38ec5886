package placement

import (
	"maps"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// draft is a repository's files while they are edited in several steps. It remembers where each byte came from, so it
// can give all the steps as edits of the original files.
type draft struct {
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

func newDraft(snapshot *origin.Snapshot) *draft {
	return &draft{snapshot: snapshot, files: map[string]draftFile{}}
}

func (d *draft) clone() *draft { return &draft{snapshot: d.snapshot, files: maps.Clone(d.files)} }

// names returns the sorted paths of the edited files.
func (d *draft) names() []string { return slices.Sorted(maps.Keys(d.files)) }

// original returns a file's content before the edits, or nil for a new file.
func (d *draft) original(name string) []byte {
	if file := d.snapshot.Lookup(name); file != nil {
		return file.Content
	}
	return nil
}

// read returns a file's present content.
func (d *draft) read(name string) (content []byte, exists bool) {
	if file, isEdited := d.files[name]; isEdited {
		return file.content, true
	}
	return d.original(name), d.snapshot.Lookup(name) != nil
}

// apply makes verbatim edits of the present contents. The edits of a file must be in order, and must not overlap.
func (d *draft) apply(edits []*pawlv1.Edit) {
	for _, edit := range slices.Backward(edits) {
		file, isEdited := d.files[fileOf(edit)]
		if !isEdited {
			file.content = d.original(fileOf(edit))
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

// edits returns the edits that turn the original files into the draft.
func (d *draft) edits() []*pawlv1.Edit {
	var edits []*pawlv1.Edit
	for _, name := range d.names() {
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
			edits = append(edits, &pawlv1.Edit{Span: span, Value: added, Verbatim: true})
		}
		oldStart = oldEnd + 1
		newStart = newEnd + 1
	}
	return edits
}
