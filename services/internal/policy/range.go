package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/pawl-dev/pawl/internal/text"
)

// semverPrefix may be written before a range, and changes nothing.
const semverPrefix = "semver:"

// Range is a chart policy. It is either an explicit semver range, or the largest size of update that is allowed.
type Range struct {
	maxSize     Size
	constraints *semver.Constraints
}

// parsedRanges caches ParseRange, because thousands of releases use the same few ranges in every round.
var parsedRanges, _ = lru.New[string, Range](1000) // New fails only for a size below 1.

// ParseRange parses a chart policy.
func ParseRange(s string) (Range, error) {
	s = strings.TrimSpace(s)
	if cached, ok := parsedRanges.Get(s); ok {
		return cached, nil
	}
	if size, ok := sizesByName[s]; ok {
		return Range{maxSize: size}, nil
	}
	constraints, err := parseConstraints(s)
	if err != nil {
		return Range{}, fmt.Errorf("%q is not a valid range; %s", s, hintForRange(s))
	}
	parsed := Range{constraints: constraints}
	parsedRanges.Add(s, parsed)
	return parsed, nil
}

func hintForRange(invalid string) string {
	const syntaxHint = `use a range such as "~1.4" or ">=2 <4", or patch, minor or major`
	if closest := text.Closest(invalid, sizeNames); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	if hasPatternPrefix(invalid) {
		return "patterns are for images only; " + syntaxHint
	}
	return syntaxHint
}

func parseConstraints(s string) (*semver.Constraints, error) {
	s = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(s), semverPrefix))
	if s == "" {
		return nil, errors.New("empty range")
	}
	return semver.NewConstraint(s)
}

// Allows reports whether the range allows an update from current to candidate. A pre-release is allowed only by an
// explicit range that names a pre-release.
func (r Range) Allows(current, candidate *semver.Version) bool {
	if r.constraints != nil {
		return r.constraints.Check(candidate)
	}
	return candidate.Prerelease() == "" && SizeOf(current, candidate) <= r.maxSize
}

// largestStep returns the size of the largest update from a version that the range allows.
func (r Range) largestStep(current *semver.Version) Size {
	if r.constraints == nil {
		return r.maxSize
	}
	for _, next := range []semver.Version{current.IncMajor(), current.IncMinor()} {
		if r.constraints.Check(&next) {
			return SizeOf(current, &next)
		}
	}
	return Patch
}

// IsExplicit reports whether the range is explicit, such as ~1.4, rather than a size of update, such as minor.
func (r Range) IsExplicit() bool { return r.constraints != nil }

// Overlaps reports whether both ranges allow some version that is not below current. It also reports true if current or
// either range is missing.
func (r Range) Overlaps(other Range, current *semver.Version) bool {
	if current == nil || r == (Range{}) || other == (Range{}) {
		return true
	}
	// If the ranges share any version, they share one that is at a bound or one step above a bound.
	for _, written := range slices.Concat([]string{current.String()}, r.bounds(), other.bounds()) {
		bound, err := semver.NewVersion(written)
		if err != nil {
			continue
		}
		for _, probe := range []semver.Version{*bound, bound.IncPatch(), bound.IncMinor(), bound.IncMajor()} {
			if !probe.LessThan(current) && r.Allows(current, &probe) && other.Allows(current, &probe) {
				return true
			}
		}
	}
	return false
}

var versionInRange = regexp.MustCompile(`\d+(\.\d+){0,2}`)

// bounds returns the versions that appear in an explicit range.
func (r Range) bounds() []string {
	if r.constraints == nil {
		return nil
	}
	return versionInRange.FindAllString(r.constraints.String(), -1)
}
