package history

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// threshold separates the versions that can affect a decision from the versions that are too low to affect one.
type threshold struct {
	// requested are the versions, tags and digests in the request. digests are only the digests.
	requested []string
	digests   []string
	// admitsAll is true if a requested version has no number, so that no version can be called too low.
	admitsAll bool
	// lowestNumber is the lowest number among the requested versions and the versions at the tip.
	lowestNumber string
	// exempt is the version with lowestNumber, if only one version has that number and it was not requested. No
	// cluster is below that version, so having had it says nothing about a rollback.
	exempt string
}

// newThreshold returns the threshold for the requested versions, given the versions that are deployed at the tip.
func newThreshold(requested, deployed []string) threshold {
	t := threshold{requested: requested}
	var versions []string
	for _, text := range requested {
		if outline.Value(text).IsDigest() {
			t.digests = append(t.digests, text)
			continue
		}
		versions = append(versions, text)
		if versionNumber(text) == "" {
			t.admitsAll = true
		}
	}
	if len(versions) == 0 || t.admitsAll {
		return t
	}

	numbered := slices.Concat(versions, deployed)
	numbered = slices.DeleteFunc(numbered, func(version string) bool { return versionNumber(version) == "" })
	lowest := slices.MinFunc(numbered, func(a, b string) int {
		return compareNumbers(versionNumber(a), versionNumber(b))
	})
	t.lowestNumber = versionNumber(lowest)
	isTied := slices.ContainsFunc(numbered, func(version string) bool {
		return versionNumber(version) == t.lowestNumber && version != lowest
	})
	if !isTied && !slices.Contains(versions, lowest) {
		t.exempt = lowest
	}
	return t
}

// admits reports whether a version in git may affect a decision.
func (t threshold) admits(value outline.Value) bool {
	switch {
	case value == "":
		return false
	case t.admitsAll:
		return true
	case value.IsDigest():
		return slices.ContainsFunc(t.digests, func(digest string) bool {
			return strings.HasSuffix(string(value), digest)
		})
	case !value.IsLiteral() && value.Number() == "":
		// The value may be a variable that holds a whole image reference, which ends in a digest.
		return len(t.digests) > 0
	case t.lowestNumber == "" || value.Number() == "" || string(value) == t.exempt:
		return false
	default:
		return compareNumbers(value.Number(), t.lowestNumber) >= 0
	}
}

// mayBeRequested reports whether a version in git may be one of the requested versions.
func (t threshold) mayBeRequested(value outline.Value) bool {
	number := value.Number()
	if !value.IsLiteral() || number == "" {
		return true
	}
	return slices.ContainsFunc(t.requested, func(version string) bool { return versionNumber(version) == number })
}
