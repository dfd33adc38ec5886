package pin

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// CheckRepositories marks as unsafe each pin that is in a repository which this fleet may not write to, or whose bytes
// are in two repositories. No single commit could move such a pin.
func (f Finder) CheckRepositories(pins []*Pin) {
	members := f.Fleet.Repository().Members
	if members == nil {
		return
	}
	for _, p := range pins {
		spans := p.spans()
		for _, span := range spans {
			at := span.GetLocation()
			p.markUnsafe(members.WhyUnwritable(at.GetFile()))
			if repopath.Member(at.GetFile()) != repopath.Member(spans[0].GetLocation().GetFile()) {
				p.markUnsafe(fmt.Sprintf("%s must change with it, and is in another repository", problem.Where(at)))
			}
		}
	}
}

// sharesRepository reports whether a pin's version is in the same repository as the line.
func (line followerLine) sharesRepository(p *Pin) bool {
	return repopath.Member(p.version.span.GetLocation().GetFile()) == repopath.Member(line.file.Path)
}
