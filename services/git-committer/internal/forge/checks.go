package forge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
)

// statusWords are those of GitHub and Gitea.
var statusWords = map[Result]string{Pending: "pending", Passed: "success", Failed: "failure"}

// resultOf reads any forge's word for a check. One that it does not know has not passed.
func resultOf(word string) Result {
	switch word {
	case "success", "skipped", "neutral":
		return Passed
	case "failure", "failed", "error", "warning", "canceled", "cancelled", "timed_out", "startup_failure", "action_required", "stale":
		return Failed
	}
	return Pending
}

// latest keeps, of the checks that share a name, the one with the highest id.
func latest[T any](statuses []T, id func(T) int64, convert func(T) Check) []Check {
	byName := map[string]Check{}
	for _, status := range slices.SortedFunc(slices.Values(statuses), func(a, b T) int { return cmp.Compare(id(a), id(b)) }) {
		check := convert(status)
		byName[check.Name] = check
	}
	return lists.Map(slices.Sorted(maps.Keys(byName)), func(name string) Check { return byName[name] })
}

func (c Check) shortDescription() string { return text.Cut(c.Description, MaxDescription) }
