// Package argoversion reads and compares the versions of Argo CD, which decide how a chart is rendered and applied.
package argoversion

import (
	"fmt"
	"regexp"
	"strconv"
)

// Version is a minor version of Argo CD.
type Version struct {
	Major, Minor int
}

// Newest is the newest version that Pawl knows. It is assumed if the version is not known.
var Newest = Version{Major: 3, Minor: 5}

var versionPattern = regexp.MustCompile(`^v?([23])\.(\d{1,3})(\.\d{1,4}([-+][0-9A-Za-z.+-]+)?)?$`)

// Parse reads a version such as 3.2 or v3.2.1.
func Parse(text string) (Version, error) {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return Version{}, fmt.Errorf(`%q is not a version of Argo CD, such as "3.2"`, text)
	}
	// The pattern matches only digits.
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	return Version{Major: major, Minor: minor}, nil
}

// OrNewest reads a version, and returns Newest if the text is none.
func OrNewest(text string) Version {
	version, err := Parse(text)
	if err != nil {
		return Newest
	}
	return version
}

// AtLeast reports whether the version is major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	return v.Major > major || (v.Major == major && v.Minor >= minor)
}

// String returns the version in the form 3.2.
func (v Version) String() string {
	return fmt.Sprintf("%d.%d", v.Major, v.Minor)
}
