// Package history interprets the past of a release: which versions each cluster has had and for how long, and which
// versions a rollback or a failed upgrade has quarantined.
//
// Git's history is read on demand. QueriesFor returns the queries that a decision depends on, and says which of them
// have no answer yet. A caller that reads a timeline must query the versions that it is interested in.
package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// Reader answers questions about release histories at one moment. It builds each timeline only once, and its answers
// depend on nothing but their arguments and that moment.
type Reader struct {
	now       time.Time
	timelines map[timelineKey]*timeline
}

type timelineKey struct {
	history *fleet.ReleaseHistory
	order   candidate.OrderKey
}

// NewReader returns a Reader for one round.
func NewReader(now time.Time) *Reader {
	return &Reader{now: now, timelines: map[timelineKey]*timeline{}}
}

// timeline is a release's past, with its versions identified and ranked by one order.
type timeline struct {
	order candidate.Order
	// periods has the times for which a cluster has had a version. The last period has no end while it lasts.
	periods map[clusterVersion][]schedule.Span
	// steps and quarantines are oldest first.
	steps       []step
	quarantines []*Quarantine
	// covering remembers which quarantines cover a version.
	covering map[candidate.ID][]*Quarantine
}

type step struct {
	*pawlv1.Move
	isLowering bool
}

type clusterVersion struct {
	cluster string
	version candidate.ID
}

func (r *Reader) timeline(order candidate.Order, history *fleet.ReleaseHistory) *timeline {
	key := timelineKey{history: history, order: order.Key()}
	if r.timelines[key] == nil {
		r.timelines[key] = newTimeline(order, history, r.now)
	}
	return r.timelines[key]
}

func newTimeline(order candidate.Order, history *fleet.ReleaseHistory, now time.Time) *timeline {
	t := &timeline{
		order:    order,
		periods:  map[clusterVersion][]schedule.Span{},
		covering: map[candidate.ID][]*Quarantine{},
	}
	// last is by cluster. It outlives a release's absence, which may be only a commit that did not build.
	last := map[string]*pawlv1.Pinned{}
	finder := newLoweringFinder(order)
	for _, move := range movesOf(history) {
		cluster := move.GetCluster()
		quarantine := finder.follow(move)
		t.addQuarantine(quarantine)
		t.steps = append(t.steps, step{Move: move, isLowering: quarantine != nil})
		t.addPeriod(cluster, order.ID(last[cluster]), order.ID(move.GetTo()), landedAt(history, move, now))
		last[cluster] = cmp.Or(move.GetTo(), move.GetFrom())
	}
	for _, deployment := range history.Deployments {
		cluster := deployment.Cluster
		current := &pawlv1.Pinned{Version: deployment.Version, Digest: deployment.Digest}
		// For a direct pin, the inventory may be a moment behind what the cluster has reported.
		if deployment.HasVersion && !deployment.IsDirect && order.ID(current) != order.ID(last[cluster]) {
			t.addQuarantine(finder.follow(&pawlv1.Move{Cluster: cluster, To: current}))
			t.dropOpenPeriod(clusterVersion{cluster: cluster, version: order.ID(last[cluster])})
		}
		for _, rollback := range deployment.Rollbacks {
			t.addQuarantine(pendingQuarantine(order, cluster, rollback))
		}
	}
	t.addFailures(history)
	return t
}

// movesOf returns the moves in git, and then the moves that were made in clusters.
func movesOf(history *fleet.ReleaseHistory) []*pawlv1.Move {
	moves := slices.Clip(history.Past.GetMoves())
	for _, deployment := range history.Deployments {
		for _, change := range deployment.Health.GetVersionChanges() {
			if deployment.IsDirect && change.GetField() == deployment.Field {
				moves = append(moves, &pawlv1.Move{
					Cluster: deployment.Cluster,
					From:    change.GetFrom(),
					To:      change.GetTo(),
					Time:    change.GetTime(),
					Direct:  true,
				})
			}
		}
	}
	return moves
}

// landedAt returns when a move reached the branch. That can be later than the commit's date, because a fast-forward
// merge keeps the date on which the pull request's commit was made.
func landedAt(history *fleet.ReleaseHistory, move *pawlv1.Move, now time.Time) time.Time {
	at := cmp.Or(move.GetLanded(), move.GetTime()).AsTime()
	deployment := deploymentIn(history, move.GetCluster())
	if deployment == nil {
		return at
	}
	for _, proposed := range deployment.Proposed {
		clusters := proposed.Version.GetClusters()
		isForCluster := len(clusters) == 0 || slices.Contains(clusters, move.GetCluster())
		if !isForCluster || !proposed.Gives(deployment.Format, move.GetTo()) {
			continue
		}
		pullRequest := proposed.PullRequest
		if pullRequest.GetMergedAt() != nil {
			at = schedule.Later(at, pullRequest.GetMergedAt().AsTime())
		} else if fleet.IsOpen(pullRequest) && pullRequest.GetCommit() == move.GetCommit() {
			at = now // it was merged after the forge was last read
		}
	}
	return at
}

