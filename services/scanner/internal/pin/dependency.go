package pin

import (
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// MarkDependencies tells git-committer what must change along with each version of an umbrella chart's dependency. It
// marks a pin as unsafe if that cannot be done. It must run after AddFollowers, as such a version may follow a pin.
func MarkDependencies(pins []*Pin) {
	for _, p := range pins {
		for _, r := range p.releases {
			if !r.IsDependency() {
				continue
			}
			p.markUnsafe(r.Umbrella.Obstacles[r])
			p.Message.Version = withDependencyEdit(p.Message.GetVersion(), r)
			for i, follower := range p.Message.GetFollowers() {
				p.Message.Followers[i] = withDependencyEdit(follower, r)
			}
		}
	}
}

// withDependencyEdit returns a copy of a span with what a dependency's release needs, if the span is in the file that
// has the dependency's version. Releases of one chart may differ in whether they need the chart's version raised.
func withDependencyEdit(span *pawlv1.Span, r *release.Release) *pawlv1.Span {
	file := span.GetLocation().GetFile()
	if file == "" || file != r.Message.GetPin().GetFile() {
		return span
	}
	marked := proto.CloneOf(span)
	marked.Dependency = &pawlv1.DependencyEdit{
		LockFile:      r.Umbrella.Edit.GetLockFile(),
		RaisesVersion: r.Umbrella.Edit.GetRaisesVersion() || span.GetDependency().GetRaisesVersion(),
	}
	return marked
}

// whyDependencyStaysRange says why pawl adopt cannot make the range of a dependency exact, or returns "".
func (p *Pin) whyDependencyStaysRange() string {
	for _, r := range p.releases {
		switch {
		case !r.IsDependency():
		case r.Version == nil:
			return "Helm needs a version for each dependency; write one, and run helm dependency update"
		case len(r.Umbrella.Dependencies) > 1 && r.ChartPolicy() == "" && adoptedPolicy(p.Message.GetAdoption()) != "":
			return "the range would become an annotation that governs every dependency of " +
				r.Umbrella.Parent.Message.GetName() + "; give that release a pawl.dev/chart, and adopt again"
		}
	}
	return ""
}
