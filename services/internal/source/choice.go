package source

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

var threeParts = regexp.MustCompile(`^v?\d+\.\d+\.\d+($|[-+])`)

// FluxChoice returns the version that Flux takes for what a field holds, or nil.
func FluxChoice(from *pawlv1.Source, catalog *pawlv1.Catalog, field pawlv1.PinField, written string) *pawlv1.Version {
	isRegistry := from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI
	isRange := field == pawlv1.PinField_PIN_FIELD_RANGE
	constraints, _ := semver.NewConstraint(cmp.Or(written, "*"))
	var best *pawlv1.Version
	var highest *semver.Version
	for _, version := range catalog.GetVersions() {
		text := version.GetVersion()
		if isRegistry {
			text = strings.ReplaceAll(text, "_", "+")
		}
		if text == written && !isRange && (!isRegistry || threeParts.MatchString(text)) {
			return version
		}
		number, err := semver.NewVersion(text)
		// Helm reads a registry's tags strictly, so under a HelmRepository it passes over "v1.2.3".
		if err != nil || constraints == nil || !threeParts.MatchString(text) || isRegistry && !isRange && text[0] == 'v' || !constraints.Check(number) {
			continue
		}
		if best == nil || cmp.Or(number.Compare(highest), version.GetCreated().AsTime().Compare(best.GetCreated().AsTime())) > 0 {
			best = version
			highest = number
		}
	}
	return best
}
