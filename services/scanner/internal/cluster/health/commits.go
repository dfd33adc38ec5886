package health

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/argostatus"
)

// lateFailureWindow is how long after it first was healthy a version is still blamed for degraded resources. Pods may
// be ready for a moment before they crash, and by default a Deployment takes ten minutes to count as degraded.
const lateFailureWindow = 15 * time.Minute

// addCommits adds the current status's commits to some versions. A commit that has changed nothing in the cluster is
// no new version, or else each commit to a busy repository would start a new healthy period.
func (t transition) addCommits(all versions) {
	commits := t.current.GetCommits()
	if commits == nil {
		return
	}
	current := observation.PinCommits(commits)
	good := t.health.GetGood()[observation.CommitField]
	isUnchanged := good.GetDigest() == current.GetDigest() || good.GetVersion() == current.GetVersion()
	switch {
	case good != nil && isUnchanged:
		all[observation.CommitField] = good
	case len(commits.GetIds()) > 0:
		all[observation.CommitField] = current
	}
}

// goodBeforeLateFailure returns the versions that were good before a release's resources degraded. If the versions that
// degraded had only just become healthy, those are the versions that they replaced.
func (t transition) goodBeforeLateFailure(good, attempted versions) versions {
	isSame := func(a, b *pawlv1.Pinned) bool { return proto.Equal(a, b) }
	if t.current.GetReason() != argostatus.Degraded || !maps.EqualFunc(good, attempted, isSame) {
		return good
	}
	earlier := maps.Clone(good)
	for field := range good {
		periods := slices.DeleteFunc(slices.Clone(t.health.GetHealthyPeriods()), func(p *pawlv1.HealthyPeriod) bool {
			return p.GetField() != field
		})
		if len(periods) < 2 {
			continue
		}
		latest := periods[len(periods)-1]
		if latest.GetFollows() && t.startTime().Sub(latest.GetStart().AsTime()) <= lateFailureWindow {
			earlier[field] = periods[len(periods)-2].GetVersion()
		}
	}
	return earlier
}