func deploymentIn(history *fleet.ReleaseHistory, cluster string) *fleet.Deployment {
	for i := range history.Deployments {
		if history.Deployments[i].Cluster == cluster {
			return &history.Deployments[i]
		}
	}
	return nil
}

func (t *timeline) addPeriod(cluster string, from, to candidate.ID, at time.Time) {
	periods := t.periods[clusterVersion{cluster: cluster, version: from}]
	if n := len(periods); n > 0 && periods[n-1].End.IsZero() {
		if from == to {
			return
		}
		periods[n-1].End = at
	}
	if to != "" {
		key := clusterVersion{cluster: cluster, version: to}
		t.periods[key] = append(t.periods[key], schedule.Span{Start: at})
	}
}

// dropOpenPeriod forgets a period that has ended at a time that git's history does not have.
func (t *timeline) dropOpenPeriod(key clusterVersion) {
	t.periods[key] = slices.DeleteFunc(t.periods[key], func(period schedule.Span) bool { return period.End.IsZero() })
}

// HadFor returns when a member's cluster had, or will have had, a version in git for some time without a break.
// It returns the zero time if the cluster neither had the version for that long nor has it now.
func (r *Reader) HadFor(order candidate.Order, m *fleet.Member, version candidate.ID, soak time.Duration) time.Time {
	key := clusterVersion{cluster: m.Cluster, version: version}
	for _, period := range r.timeline(order, m.History).periods[key] {
		if end := period.Start.Add(soak); period.End.IsZero() || !period.End.Before(end) {
			return end
		}
	}
	return time.Time{}
}

// Arrival is how a member's cluster got the version that it has now.
type Arrival struct {
	// Time is when the version last reached the branch. It is zero if the history does not have the version.
	Time time.Time
	// IsChange is false if the cluster has had no other version.
	IsChange bool
}

// ArrivalOfCurrent returns how a member's cluster got its current version.
func (r *Reader) ArrivalOfCurrent(m *fleet.Member) Arrival {
	order := m.Pin.Kind
	current := order.ID(m.Pinned())
	t := r.timeline(order, m.History)
	periods := t.periods[clusterVersion{cluster: m.Cluster, version: current}]
	if len(periods) == 0 || !periods[len(periods)-1].End.IsZero() {
		return Arrival{}
	}
	leavesAnother := func(s step) bool {
		return s.GetCluster() == m.Cluster && s.GetFrom() != nil && order.ID(s.GetFrom()) != current
	}
	return Arrival{Time: periods[len(periods)-1].Start, IsChange: slices.ContainsFunc(t.steps, leavesAnother)}
}

// Raise is how a member came to its current version.
type Raise struct {
	// Move is the latest move up to that version, or nil.
	Move *pawlv1.Move
	// CameDown is true if the member has come down to that version since.
	CameDown bool
}

// LastRaise returns how a member came to its current version.
func (r *Reader) LastRaise(m *fleet.Member) (Raise, Queries) {
	order := m.Pin.Kind
	current := order.ID(m.Pinned())
	var raise Raise
	for _, s := range slices.Backward(r.timeline(order, m.History).steps) {
		if s.GetCluster() != m.Cluster || order.ID(s.GetTo()) != current {
			continue
		}
		if s.isLowering {
			raise.CameDown = true
		} else if before := order.ID(s.GetFrom()); before != current && before != "" {
			raise.Move = s.Move
			break
		}
	}
	return raise, QueriesFor(m, m.Pinned())
}

// FindEarlier returns a version that the member's cluster once moved away from, as git spelled it, or nil.
func (r *Reader) FindEarlier(m *fleet.Member, version *pawlv1.Pinned) *pawlv1.Pinned {
	order := m.Pin.Kind
	wanted := order.ID(version)
	for _, s := range r.timeline(order, m.History).steps {
		if wanted != "" && s.GetCluster() == m.Cluster && order.ID(s.GetFrom()) == wanted {
			return s.GetFrom()
		}
	}
	return nil
}

// HasLeftCurrent reports whether a member's cluster has ever moved from its current version to another version.
func HasLeftCurrent(m *fleet.Member) bool {
	order := m.Pin.Kind
	current := order.ID(m.Pinned())
	return slices.ContainsFunc(movesOf(m.History), func(move *pawlv1.Move) bool {
		if move.GetCluster() != m.Cluster || move.GetTo() == nil {
			return false
		}
		return order.ID(move.GetFrom()) == current && order.ID(move.GetTo()) != current
	})
}
