package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
)

// Observed is what is known of one cluster.
type Observed struct {
	// Doubt completes "the cluster ...", unless Ledger can be relied on.
	Doubt  string
	Ledger *pawlv1.HealthHistory
}

// sighting is what the cluster that has a member's object says of it.
type sighting struct {
	*pawlv1.Cluster
	doubt string
	// course is nil for a workload, and for a release that has not been reported.
	course *pawlv1.ReleaseHealth
	hash   string
}

// sightingOf returns nil if nothing is to be heard of it.
func (j *judge) sightingOf(m *member) *sighting {
	cluster := j.clusters[cmp.Or(m.GetHub(), m.GetCluster())]
	if watch := cluster.GetWatch(); watch == pawlv1.Watch_WATCH_UNSPECIFIED || watch == pawlv1.Watch_WATCH_ALERTS && !m.isRendered() {
		return nil
	}
	if j.sightings[m.Release] == nil {
		known, hasReported := j.Clusters[cluster.GetName()]
		s := &sighting{Cluster: cluster, doubt: known.Doubt}
		if !hasReported {
			s.doubt = observation.StaleReason(nil, j.Now)
		}
		if m.isRendered() {
			s.course = observation.Find(known.Ledger, m.GetNamespace(), m.GetName())
		}
		s.hash, j.sightings[m.Release] = observation.Hash(s.course), s
	}
	return j.sightings[m.Release]
}

// key changes whenever a sighting does. It takes nil too.
func (s *sighting) key() string {
	if s == nil {
		return ""
	}
	return s.hash + s.doubt + s.GetContentsBlob()
}

func (m *member) course() *pawlv1.ReleaseHealth {
	if m.seen == nil {
		return nil
	}
	return m.seen.course
}

// doubt is a sentence, or "" if its cluster is not observed or can be relied on.
func (m *member) doubt() string {
	if m.seen == nil || m.seen.doubt == "" {
		return ""
	}
	return "cluster " + m.seen.GetName() + " " + m.seen.doubt
}

// isObserved reports whether its cluster can tell which version it runs. That of a workload cannot, nor can alerts name a tag.
func (m *member) isObserved() bool {
	if m.seen == nil || m.image == nil {
		return m.seen != nil
	}
	now := m.course().GetStatus()
	isUnreported := now == nil || now.GetHealth() == pawlv1.Health_HEALTH_MISSING
	return m.isRendered() && m.seen.GetWatch() != pawlv1.Watch_WATCH_ALERTS && (isUnreported || now.GetTags()[m.image.GetField()] != nil)
}

// failing describes a release that is, or returns "".
func (m *member) failing() string {
	isBad := func(h pawlv1.Health) bool {
		return h == pawlv1.Health_HEALTH_FAILED || h == pawlv1.Health_HEALTH_NOT_READY
	}
	switch now := m.course().GetStatus(); {
	case now.GetHealth() == pawlv1.Health_HEALTH_PROGRESSING && isBad(m.course().GetSettled()):
		return fmt.Sprintf("%s/%s has been failing in %s, and is not healthy again yet", m.GetNamespace(), m.GetName(), m.GetCluster())
	case !isBad(now.GetHealth()):
		return ""
	case m.seen.GetWatch() == pawlv1.Watch_WATCH_ALERTS && !isSameVersion(now.GetAttempted(), m.GetVersion()):
		return "" // no alert need come once git has left the bad version
	default:
		return fmt.Sprintf("%s/%s is failing in %s (%s)", m.GetNamespace(), m.GetName(), m.GetCluster(), now.GetReason())
	}
}

// isReported compares a version with one that a cluster has reported, which for a chart has no build metadata.
func (c *pinCase) isReported(version, reported *pawlv1.Pinned) bool {
	if c.isImage() {
		return c.markOf(version) == c.markOf(reported)
	}
	return isSameVersion(version.GetVersion(), reported.GetVersion())
}

