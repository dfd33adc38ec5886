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
	// Subjects are the subjects of the file, before or after the change. They are set only if the structure changed.
	Subjects []Subject
	// Uses are the subjects for the structural uses of the variables whose values changed.
	Uses  []Subject
	Edits []Edit
	// Links are the links that the file gained.
	Links []Link
	// Patched are the subjects of the objects that the file gained a patch for.
	Patched []Subject
}

// Edit is a mention that changed. From is empty for a new mention, and To is empty for a removed mention.
type Edit struct {
	Subject  Subject
	Scope    Scope
	From, To Value
}

// Compare returns what changed from one outline to the next.
func Compare(before, after *Outline) Change {
	change := Change{
		Links:   addedItems(before.links, after.links),
		Patched: addedItems(before.patched, after.patched),
	}
	if before.chartHash != after.chartHash {
		change.Scope = Both
	} else if before.imageHash != after.imageHash {
		change.Scope = Images
	}
	if change.Scope != 0 {
		change.Subjects = lists.Set(slices.Concat(before.subjects, after.subjects))
	}
	for m, from := range before.mentions {
		if to := after.mentions[m]; to != from {
			change.Edits = append(change.Edits, Edit{Subject: m.subject, Scope: m.scope, From: from, To: to})
		}
	}
	for m, to := range after.mentions {
		if before.mentions[m] == "" {
			change.Edits = append(change.Edits, Edit{Subject: m.subject, Scope: m.scope, To: to})
		}
	}
	for _, edit := range change.Edits {
		use := cmp.Or(before.structuralUses[edit.Subject], after.structuralUses[edit.Subject])
		if use != "" {
			change.Uses = append(change.Uses, use)
		}
	}
	return change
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
