package matrix

import (
	"slices"

	"github.com/Masterminds/semver/v3"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// IsUsedApproval reports whether a control is an approval whose version every pin in its scope has reached. Such an
// approval stays in force until it expires, but has nothing left to let through. The matrices must be unfiltered.
func IsUsedApproval(control *pawlv1.Control, matrices ...*Matrix) bool {
	if control.GetAction() != pawlv1.Action_ACTION_APPROVE {
		return false
	}
	version := control.GetVersion()
	pins := pinsInScope(control.GetScope(), matrices)
	// An approval does not say whether its version is of the chart or of an image. The pins that name the version do.
	var names []string
	for _, pin := range pins {
		if normalizeVersion(pin.Version) == normalizeVersion(version) || slices.Contains(pin.NewerVersions(), version) {
			names = append(names, pin.Decision.GetName())
		}
	}
	approved := slices.DeleteFunc(pins, func(pin Pin) bool {
		if len(names) == 0 {
			return pin.Decision.GetKind() != pawlv1.PinKind_PIN_KIND_CHART
		}
		return !slices.Contains(names, pin.Decision.GetName())
	})
	return len(approved) > 0 && !slices.ContainsFunc(approved, func(pin Pin) bool { return !pin.hasReached(version) })
}

func pinsInScope(scope *pawlv1.Scope, matrices []*Matrix) []Pin {
	var pins []Pin
	for _, m := range matrices {
		for cell := range m.Cells() {
			hasName := scope.GetRelease() == cell.Name || scope.GetRelease() == cell.Namespace+"/"+cell.Name
			if hasName && (scope.GetCluster() == "" || scope.GetCluster() == cell.Cluster) {
				pins = append(pins, cell.Pins()...)
			}
		}
	}
	return pins
}

// hasReached reports whether git has a version, or a higher one.
func (p Pin) hasReached(version string) bool {
	if normalizeVersion(p.Version) == normalizeVersion(version) {
		// A new digest of the same tag may still be waiting.
		return p.Decision.GetTarget() != p.Version
	}
	current, currentErr := semver.NewVersion(p.Version)
	wanted, wantedErr := semver.NewVersion(version)
	return currentErr == nil && wantedErr == nil && current.GreaterThan(wanted)
}