// soakedIn returns when a member's cluster had, or will have had, a version for its wave's soak. Where that
// is observed, only the time for which it was healthy counts. It is zero for neither.
func (c *pinCase) soakedIn(m *member, version *pawlv1.Pinned) time.Time {
	if !m.isObserved() {
		if m.otherRevision() != "" {
			return time.Time{}
		}
		// Flux may never have applied what a suspended release has in git.
		if m.suspendedAt() != nil && c.markOf(m.pinned()) == c.markOf(version) {
			return time.Time{}
		}
		return c.recordOf(m.lineage).soaked(m.GetCluster(), c.markOf(version), m.wave.Soak)
	}
	for _, stint := range m.course().GetHealthyPeriods() {
		end := stint.GetStart().AsTime().Add(m.wave.Soak)
		if stint.GetField() == m.image.GetField() && c.isReported(version, stint.GetVersion()) && (stint.GetEnd() == nil || !stint.GetEnd().AsTime().Before(end)) {
			return end
		}
	}
	return time.Time{}
}

// running returns the version or tag that was last reported as deployed.
func (m *member) running() string {
	if m.image != nil {
		return m.course().GetGood()[m.image.GetField()].GetVersion()
	}
	return m.course().GetStatus().GetVersion()
}

func (m *member) addSighting(ref *pawlv1.ReleaseRef) {
	ref.Hub = m.GetHub()
	if m.seen == nil || !m.isRendered() {
		return
	}
	now := m.course().GetStatus()
	ref.Running = m.running()
	ref.Health = cmp.Or(now.GetHealth(), pawlv1.Health_HEALTH_MISSING)
	ref.HealthReason = now.GetReason()
	if m.doubt() != "" {
		ref.Health = pawlv1.Health_HEALTH_STALE
		ref.HealthReason = m.doubt()
	}
}

// describeSighting follows the name of its cluster.
func (m *member) describeSighting() string {
	switch now := m.course().GetStatus(); {
	case now == nil:
		return "has not reported this release, so it lacks it or its namespace is not watched"
	case now.GetHealth() == pawlv1.Health_HEALTH_MISSING:
		return "no longer has this release"
	case m.running() == "" && slices.Contains(now.GetUnapplied(), m.image.GetField()):
		return "has not run Helm since the ConfigMap changed"
	case now.GetHealth() == pawlv1.Health_HEALTH_HEALTHY:
		return "runs " + cmp.Or(m.running(), "another")
	default:
		return strings.TrimSuffix(fmt.Sprintf("is not ready yet (%s)", now.GetReason()), " ()")
	}
}

// unheard says which cluster has yet to supply values that git lacks, or returns "". Preflight would only guess at them.
func (c *pinCase) unheard() string {
	for _, m := range c.members {
		if m.seen != nil && m.seen.GetWatch() != pawlv1.Watch_WATCH_ALERTS && m.seen.GetContentsBlob() == "" && len(m.GetUnknown()) > 0 {
			return "the values that git does not hold, as " + cmp.Or(m.doubt(), "cluster "+m.seen.GetName()+" has only just reported")
		}
	}
	return ""
}

// clusterGrounds has all that the clusters have said of some lineages, and for those that are due what they hold too.
func clusterGrounds(lineages map[*lineage]bool, due map[*pinCase]bool) []*pawlv1.ClusterPreconditions {
	all := map[string]*pawlv1.ClusterPreconditions{}
	for l := range lineages {
		for _, m := range l.members {
			if m.seen == nil {
				continue
			}
			name := m.seen.GetName()
			all[name] = cmp.Or(all[name], &pawlv1.ClusterPreconditions{Cluster: name, Fresh: m.seen.doubt == "", ReleaseHealth: map[string]string{}})
			if m.isRendered() {
				all[name].ReleaseHealth[m.GetNamespace()+"/"+m.GetName()] = m.seen.hash
			}
			if due[m.of] {
				all[name].ContentsBlob = new(m.seen.GetContentsBlob())
			}
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(all)), func(name string) *pawlv1.ClusterPreconditions { return all[name] })
}
