package pin

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// checkGaps marks as unsafe the pins that may also feed a release which a generator makes and Pawl cannot work out.
func (f Finder) checkGaps(pins []*Pin) {
	for _, u := range f.Fleet.Units {
		if !f.Fleet.Includes(u) {
			continue
		}
		for _, gap := range u.Gaps() {
			sites := sitesIn(u.View, gap.Sources)
			for _, p := range pins {
				if sites[p.version.site] || mayReferToSource(gap, u.Cluster, p) {
					p.markUnsafe("it may also feed a release that cannot be seen, because of the problem at " +
						problem.Where(gap.Cause.GetLocation()))
				}
			}
		}
	}
}

// sitesIn returns the sites that supplied any part of some nodes.
func sitesIn(view *origin.View, nodes []*yamltree.Node) map[*origin.Site]bool {
	sites := map[*origin.Site]bool{}
	for _, node := range nodes {
		for _, leaf := range node.Leaves() {
			for _, piece := range view.Pieces(leaf.Marked) {
				sites[piece.Site] = piece.Site != nil
			}
		}
	}
	return sites
}

// mayReferToSource reports whether a gap may have a release whose chartRef names the object that has a pin.
func mayReferToSource(gap gitops.Gap, cluster *gitops.Cluster, p *Pin) bool {
	return slices.ContainsFunc(p.releases, func(r *release.Release) bool {
		source := r.VersionObject
		if source == r.Object() || source.Unit.Cluster != cluster {
			return false
		}
		return mentions(gap, "chartRef") && mentions(gap, source.ID.Name)
	})
}

func mentions(gap gitops.Gap, word string) bool {
	hasWord := func(leaf *yamltree.Node) bool {
		return strings.Contains(leaf.Value, word) && slices.Contains(origin.WordsIn(leaf.Value), word)
	}
	return slices.ContainsFunc(gap.Sources, func(source *yamltree.Node) bool { return source.Any(hasWord) })
}
