package explain

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// The comparison of any release of an umbrella chart covers the whole chart. So a dependency is compared only if its
// own version has changed, and the parent is compared for every other change, such as a dependency that is removed.

// changedUmbrellas has the ids of the umbrella charts in which a dependency has another version.
type changedUmbrellas map[string]bool

func isDependency(release *pawlv1.Release) bool { return release.GetUmbrella().GetKey() != "" }

func isMovedDependency(before, after *pawlv1.Release) bool {
	return isDependency(after) && before != nil && !hasSameChart(before, after)
}

func (c changedUmbrellas) add(before, after *pawlv1.Release) {
	if isMovedDependency(before, after) {
		c[fleet.UmbrellaID(after)] = true
	}
}

// needsComparison reports whether a release gets a comparison of its own. before is nil for a new release.
func (c changedUmbrellas) needsComparison(before, after *pawlv1.Release) bool {
	if isDependency(after) {
		return isMovedDependency(before, after)
	}
	return !c[fleet.UmbrellaID(after)] && (before == nil || needsPreflight(before, after))
}

func hasSameDependencies(a, b *pawlv1.Release) bool {
	isSame := func(x, y *pawlv1.Dependency) bool { return proto.Equal(x, y) }
	return slices.EqualFunc(a.GetUmbrella().GetDependencies(), b.GetUmbrella().GetDependencies(), isSame)
}
