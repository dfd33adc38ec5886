// Package unidiff makes, shortens and compares the unified diffs that Pawl shows for Kubernetes objects.
package unidiff

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const cutNotice = "@@ the rest is too long to show @@\n"

// Hunks returns a unified diff without its header, or "" if the two texts are equal.
func Hunks(before, after string) string {
	unified := udiff.Unified("a", "b", before, after)
	start := strings.Index(unified, "@@")
	if start < 0 {
		return ""
	}
	return unified[start:]
}

// Truncate returns the lines that fit in limit bytes, and then a line that says that the rest is missing.
func Truncate(hunks string, limit int) string {
	limit = max(limit, 0)
	if len(hunks) <= limit {
		return hunks
	}
	end := strings.LastIndex(hunks[:limit], "\n") + 1
	return hunks[:end] + cutNotice
}

// ChangedLines returns the added and the removed lines, without their context and their line numbers.
func ChangedLines(hunks string) string {
	var changed strings.Builder
	for line := range strings.Lines(hunks) {
		if line[0] == '+' || line[0] == '-' {
			changed.WriteString(line)
		}
	}
	return changed.String()
}
