package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// Observation is what the cluster that has a member's object reports of it. That cluster may be a hub.
type Observation struct {
	Cluster      string
	Watch        pawlv1.Watch
	ContentsBlob string
	// StaleReason completes "the cluster ...". It is "" if the cluster's reports can be relied on.
	StaleReason string
	// Health is nil for a workload, and for a release that has not been reported.
	Health *pawlv1.ReleaseHealth
	// Reported is the health as the cluster's history has it, under ReportedName, which is NAMESPACE/NAME. It differs
	// from Health only if IsByCommit is true, which means that the cluster reports commits in place of versions.
	Reported     *pawlv1.ReleaseHealth
	ReportedName string
	IsByCommit   bool
}

// observe gives a member its observation, unless no report about the member can be expected. reportedAs may be nil.
func (b *builder) observe(m *Member, reportedAs *pawlv1.ReportedAs) {
	cluster := b.clusters[cmp.Or(m.hub, m.Cluster)]
	if cluster.GetWatch() == pawlv1.Watch_WATCH_UNSPECIFIED {
		return
	}
	// An alert has only a HelmRelease's own name and chart version.
	if cluster.GetWatch() == pawlv1.Watch_WATCH_ALERTS && (!m.IsRendered || reportedAs != nil) {
		return
	}
	report, hasReported := b.inputs.Clusters[cluster.GetName()]
	m.Observation = &Observation{
		Cluster:      cluster.GetName(),
		Watch:        cluster.GetWatch(),
		ContentsBlob: cluster.GetContentsBlob(),
		StaleReason:  report.StaleReason,
	}
	if !hasReported {
		m.Observation.StaleReason = observation.StaleReason(nil, b.inputs.Now)
	}
	if !m.IsRendered {
		return
	}
	if reportedAs == nil {
		reportedAs = &pawlv1.ReportedAs{Namespace: m.Namespace, Name: m.Name}
	}
	m.Observation.ReportedName = reportedAs.GetNamespace() + "/" + reportedAs.GetName()
	m.Observation.Reported = observation.Find(report.Health, reportedAs.GetNamespace(), reportedAs.GetName())
	m.Observation.IsByCommit = reportedAs.GetByCommit()
	if m.Image != nil {
		m.Observation.IsByCommit = m.Image.GetIsReportedByCommit()
	}
	if !m.Observation.IsByCommit {
		m.Observation.Health = m.Observation.Reported
	}
}

// IsObservedByCommit reports whether git's history is needed to tell which version the member's cluster runs.
func (m *Member) IsObservedByCommit() bool { return m.Observation != nil && m.Observation.IsByCommit }

// DescribeUnknownHealth says why the member's cluster cannot tell how the release is, or returns "".
func (m *Member) DescribeUnknownHealth() string {
	status := m.Health().GetStatus()
	if status.GetHealth() != pawlv1.Health_HEALTH_UNKNOWN {
		return ""
	}
	return fmt.Sprintf("the health of %s in %s is unknown (%s)", m.QualifiedName(), m.Cluster, status.GetReason())
}

// Health returns what the cluster has reported of the member's release, or nil.
func (m *Member) Health() *pawlv1.ReleaseHealth {
	if m.Observation == nil {
		return nil
	}
	return m.Observation.Health
}

// StaleReason says why the reports of the member's cluster cannot be relied on. It returns "" if they can, or if the
// cluster is not observed.
func (m *Member) StaleReason() string {
	if m.Observation == nil || m.Observation.StaleReason == "" {
		return ""
	}
	return "cluster " + m.Observation.Cluster + " " + m.Observation.StaleReason
}

// IsObserved reports whether the member's cluster can tell which version the member runs. No cluster reports the
// images of workloads, and alerts do not name tags.
func (m *Member) IsObserved() bool {
	switch {
	case m.Observation == nil:
		return false
	case m.Image == nil:
		return true
	case !m.IsRendered, m.Observation.Watch == pawlv1.Watch_WATCH_ALERTS:
		return false
	}
	status := m.Health().GetStatus()
	isUnreported := status == nil || status.GetHealth() == pawlv1.Health_HEALTH_MISSING
	return isUnreported || status.GetTags()[m.Field()] != nil
}

func isUnhealthy(health pawlv1.Health) bool {
	return health == pawlv1.Health_HEALTH_FAILED || health == pawlv1.Health_HEALTH_NOT_READY
}

