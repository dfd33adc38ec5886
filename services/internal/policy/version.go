package policy

import (
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pawl-dev/pawl/internal/text"
)

// ParseVersion parses a chart version or a tag. It allows a leading v, fewer than three numbers, leading zeros, and
// the "_" that stands for "+" in a tag.
func ParseVersion(s string) (*semver.Version, error) {
	// Most versions are just three numbers. The strict parser is faster, as it uses no regular expression.
	if isDigitsAndDots(s) {
		if version, err := semver.StrictNewVersion(s); err == nil {
			return version, nil
		}
	}
	return semver.NewVersion(strings.ReplaceAll(s, "_", "+"))
}

func isVersion(s string) bool {
	_, err := ParseVersion(s)
	return err == nil
}

// Size is how large an update is. The zero value means that the size is not set.
type Size int

// The sizes, from small to large. As a policy, a size also allows the smaller sizes.
const (
	Patch Size = iota + 1
	Minor
	Major
)

// Sizes lists every size, from small to large.
var Sizes = []Size{Patch, Minor, Major}

var (
	sizeNames   = []string{"patch", "minor", "major"}
	sizesByName = map[string]Size{"patch": Patch, "minor": Minor, "major": Major}
)

// String returns "patch", "minor" or "major", or "" for the zero value.
func (s Size) String() string {
	if s == 0 {
		return ""
	}
	return sizeNames[s-Patch]
}

// UnmarshalText parses "patch", "minor" or "major".
func (s *Size) UnmarshalText(name []byte) error {
	size, ok := sizesByName[string(name)]
	if !ok {
		return fmt.Errorf("%q is not a size of update; %s", name, text.Suggest(string(name), sizeNames))
	}
	*s = size
	return nil
}

// SizeOf returns the size of an update. Below 1.0 a new minor version may break anything, so it counts as major.
func SizeOf(from, to *semver.Version) Size {
	switch {
	case from.Major() != to.Major():
		return Major
	case from.Minor() == to.Minor():
		return Patch
	case from.Major() == 0:
		return Major
	}
	return Minor
}
