package history

import (
	"fmt"
	"slices"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// recentRaise is how soon after its commit a version must fail in order to be blamed, if nothing is known of the
// release's health before the failure.
const recentRaise = 24 * time.Hour

// upgradedFrom returns the version before the upgrade that failed in a cluster. It returns nil if what failed was not
// an upgrade, because a rollback that fails must not bar the good version too.
func upgradedFrom(
	order candidate.Order, history *fleet.ReleaseHistory, cluster string, failure *pawlv1.UpgradeFailure,
) *pawlv1.Pinned {
	failed := failure.GetVersion()
	if good := failure.GetGood(); good != nil {
		if order.Outranks(good, failed) || order.MatchesReport(good, failed) {
			return nil
		}
		return good
	}
	for _, move := range movesOf(history) {
		isRecent := failure.GetTime().AsTime().Sub(move.GetTime().AsTime()).Abs() < recentRaise
		isOfVersion := move.GetCluster() == cluster && order.MatchesReport(move.GetTo(), failed)
		if isRecent && isOfVersion && order.Outranks(move.GetTo(), move.GetFrom()) {
			return move.GetFrom()
		}
	}
	return nil
}

// addFailures bars each version that has broken the release in any cluster. It also bars the versions that the
// upgrade skipped, because any of them may have brought the defect.
func (t *timeline) addFailures(history *fleet.ReleaseHistory) {
	for _, deployment := range history.Deployments {
		for _, failure := range deployment.Health.GetFailures() {
			if failure.GetField() != deployment.Field {
				continue
			}
			if good := upgradedFrom(t.order, history, deployment.Cluster, failure); good != nil {
				t.addFailure(deployment.Cluster, failure, good)
			}
		}
	}
}

func (t *timeline) addFailure(cluster string, failure *pawlv1.UpgradeFailure, good *pawlv1.Pinned) {
	for _, q := range slices.Backward(t.quarantines) {
		if q.Lowered.GetCluster() == cluster && t.order.MatchesReport(q.Bad(), failure.GetVersion()) {
			q.Lowered.Failure = failure.GetReason()
			return
		}
	}
	failed := &pawlv1.Move{
		Cluster: cluster,
		From:    failure.GetVersion(),
		Time:    failure.GetTime(),
		Failure: failure.GetReason(),
	}
	q := NewQuarantine(t.order, failed, good)
	q.since = failure.GetTime().AsTime()
	t.addQuarantine(q)
}

// failuresOfCurrent returns the reported failures of the version that a member has in git.
func failuresOfCurrent(m *fleet.Member) []*pawlv1.UpgradeFailure {
	var found []*pawlv1.UpgradeFailure
	for _, failure := range m.Health().GetFailures() {
		if failure.GetField() == m.Field() && m.Pin.Kind.MatchesReport(m.Pinned(), failure.GetVersion()) {
			found = append(found, failure)
		}
	}
	return found
}

// FailedUpgrade is a member that the upgrade to its current version has broken.
type FailedUpgrade struct {
	Member  *fleet.Member
	Failure *pawlv1.UpgradeFailure
}

// FindFailedUpgrade returns the first failed upgrade among a managed pin's members, or nil.
func FindFailedUpgrade(pin *fleet.Pin) (*FailedUpgrade, Queries) {
	if !pin.IsManaged {
		return nil, nil
	}
	var queries Queries
	for _, m := range pin.Members {
		if m.IsObservedByCommit() {
			queries = append(queries, QueriesFor(m, m.Pinned())...)
		}
	}
	for _, m := range pin.Members {
		for _, failure := range failuresOfCurrent(m) {
			queries = append(queries, QueriesFor(m, m.Pinned())...)
			if upgradedFrom(pin.Kind, m.History, m.Cluster, failure) != nil {
				return &FailedUpgrade{Member: m, Failure: failure}, queries
			}
		}
	}
	return nil, queries
}

// LastGood returns the version that ran well before a member's current version failed, as git spelled it.
// It returns nil if that version is not known.
func LastGood(m *fleet.Member) (*pawlv1.Pinned, Queries) {
	var queries Queries
	for _, failure := range failuresOfCurrent(m) {
		good := failure.GetGood()
		if good == nil {
			continue
		}
		queries = append(queries, QueriesFor(m, good)...)
		for _, move := range slices.Backward(movesOf(m.History)) {
			if move.GetCluster() == m.Cluster && m.Pin.Kind.MatchesReport(move.GetFrom(), good) {
				return move.GetFrom(), queries
			}
		}
	}
	return nil, queries
}

// AwaitedRecovery says that a member has yet to finish going back from a failed version, or returns "". If the member
// moved on before that, the next version would find the release failing already, and could not be blamed.
func AwaitedRecovery(m *fleet.Member) string {
	health := m.Health()
	if health.GetSettled() != pawlv1.Health_HEALTH_FAILED {
		return ""
	}
	order := m.Pin.Kind
	current := m.Pinned()
	if health.GetStatus().GetHealth() == pawlv1.Health_HEALTH_FAILED && order.MatchesReport(current, m.Attempted()) {
		return ""
	}
	for _, failure := range health.GetFailures() {
		isGoingBack := order.MatchesReport(current, failure.GetGood()) || order.Outranks(failure.GetVersion(), current)
		if failure.GetField() == m.Field() && isGoingBack {
			return fmt.Sprintf("%s to be healthy again at %s", m, order.Format(current))
		}
	}
	return ""
}
