package problem

import (
	"regexp"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// IsAmong reports whether a problem is among those of another commit. An edit moves lines, so line numbers are ignored,
// both in the problem's location and in its message.
func IsAmong(problem *pawlv1.Problem, others []*pawlv1.Problem) bool {
	return slices.ContainsFunc(others, func(other *pawlv1.Problem) bool {
		return other.GetLocation().GetFile() == problem.GetLocation().GetFile() &&
			withoutLineNumbers(other.GetMessage()) == withoutLineNumbers(problem.GetMessage())
	})
}

var lineNumber = regexp.MustCompile(`(:|line )\d+`)

func withoutLineNumbers(message string) string { return lineNumber.ReplaceAllString(message, "") }
