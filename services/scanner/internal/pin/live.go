package pin

import (
	"fmt"

	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// MarkLive marks the pins whose bytes are in an object that only a cluster has. Such a pin is updated in the cluster
// itself, and is unsafe if that is not possible. mayWrite reports whether Pawl may patch a cluster's objects.
func MarkLive(pins []*Pin, mayWrite func(cluster string) bool) {
	for _, p := range pins {
		o := p.firstObject()
		live := o.Unit.Live
		if live == nil || p.Message.GetLocation().GetFile() != o.At().GetFile() {
			continue
		}
		cluster := o.Unit.Cluster.Name
		p.Message.Live = live
		p.Message.LiveCluster = cluster
		switch {
		case live.GetOwner() != "":
			p.markUnsafe(fmt.Sprintf("%s owns %s, and would revert a direct update; "+
				"change the version in that owner's source", live.GetOwner(), o.ID))
		case !mayWrite(cluster):
			p.markUnsafe("Pawl may not write to cluster " + cluster +
				"; turn on write.updates for it in the configuration")
		case len(p.Message.GetFollowers()) > 0:
			p.markUnsafe("a line in git follows it, which a direct update cannot change")
		}
	}
}

// firstObject returns the object with the version field of the pin's first release or image.
func (p *Pin) firstObject() *gitops.Object {
	if p.isImage() {
		return p.images[0].Owner.Object
	}
	return p.releases[0].VersionObject
}
