package outline

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
)

// Change is the difference between two outlines of a file.
type Change struct {
	// Scope is what the changes to the structure may affect, and is 0 if there are none.
	// Subjects are those of the file, before or after.
	Scope    Scope
	Subjects []Subject
	// Uses are the structural uses of the variables that changed.
	Uses  []Subject
	Edits []Edit
	// Links are those that the file gained.
	Links []Link
	// Patched are the releases that the file gained a patch for.
	Patched []Subject
}

// Edit is a mention that changed. From is empty if it is new, and To if it is gone.
type Edit struct {
	Subject  Subject
	Scope    Scope
	From, To Value
}

// Compare returns what changed from one outline to the next.
func Compare(before, after *Outline) Change {
	change := Change{Links: gained(before.links, after.links), Patched: gained(before.patched, after.patched)}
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
		if use := cmp.Or(before.uses[edit.Subject], after.uses[edit.Subject]); use != "" {
			change.Uses = append(change.Uses, use)
		}
	}
	return change
}

func gained[T comparable](before, after []T) []T {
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
