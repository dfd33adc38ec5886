package sanitize

import (
	"cmp"
	"slices"
	"strings"
)

// WithheldMessage takes the place of a chart's message that may quote a cluster or another repository.
const WithheldMessage = "the chart's message is not shown, as it may have text from outside this repository"

// Withhold returns a function that replaces each of some charts' messages, wherever a text quotes it.
func Withhold(messages []string) func(string) string {
	// A replacer tries its pairs in order, and one message may be the start of another.
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	var pairs []string
	for _, message := range slices.SortedFunc(slices.Values(messages), longestFirst) {
		pairs = append(pairs, message, WithheldMessage)
	}
	return strings.NewReplacer(pairs...).Replace
}
