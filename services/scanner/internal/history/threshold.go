package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// threshold tells the versions that can matter to a decision from those that are too low to.
type threshold struct {
	// asked are the versions that were asked about.
	asked []string
	// digests are those that were asked about.
	digests []string
	// takesAll is true if the versions have no numbers to order them by.
	takesAll bool
	// lowest is the lowest number among the versions that were asked about and those that clusters have.
	lowest string
	// harmless is the version with that number, if there is just one and nobody asked about it.
	harmless string
}

func newThreshold(asked, deployed []string) threshold {
	t := threshold{asked: asked}
	var versions []string
	for _, text := range asked {
		if outline.Value(text).IsDigest() {
			t.digests = append(t.digests, text)
		} else {
			t.takesAll = t.takesAll || numberOf(text) == ""
			versions = append(versions, text)
		}
	}
	if versions == nil || t.takesAll {
		return t
	}
	numbered := slices.Concat(versions, deployed)
	numbered = slices.DeleteFunc(numbered, func(text string) bool { return numberOf(text) == "" })
	least := slices.MinFunc(numbered, func(a, b string) int { return compareNumbers(numberOf(a), numberOf(b)) })
	t.lowest = numberOf(least)
	hasRival := slices.ContainsFunc(numbered, func(text string) bool {
		return numberOf(text) == t.lowest && text != least
	})
	if !hasRival && !slices.Contains(versions, least) {
		t.harmless = least
	}
	return t
}

// admits reports whether a version in git may matter.
func (t threshold) admits(value outline.Value) bool {
	switch {
	case value == "":
		return false
	case t.takesAll:
		return true
	case value.IsDigest():
		return slices.ContainsFunc(t.digests, func(digest string) bool {
			return strings.HasSuffix(string(value), digest)
		})
	case !value.IsLiteral() && value.Number() == "":
		// It may be a whole reference in a variable, which ends in a digest.
		return t.digests != nil
	}
	return t.lowest != "" && value.Number() != "" && string(value) != t.harmless &&
		compareNumbers(value.Number(), t.lowest) >= 0
}

// isAsked reports whether a version in git may be one of those that were asked about.
func (t threshold) isAsked(value outline.Value) bool {
	return !value.IsLiteral() || value.Number() == "" ||
		slices.ContainsFunc(t.asked, func(text string) bool { return numberOf(text) == value.Number() })
}

func numberOf(version string) string { return outline.Value(version).Number() }

// compareNumbers compares two dotted numbers of any length. Missing parts count as zero.
func compareNumbers(a, b string) int {
	for a != "" || b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		x = strings.TrimLeft(x, "0")
		y = strings.TrimLeft(y, "0")
		if order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y)); order != 0 {
			return order
		}
	}
	return 0
}
