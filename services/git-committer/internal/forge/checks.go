package forge

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
)

// statusStates has the state of a commit status for each result, on GitHub and Gitea.
var statusStates = map[Result]string{Pending: "pending", Passed: "success", Failed: "failure"}

// parseResult converts any forge's state of a check. An unknown state counts as pending, so it never allows a merge.
func parseResult(state string) Result {
	switch state {
	case "success", "skipped", "neutral":
		return Passed
	case "failure", "failed", "error", "warning", "canceled", "cancelled",
		"timed_out", "startup_failure", "action_required", "stale":
		return Failed
	}
	return Pending
}

// latestByName converts statuses to checks, sorted by name. Of the statuses that share a name, it keeps the status with
// the highest id.
func latestByName[T any](statuses []T, id func(T) int64, convert func(T) Check) []Check {
	oldestFirst := slices.SortedFunc(slices.Values(statuses), func(a, b T) int { return cmp.Compare(id(a), id(b)) })
	byName := map[string]Check{}
	for _, status := range oldestFirst {
		check := convert(status)
		byName[check.Name] = check
	}
	return lists.Map(slices.Sorted(maps.Keys(byName)), func(name string) Check { return byName[name] })
}

// findByName returns the check of that name, or nil.
func findByName(checks []Check, name string) *Check {
	i := slices.IndexFunc(checks, func(check Check) bool { return check.Name == name })
	if i < 0 {
		return nil
	}
	return &checks[i]
}

// FitDescription returns a text as every forge accepts it for a check's description. GitHub refuses characters that
// take four bytes, such as most emoji, and so does a Gitea on an older MySQL.
func FitDescription(description string) string {
	const lastOfThreeBytes = 0xFFFF
	kept := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case r > lastOfThreeBytes, r == utf8.RuneError, unicode.IsControl(r), unicode.Is(unicode.Variation_Selector, r):
			return -1
		}
		return r
	}, description)
	return text.Cut(strings.Join(strings.Fields(kept), " "), MaxDescriptionLength)
}
