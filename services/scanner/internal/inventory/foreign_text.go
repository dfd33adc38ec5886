package inventory

import (
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// takesForeignText reports whether a member has a release take its chart or its values from another repository. The
// member's readers may not be allowed to read that repository, so its pull requests must not show the render.
func takesForeignText(r *release.Release, files *origin.Cache) bool {
	o := r.Object()
	member := o.DefiningMember()
	if member == "" {
		return false
	}
	if o.IsMadeFromOthersFiles(member) {
		return true
	}
	if chart := r.LocalChart; chart.View != nil {
		for name, entry := range chart.View.All() {
			if origin.Within(name, chart.Dir) && repopath.Member(entry.Path) != member {
				return true
			}
		}
	}
	// The root's own patches and variables are meant for the member. That does not hold if it has chosen them.
	granted := map[*origin.Site]bool{}
	if !o.IsAppliedByMember() {
		granted = sitesOf(o.Node, files)
	}
	for site := range sitesOf(r.Values.Values, files) {
		if !granted[site] && repopath.Member(site.Location().GetFile()) != member {
			return true
		}
	}
	return false
}

// sitesOf returns where the leaves of a tree are written.
func sitesOf(tree *yamltree.Node, files *origin.Cache) map[*origin.Site]bool {
	sites := map[*origin.Site]bool{}
	for _, leaf := range tree.Leaves() {
		if site := files.Origin(leaf); site != nil {
			sites[site] = true
		}
	}
	return sites
}
