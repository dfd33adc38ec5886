package renovate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

var versionInRange = regexp.MustCompile(`\d+(\.\d+){0,2}`)

// outside returns the ranges, joined by "||", of all the versions that a range does not allow. As the value of skip
// they restrict a release whatever its policy is. It reports false if allowed is not a range.
func outside(allowed string) (string, bool) {
	constraints, err := semver.NewConstraint(allowed)
	if err != nil {
		return "", false
	}
	// The range's answer can change only at a version that it names, or one step above such a version.
	bounds := []*semver.Version{semver.New(0, 0, 0, "", "")}
	for _, written := range versionInRange.FindAllString(allowed, -1) {
		named, err := semver.NewVersion(written)
		if err != nil {
			return "", false
		}
		for _, bound := range []semver.Version{*named, named.IncPatch(), named.IncMinor(), named.IncMajor()} {
			bounds = append(bounds, semver.New(bound.Major(), bound.Minor(), bound.Patch(), "", ""))
		}
	}
	slices.SortFunc(bounds, (*semver.Version).Compare)

	var ranges []string
	var start *semver.Version
	for _, bound := range bounds {
		switch isAllowed := constraints.Check(bound); {
		case !isAllowed && start == nil:
			start = bound
		case isAllowed && start != nil:
			ranges = append(ranges, ">="+start.String()+" <"+bound.String())
			start = nil
		}
	}
	if start != nil {
		ranges = append(ranges, ">="+start.String())
	}
	return strings.Join(ranges, " || "), true
}