// DescribeFailing says how the member's release is failing, or returns "".
func (m *Member) DescribeFailing() string {
	status := m.Health().GetStatus()
	if status.GetHealth() == pawlv1.Health_HEALTH_PROGRESSING && isUnhealthy(m.Health().GetSettled()) {
		return fmt.Sprintf("%s has been failing in %s, and is not healthy again yet", m.QualifiedName(), m.Cluster)
	}
	if !isUnhealthy(status.GetHealth()) {
		return ""
	}
	// No further alert need come once git has left the bad version.
	hasLeftVersion := !candidate.IsSameVersion(status.GetAttempted(), m.ChartVersion)
	if m.Observation.Watch == pawlv1.Watch_WATCH_ALERTS && hasLeftVersion {
		return ""
	}
	return fmt.Sprintf("%s is failing in %s (%s)", m.QualifiedName(), m.Cluster, status.GetReason())
}

// Running returns the version or tag that was last reported as deployed.
func (m *Member) Running() string {
	if m.Image != nil {
		return m.Health().GetGood()[m.Field()].GetVersion()
	}
	return m.Health().GetStatus().GetVersion()
}

// Attempted returns the version or tag that the cluster last tried to deploy.
func (m *Member) Attempted() *pawlv1.Pinned {
	status := m.Health().GetStatus()
	if m.Image != nil {
		return status.GetTags()[m.Field()]
	}
	return &pawlv1.Pinned{Version: status.GetAttempted()}
}

func (m *Member) reportedHealth() (health pawlv1.Health, reason string) {
	// Flux sends an alert only when something happens, so the lack of one says nothing about a release.
	if m.Observation.Watch == pawlv1.Watch_WATCH_ALERTS && m.Health().GetStatus() == nil {
		return pawlv1.Health_HEALTH_UNREPORTED, ""
	}
	if stale := m.StaleReason(); stale != "" {
		return pawlv1.Health_HEALTH_STALE, stale
	}
	status := m.Health().GetStatus()
	return cmp.Or(status.GetHealth(), pawlv1.Health_HEALTH_MISSING), status.GetReason()
}

// IsMissing reports whether the member's cluster is watched, and does not have the member's release.
func (m *Member) IsMissing() bool {
	if !m.IsObserved() {
		return false
	}
	health, _ := m.reportedHealth()
	return health == pawlv1.Health_HEALTH_MISSING
}

// DescribeStatus completes a sentence that starts with the name of the member's cluster.
func (m *Member) DescribeStatus() string {
	switch status := m.Health().GetStatus(); {
	case status == nil && m.Observation != nil && m.Observation.Watch == pawlv1.Watch_WATCH_ALERTS:
		return "has not reported this release yet"
	case status == nil && m.Observation != nil && m.Observation.Cluster != m.Cluster:
		return "is observed through " + m.Observation.Cluster + ", which has not reported this release, " +
			"so either the release is not there or Pawl does not watch it"
	case status == nil:
		return "has not reported this release, so either the release is not there or its namespace is not watched"
	case status.GetHealth() == pawlv1.Health_HEALTH_MISSING:
		return "no longer has this release"
	case status.GetHealth() == pawlv1.Health_HEALTH_UNKNOWN:
		return fmt.Sprintf("cannot tell how this release is (%s)", status.GetReason())
	case m.Running() == "" && slices.Contains(status.GetUnapplied(), m.Field()):
		return "has not run Helm since the ConfigMap changed"
	case status.GetHealth() == pawlv1.Health_HEALTH_HEALTHY:
		return "runs " + cmp.Or(m.Running(), "another")
	default:
		return strings.TrimSuffix(fmt.Sprintf("is not ready yet (%s)", status.GetReason()), " ()")
	}
}

// AwaitedValues says which cluster has yet to supply values that git lacks, or returns "". Preflight could only guess
// at those values.
func (m *Member) AwaitedValues() string {
	observed := m.Observation
	if observed == nil || observed.Watch == pawlv1.Watch_WATCH_ALERTS {
		return ""
	}
	if observed.ContentsBlob != "" || !m.HasUnknownValues {
		return ""
	}
	why := cmp.Or(m.StaleReason(), "cluster "+observed.Cluster+" has only just reported")
	return "the values that git does not hold, as " + why
}
