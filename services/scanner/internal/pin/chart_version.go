package pin

import (
	"fmt"
	"path"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/chartfile"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// An image may be written in the values files of a chart in git. If a change to that chart is deployed only with a new
// version, each update of the image must raise the version.

// raiseChartVersion marks an image's pin so that its updates raise the chart's version, if they must. It marks the pin
// as unsafe if that cannot be done.
func (f Finder) raiseChartVersion(p *Pin, u *images.Use) {
	r := u.Owner.Release
	if r == nil || r.Git == nil || !r.Git.UpdatesOnlyWithVersion || u.PostRenderer != release.InValues {
		return
	}
	mark := func(span *pawlv1.Span, field yamltree.Path) *pawlv1.Span {
		if span.GetLocation() == nil || r.Values.Values.At(field) != nil {
			return span
		}
		file := span.GetLocation().GetFile()
		if why := f.whyChartVersionStays(p, r, file); why != "" {
			p.markUnsafe(fmt.Sprintf("Flux deploys a change to %s only with a new version of the chart, and %s; "+
				"set reconcileStrategy: Revision", file, why))
			return span
		}
		marked := proto.CloneOf(span)
		marked.Dependency = &pawlv1.DependencyEdit{RaisesVersion: true}
		return marked
	}
	p.Message.Version = mark(p.Message.GetVersion(), u.Tag.Path)
	p.Message.Digest = mark(p.Message.GetDigest(), u.Digest.Path)
}

// whyChartVersionStays says why the version of a release's chart cannot be raised with an edit of a file, or "".
func (f Finder) whyChartVersionStays(p *Pin, r *release.Release, edited string) string {
	name := path.Join(path.Dir(edited), chartfile.Chart)
	if chartFileOf(r.LocalChart) != name {
		return "Pawl raises that only for a file beside " + chartfile.Chart
	}
	file, err := r.LocalChart.File(path.Join(r.LocalChart.Dir, chartfile.Chart))
	if err == nil {
		err = chartfile.CheckRaise(file.Content)
	}
	if err != nil {
		return err.Error()
	}
	for _, other := range f.Releases {
		if takesAsDependency(other, name) {
			return other.FullName() + " depends on the present version"
		}
		isFed := func(u *images.Use) bool { return u.Owner.Release == other }
		if chartFileOf(other.LocalChart) == name && !slices.ContainsFunc(p.images, isFed) {
			return "that would also upgrade " + other.FullName() + ", which does not take this tag"
		}
	}
	return ""
}

// takesAsDependency reports whether the chart of a release takes another by file://.
func takesAsDependency(r *release.Release, chartFile string) bool {
	if !r.IsParent() {
		return false
	}
	for _, local := range r.Umbrella.LocalDependencies {
		if chartFileOf(local) == chartFile {
			return true
		}
	}
	return false
}

// chartFileOf returns the fleet's path of a chart's Chart.yaml, or "" if the fleet does not have that file.
func chartFileOf(chart release.Chart) string {
	if chart.View == nil {
		return ""
	}
	file, err := chart.File(path.Join(chart.Dir, chartfile.Chart))
	if err != nil {
		return ""
	}
	return file.Path
}
