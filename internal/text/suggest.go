package text

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns the choice of which word is most likely a misspelling, or "" if no choice is close. It ignores case.
func Closest(word string, choices []string) string {
	best := ""
	maxDistance := max(2, len(word)/3)
	bestDistance := maxDistance + 1
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice))
		if distance < bestDistance {
			best = choice
			bestDistance = distance
		}
	}
	return best
}

// Hint returns `; did you mean "X"?` to append to a message, or "" if no other choice is close to word.
func Hint(word string, choices []string) string {
	if closest := Closest(word, choices); closest != "" && closest != word {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	return ""
}

// Suggest returns `did you mean "X"?` if a choice is close to word, and otherwise a list of all the choices.
func Suggest(word string, choices []string) string {
	if closest := Closest(word, choices); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return "expected one of " + strings.Join(choices, ", ")
}
