package forge

import (
	"cmp"
	"maps"
	"slices"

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

func (c Check) shortDescription() string { return text.Cut(c.Description, MaxDescriptionLength) }
