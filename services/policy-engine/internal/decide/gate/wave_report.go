package gate

import (
	"cmp"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// WaveReport is a report about one cluster, with the rank of the cluster's wave.
type WaveReport struct {
	*pawlv1.WaveReport
	Rank int
}

// EarlierWaves reports how a member's candidate has fared in each cluster of the earlier waves. It does so even if the
// member need not wait for those waves.
func (e *Evaluator) EarlierWaves(m *fleet.Member, version *candidate.Version) []WaveReport {
	if m.Wave == nil || m.Wave.Rank == 0 {
		return nil
	}
	var reports []WaveReport
	for _, other := range counterparts(m, earlierWaves) {
		report := e.reportOn(m.Pin.Kind, other, m.PinnedFor(version))
		report.Wave = other.Wave.Name
		report.Release = other.QualifiedName()
		report.Clusters = []string{other.Cluster}
		if other.Wave.Soak > 0 {
			report.Soak = schedule.FormatDuration(other.Wave.Soak)
		}
		reports = append(reports, WaveReport{WaveReport: report, Rank: other.Wave.Rank})
	}
	if unknown := whyEarlierUnknown(m); unknown != "" || reports == nil {
		report := &pawlv1.WaveReport{Release: m.QualifiedName(), Outcome: pawlv1.WaveOutcome_WAVE_OUTCOME_ABSENT}
		if unknown != "" {
			report.Outcome = pawlv1.WaveOutcome_WAVE_OUTCOME_UNKNOWN
			report.Reason = unknown
		}
		reports = append(reports, WaveReport{WaveReport: report, Rank: m.Wave.Rank})
	}
	for _, report := range reports {
		report.Version = m.Pin.Kind.Label(version)
	}
	return reports
}

// reportOn returns the outcome of a version in a member's cluster, with its times or its reason.
func (e *Evaluator) reportOn(order candidate.Order, m *fleet.Member, version *pawlv1.Pinned) *pawlv1.WaveReport {
	if why := cmp.Or(m.StaleReason(), whyUntraceable(m), whyUnsynced(m)); why != "" {
		return &pawlv1.WaveReport{Outcome: pawlv1.WaveOutcome_WAVE_OUTCOME_UNKNOWN, Reason: why}
	}
	if why := m.DescribeFailing(); why != "" {
		return &pawlv1.WaveReport{Outcome: pawlv1.WaveOutcome_WAVE_OUTCOME_FAILING, Reason: why}
	}
	if m.IsObserved() {
		return reportHealth(order, m, version)
	}
	isInGit := order.ID(m.Pinned()) == order.ID(version)
	if isInGit && m.SuspendedAt != nil {
		why := m.SuspendingSetting() + " is set, so the cluster may not have applied it"
		return &pawlv1.WaveReport{Outcome: pawlv1.WaveOutcome_WAVE_OUTCOME_UNKNOWN, Reason: why}
	}
	report := &pawlv1.WaveReport{Outcome: pawlv1.WaveOutcome_WAVE_OUTCOME_UNOBSERVED}
	switch period := e.history.LastPeriod(order, m, version); {
	case !period.Start.IsZero():
		report.Since = timestamppb.New(period.Start)
		if !period.End.IsZero() {
			report.Until = timestamppb.New(period.End)
		}
	case !isInGit:
		report.Outcome = pawlv1.WaveOutcome_WAVE_OUTCOME_NOT_RUN
	}
	return report
}

// reportHealth reports the latest period for which an observed member was healthy at a version.
func reportHealth(order candidate.Order, m *fleet.Member, version *pawlv1.Pinned) *pawlv1.WaveReport {
	report := &pawlv1.WaveReport{Outcome: pawlv1.WaveOutcome_WAVE_OUTCOME_NOT_RUN}
	for _, period := range m.Health().GetHealthyPeriods() {
		if period.GetField() != m.Field() || !order.MatchesReport(version, period.GetVersion()) {
			continue
		}
		report.Interrupted = report.GetSince() != nil
		report.Outcome = pawlv1.WaveOutcome_WAVE_OUTCOME_HEALTHY
		report.Since = period.GetStart()
		report.Until = period.GetEnd()
		// A period pauses whenever Flux reconciles the release, which must not edit the pull request.
		if period.GetPaused() && order.ID(m.Pinned()) == order.ID(version) {
			report.Until = nil
		}
	}
	return report
}
