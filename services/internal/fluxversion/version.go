// Package fluxversion reads and compares the versions of Flux 2, which decide how a cluster installs a chart.
package fluxversion

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/Masterminds/semver/v3"
)

// Version is a minor version of Flux. Its major version is always 2.
type Version struct {
	Minor int
}

// Newest is the newest version that Pawl knows. It is assumed for a cluster whose version is not known.
var Newest = Version{Minor: 9}

// maxPatch is higher than any patch version of Flux.
const maxPatch = 30

// versionPattern captures the minor version.
var versionPattern = regexp.MustCompile(`^v?2\.(\d{1,3})(\.\d{1,4}([-+][0-9A-Za-z.+-]+)?)?$`)

// Parse reads a version such as 2.8 or v2.8.1.
func Parse(text string) (Version, error) {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return Version{}, fmt.Errorf(`%q is not a version of Flux, such as "2.8"`, text)
	}
	minor, _ := strconv.Atoi(match[1]) // The pattern matches only digits.
	return Version{Minor: minor}, nil
}

// OrNewest reads a Cluster's flux_version, and returns Newest if that version is not known.
func OrNewest(text string) Version {
	version, err := Parse(text)
	if err != nil {
		return Newest
	}
	return version
}

// AtLeast reports whether the version is major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	return major < 2 || (major == 2 && v.Minor >= minor)
}

// String returns the version in the form 2.8.
func (v Version) String() string {
	return fmt.Sprintf("2.%d", v.Minor)
}

// Label is where `flux bootstrap`, `flux install` and the Flux Operator put Flux's version on Flux's own objects.
const Label = "app.kubernetes.io/version"

// NewestIn returns the newest version that a range such as 2.x allows, among the versions that Pawl knows. It also
// accepts an exact version, which may be newer than those.
func NewestIn(versionRange string) (Version, error) {
	if exact, err := Parse(versionRange); err == nil {
		return exact, nil
	}
	constraints, err := semver.NewConstraint(versionRange)
	if err != nil {
		return Version{}, fmt.Errorf("%q is not a range of versions", versionRange)
	}
	for minor := Newest.Minor; minor >= 0; minor-- {
		for patch := range uint64(maxPatch + 1) {
			if constraints.Check(semver.New(2, uint64(minor), patch, "", "")) {
				return Version{Minor: minor}, nil
			}
		}
	}
	return Version{}, fmt.Errorf("%q allows no version of Flux that Pawl knows", versionRange)
}
