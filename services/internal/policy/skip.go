package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

// Skip is a set of versions or tags that must never be taken.
type Skip struct {
	constraints *semver.Constraints
	// tags are compared as text. Only a setting for images has any.
	tags []string
}

// versionList matches versions that are separated by a comma or a space, such as "1.4.8, 1.4.9". That is a valid range
// that contains no version, so it would skip neither.
var versionList = regexp.MustCompile(`(^|\|\||:)\s*[=~^]?v?\d[\w.*+-]*[\s,]+[=~^]?v?\d`)

// ParseSkip parses versions and ranges that are joined by "||". Empty text skips nothing.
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

// parseTagSkip is ParseSkip for an image, where an item may be any tag. It reports false if an item is neither a
// range nor a tag.
func parseTagSkip(s string) (Skip, bool) {
	var tags, ranges []string
	for item := range strings.SplitSeq(s, "||") {
		item = strings.TrimSpace(item)
		tags = append(tags, item)
		_, rangeErr := ParseSkip(item)
		isOnlyTag := rangeErr != nil && imagetag.IsValid(item)
		if !isOnlyTag {
			ranges = append(ranges, item)
		}
	}
	skip, err := ParseSkip(strings.Join(ranges, "||"))
	skip.tags = tags
	return skip, err == nil
}

// Has reports whether a version or a tag must be skipped. version is the parsed form of written, or nil for a tag
// that is not a version.
func (s Skip) Has(written string, version *semver.Version) bool {
	if slices.Contains(s.tags, written) {
		return true
	}
	return s.constraints != nil && version != nil && s.constraints.Check(version)
}
