package source

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// fullVersion matches the start of a version that has all three numbers.
var fullVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+($|[-+])`)

// IsExact reports whether the text in a version field names exactly one version, whatever the source lists.
func IsExact(field pawlv1.PinField, written string) bool {
	if field == pawlv1.PinField_PIN_FIELD_TAG {
		return true
	}
	_, err := semver.NewVersion(written)
	return err == nil && fullVersion.MatchString(written)
}

// CanonicalVersion returns the same text for the forms that one version has in git, in an index and in a registry.
func CanonicalVersion(version string) string {
	return strings.ReplaceAll(strings.TrimPrefix(version, "v"), "_", "+")
}

// FluxChoice returns the version that Flux would pick from a catalog for the text in a version field, or nil.
// An exact match wins. Otherwise the text is read as a range, and the highest version in that range wins.
func FluxChoice(from *pawlv1.Source, catalog *pawlv1.Catalog, field pawlv1.PinField, written string) *pawlv1.Version {
	isRegistry := from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI
	isRange := field == pawlv1.PinField_PIN_FIELD_RANGE
	mayMatchExactly := !isRange
	if isRegistry && !fullVersion.MatchString(written) {
		mayMatchExactly = false
	}
	// Helm parses a registry's tags strictly, so for an OCI HelmRepository it skips a tag such as "v1.2.3".
	skipsLeadingV := isRegistry && !isRange
	constraints, _ := semver.NewConstraint(cmp.Or(written, "*"))

	var best *pawlv1.Version
	var bestNumber *semver.Version
	for _, version := range catalog.GetVersions() {
		listed := version.GetVersion()
		if isRegistry {
			listed = strings.ReplaceAll(listed, "_", "+")
		}
		if mayMatchExactly && listed == written {
			return version
		}
		if constraints == nil || !fullVersion.MatchString(listed) {
			continue
		}
		if skipsLeadingV && listed[0] == 'v' {
			continue
		}
		number, err := semver.NewVersion(listed)
		if err != nil || !constraints.Check(number) {
			continue
		}
		if best == nil || cmp.Or(number.Compare(bestNumber), compareCreated(version, best)) > 0 {
			best = version
			bestNumber = number
		}
	}
	return best
}

func compareCreated(a, b *pawlv1.Version) int {
	return a.GetCreated().AsTime().Compare(b.GetCreated().AsTime())
}
