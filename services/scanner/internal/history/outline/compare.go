package outline

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
)

// Change is the difference between two outlines of a file. Package history caches changes on disk with encoding/gob,
// so the field names of Change, Edit and Link are a file format.
type Change struct {
	// Scope is what the changes to the structure may affect. It is 0 if the structure is unchanged.
	Scope Scope
	// Subjects are the subjects of the file, before or after the change. They are set only if the structure may have
	// changed.
	Subjects []Subject
	// Uses are the subjects for the structural uses of the variables whose values changed.
	Uses  []Subject
	Edits []Edit
	// Links are the links that the file gained.
	Links []Link
	// Patched are the subjects of the objects that the file gained a patch for.
	Patched []Subject

	// HasParameters is true if the file may hold parameters. The change must then be read through AsParameters or
	// AsValues. ChangesParameters is true if it changes what is structure only among parameters.
	HasParameters, ChangesParameters bool
	// ParameterFiles and ApplicationCharts are those that the file gained.
	ParameterFiles    []ParameterFiles
	ApplicationCharts []string
}

// Edit is a mention that changed. From is empty for a new mention, and To is empty for a removed mention.
type Edit struct {
	Subject  Subject
	Scope    Scope
	From, To Value
	// Line is the line of the old mention. It is 0 unless all mentions of From on that line became To.
	Line int
	// IsParameter is true if the scalar is a mention only if its file holds parameters.
	IsParameter bool
}

// Compare returns what changed from one outline to the next.
func Compare(before, after *Outline) Change {
	change := Change{
		Links:   addedItems(before.links, after.links),
		Patched: addedItems(before.patched, after.patched),

		HasParameters:     before.hasParameters || after.hasParameters,
		ChangesParameters: before.parameterHash != after.parameterHash,
		ParameterFiles:    addedItems(before.parameterFiles, after.parameterFiles),
		ApplicationCharts: addedItems(before.applicationCharts, after.applicationCharts),
	}
	if before.chartHash != after.chartHash {
		change.Scope = Both
	} else if before.imageHash != after.imageHash {
		change.Scope = Images
	}
	for m, from := range before.mentions {
		if to := after.mentions[m]; to != from {
			change.Edits = append(change.Edits, m.edit(from, to, distinctLine(before, after, m)))
		}
	}
	for m, to := range after.mentions {
		if before.mentions[m] == "" {
			change.Edits = append(change.Edits, m.edit("", to, 0))
		}
	}
	if change.Scope != 0 || slices.ContainsFunc(change.Edits, func(edit Edit) bool { return edit.IsParameter }) {
		change.Subjects = lists.Set(slices.Concat(before.subjects, after.subjects))
	}
	for _, edit := range change.Edits {
		use := cmp.Or(before.structuralUses[edit.Subject], after.structuralUses[edit.Subject])
		if use != "" {
			change.Uses = append(change.Uses, use)
		}
	}
	return change
}

func (m mention) edit(from, to Value, line int) Edit {
	return Edit{Subject: m.subject, Scope: m.scope, From: from, To: to, Line: line, IsParameter: m.isParameter}
}

// distinctLine returns the line of an edited mention. It returns 0 if that line has the same value again, and the
// other mention was not edited alike.
func distinctLine(before, after *Outline, edited mention) int {
	line := before.lines[edited]
	if line == 0 || after.mentions[edited] == "" {
		return 0
	}
	for m, otherLine := range before.lines {
		isTwin := otherLine == line && before.mentions[m] == before.mentions[edited]
		if isTwin && after.mentions[m] != after.mentions[edited] {
			return 0
		}
	}
	return line
}

// addedItems returns the distinct items of after that are not in before.
func addedItems[T comparable](before, after []T) []T {
	seen := make(map[T]bool, len(before))
	for _, item := range before {
		seen[item] = true
	}
	var items []T
	for _, item := range after {
		if !seen[item] {
			seen[item] = true
			items = append(items, item)
		}
	}
	return items
}
