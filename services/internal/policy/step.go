package policy

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

// DefaultStepPause applies if KeyStepPause is not set. It is several times the intervals at which Flux is usually told
// to fetch and apply a commit, which leaves time for a slow upgrade.
const DefaultStepPause = time.Hour

// StepOf returns Minor or Major for a setting of KeyStep. It returns 0 if the setting is off or missing.
func StepOf(setting Setting) Size { return sizesByName[setting.Text] }

// Series is the versions that make one step: a minor such as 1.5, or a major such as 2.
type Series struct {
	major, minor uint64
	// isMinor is false for a whole major.
	isMinor bool
}

// SeriesOf returns the series of a version, for steps of the size Minor or Major. Below 1.0 each minor counts as
// a major, as it does in SizeOf.
func SeriesOf(version *semver.Version, step Size) Series {
	if step == Major && version.Major() > 0 {
		return Series{major: version.Major()}
	}
	return Series{major: version.Major(), minor: version.Minor(), isMinor: true}
}

// IsAfter reports whether the series has higher versions than another series.
func (s Series) IsAfter(other Series) bool {
	return cmp.Or(cmp.Compare(s.major, other.major), cmp.Compare(s.minor, other.minor)) > 0
}

// String returns "1.5.x" or "2.x".
func (s Series) String() string {
	if s.isMinor {
		return fmt.Sprintf("%d.%d.x", s.major, s.minor)
	}
	return strconv.FormatUint(s.major, 10) + ".x"
}

// firstBuildNumber is the lowest number that is taken for a build or a date if a tag has no other number.
const firstBuildNumber = 1000

// SeriesNumber returns the version that places a tag in a series. It returns nil if the tag has no such version, or if
// the policy never changes the tag.
func (p Image) SeriesNumber(tag string) *semver.Version {
	version := imagetag.Parse(p.sortKey(tag))
	if version == nil || p.FollowsDigest {
		return nil
	}
	if version.Parts() == 1 && version.Major() >= firstBuildNumber {
		return nil
	}
	return version.Number
}
