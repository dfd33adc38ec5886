// Package policy is the syntax of what users write to govern updates: version
// ranges, annotations and pawl.yaml.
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

// ParseVersion reads a chart version or a tag. It allows a leading v, fewer than
// three parts, leading zeros, and the "_" that stands for "+" in a tag.
func ParseVersion(s string) (*semver.Version, error) {
	// Most are three numbers, which the strict parser reads without a regular expression.
	if strings.Trim(s, "0123456789.") == "" {
		if version, err := semver.StrictNewVersion(s); err == nil {
			return version, nil
		}
	}
	return semver.NewVersion(strings.ReplaceAll(s, "_", "+"))
}

// Size is how large a step an update is.
type Size int

// The sizes, each including those before it.
const (
	Patch Size = iota + 1
	Minor
	Major
)

// Sizes lists every size.
var Sizes = []Size{Patch, Minor, Major}

var sizeNames = map[string]Size{"patch": Patch, "minor": Minor, "major": Major}

func (s Size) String() string { return [...]string{"", "patch", "minor", "major"}[s] }

// UnmarshalText reads "patch", "minor" or "major".
func (s *Size) UnmarshalText(name []byte) error {
	size, ok := sizeNames[string(name)]
	if !ok {
		return fmt.Errorf("%q is not a size; %s", name, text.Suggest(string(name), []string{"patch", "minor", "major"}))
	}
	*s = size
	return nil
}

// SizeOf measures a step. Below 1.0 a minor step may break anything, so it is major.
func SizeOf(from, to *semver.Version) Size {
	switch {
	case from.Major() != to.Major(), from.Major() == 0 && from.Minor() != to.Minor():
		return Major
	case from.Minor() != to.Minor():
		return Minor
	}
	return Patch
}

// Range is a chart policy: a semver range, or the largest step allowed.
type Range struct {
	largest     Size
	constraints *semver.Constraints
}

// parsedRanges spares a fleet's thousands of releases parsing the same few, at each judging.
var parsedRanges, _ = lru.New[string, Range](1000) // it fails only for a size below 1

// ParseRange reads a chart policy.
func ParseRange(s string) (Range, error) {
	s = strings.TrimSpace(s)
	if known, isKnown := parsedRanges.Get(s); isKnown {
		return known, nil
	}
	if size, ok := sizeNames[s]; ok {
		return Range{largest: size}, nil
	}
	constraints, err := parseConstraints(s)
	if err == nil {
		parsedRanges.Add(s, Range{constraints: constraints})
		return Range{constraints: constraints}, nil
	}
	hint := `use a range such as "~1.4" or ">=2 <4", or patch, minor or major`
	if closest := text.Closest(s, []string{"patch", "minor", "major"}); closest != "" {
		hint = fmt.Sprintf("did you mean %q?", closest)
	} else if strings.HasPrefix(s, "glob:") || strings.HasPrefix(s, "regex") {
		hint = "patterns are for images only; " + hint
	}
	return Range{}, fmt.Errorf("%q is not a valid range; %s", s, hint)
}

// Allows reports whether the range admits a move from current to candidate. Only a
// range that names a pre-release admits one.
func (r Range) Allows(current, candidate *semver.Version) bool {
	if r.constraints != nil {
		return r.constraints.Check(candidate)
	}
	return candidate.Prerelease() == "" && SizeOf(current, candidate) <= r.largest
}

// IsWritten reports whether the range is spelled out, rather than counted from the current version.
func (r Range) IsWritten() bool { return r.constraints != nil }

var versionInRange = regexp.MustCompile(`\d+(\.\d+){0,2}`)

// Meets reports whether some version from current on is in both ranges. If any is, one at a bound of theirs is.
func (r Range) Meets(other Range, current *semver.Version) bool {
	if current == nil || r == (Range{}) || other == (Range{}) {
		return true
	}
	bounds := []string{current.String()}
	for _, constraints := range []*semver.Constraints{r.constraints, other.constraints} {
		if constraints != nil {
			bounds = append(bounds, versionInRange.FindAllString(constraints.String(), -1)...)
		}
	}
	return slices.ContainsFunc(bounds, func(written string) bool {
		bound, err := semver.NewVersion(written)
		return err == nil && slices.ContainsFunc([]semver.Version{*bound, bound.IncPatch(), bound.IncMinor(), bound.IncMajor()}, func(v semver.Version) bool {
			return !v.LessThan(current) && r.Allows(current, &v) && other.Allows(current, &v)
		})
	})
}

// Skip is a set of versions never to take.
type Skip struct {
	constraints *semver.Constraints
	tags        []string
}

// ParseSkip reads versions and ranges joined by "||". Empty text skips nothing.
func ParseSkip(s string) (Skip, error) {
	if strings.TrimSpace(s) == "" {
		return Skip{}, nil
	}
	constraints, err := parseConstraints(strings.ReplaceAll(s, "_", "+"))
	if err != nil || versionList.MatchString(s) {
		return Skip{}, fmt.Errorf(`%q is not a version or a range; join several with "||"`, s)
	}
	constraints.IncludePrerelease = true
	return Skip{constraints: constraints}, nil
}

// "1.4.8, 1.4.9" is a valid range that nothing is in, so it would skip neither.
var versionList = regexp.MustCompile(`(^|\|\||:)\s*[=~^]?v?\d[\w.*+-]*[\s,]+[=~^]?v?\d`)

// Has reports whether a version or a tag is to be skipped. number is nil for a tag that is no version.
func (s Skip) Has(spelled string, number *semver.Version) bool {
	return slices.Contains(s.tags, spelled) || s.constraints != nil && number != nil && s.constraints.Check(number)
}

func parseConstraints(s string) (*semver.Constraints, error) {
	s = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(s), "semver:"))
	if s == "" {
		return nil, errors.New("empty range")
	}
	return semver.NewConstraint(s)
}
