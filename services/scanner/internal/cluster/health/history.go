// Package health maintains a cluster's health history. For each release, the history says since when each version has
// been healthy, and which version broke a release that had worked.
package health

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/fluxstatus"
)

// missingLifetime is how long the history keeps a release that the cluster no longer has.
const missingLifetime = 30 * 24 * time.Hour

// Timing says when an observation arrived, and how it relates to the previous observation.
type Timing struct {
	Now time.Time
	// LastHeard is when the cluster was last heard from. It is zero for the first observation.
	LastHeard time.Time
	// IsContinuous is true if no change since LastHeard can have been missed.
	IsContinuous bool
}

// AfterObservation returns the history that follows from the statuses of all of a cluster's releases. It does not
// change before.
func AfterObservation(
	before *pawlv1.HealthHistory, releases []*pawlv1.ReleaseStatus, timing Timing,
) *pawlv1.HealthHistory {
	after := &pawlv1.HealthHistory{Releases: slices.Clone(before.GetReleases())}
	isPresent := map[*pawlv1.ReleaseHealth]bool{}
	for _, release := range releases {
		entry := record(after, release, timing)
		isPresent[entry] = true
	}
	for _, entry := range slices.Clone(after.GetReleases()) {
		if isPresent[entry] || isMissing(entry) {
			continue
		}
		missing := &pawlv1.ReleaseStatus{
			Namespace: entry.GetStatus().GetNamespace(),
			Name:      entry.GetStatus().GetName(),
			Health:    pawlv1.Health_HEALTH_MISSING,
			Since:     timestamppb.New(timing.Now),
		}
		record(after, missing, timing)
	}
	after.Releases = slices.DeleteFunc(after.Releases, func(entry *pawlv1.ReleaseHealth) bool {
		return isMissing(entry) && timing.Now.Sub(entry.GetStatus().GetSince().AsTime()) > missingLifetime
	})
	return after
}

func isMissing(entry *pawlv1.ReleaseHealth) bool {
	return entry.GetStatus().GetHealth() == pawlv1.Health_HEALTH_MISSING
}

// AfterAlert returns the history that follows from one of Flux's events. It does not change before. Events may arrive
// in any order, and an event that a recorded event supersedes changes nothing.
func AfterAlert(before *pawlv1.HealthHistory, event *pawlv1.ReleaseStatus, now time.Time) *pawlv1.HealthHistory {
	var previous *pawlv1.ReleaseStatus
	if i, found := observation.Index(before, event); found {
		previous = before.GetReleases()[i].GetStatus()
	}
	event = proto.CloneOf(event)
	// A rollback's event names only the version that it went back to. The bad version is in the failure's event, which
	// is sent first but may be delivered second. The two events are combined in either order.
	isRollback := event.GetReason() == fluxstatus.RollbackSucceeded
	isFailure := event.GetHealth() == pawlv1.Health_HEALTH_FAILED && !isRollback
	isCauseOfRollback := isFailure && previous.GetReason() == fluxstatus.RollbackSucceeded
	switch {
	case isCauseOfRollback:
		event.Version = previous.GetVersion()
		event.Previous = previous.GetVersion()
		event.Since = timestamppb.New(schedule.Later(event.GetSince().AsTime(), previous.GetSince().AsTime()))
	case isSuperseded(event, previous):
		return before
	case isRollback && previous.GetHealth() == pawlv1.Health_HEALTH_FAILED:
		event.Attempted = previous.GetAttempted()
		event.Reason = previous.GetReason()
	case event.GetVersion() == "":
		event.Version = previous.GetVersion()
	}
	after := &pawlv1.HealthHistory{Releases: slices.Clone(before.GetReleases())}
	entry := record(after, event, Timing{Now: now, IsContinuous: true})

	// No event says that the old version is ready again after a rollback. So the settled health becomes unknown, and
	// the next upgrade does not count as an upgrade of a failing release.
	isRolledBack := isRollback || isCauseOfRollback
	if isRolledBack && event.GetAttempted() != event.GetVersion() {
		entry = proto.CloneOf(entry)
		entry.Settled = pawlv1.Health_HEALTH_UNSPECIFIED
		i, _ := observation.Index(after, event)
		after.Releases[i] = entry
	}
	return after
}

// isSuperseded reports whether an event happened before the recorded status. Events have times in whole seconds. Within
// one second, a version's failure supersedes its success, whichever is delivered last.
func isSuperseded(event, recorded *pawlv1.ReleaseStatus) bool {
	if order := event.GetSince().AsTime().Compare(recorded.GetSince().AsTime()); order != 0 {
		return order < 0
	}
	return recorded.GetHealth() == pawlv1.Health_HEALTH_FAILED &&
		event.GetHealth() == pawlv1.Health_HEALTH_HEALTHY &&
		event.GetVersion() == recorded.GetAttempted()
}

// record applies a status to its release's entry in a history, and returns the entry. An entry that changes is replaced
// by a copy, because earlier histories share it.
func record(history *pawlv1.HealthHistory, release *pawlv1.ReleaseStatus, timing Timing) *pawlv1.ReleaseHealth {
	i, found := observation.Index(history, release)
	if !found {
		history.Releases = slices.Insert(history.Releases, i, &pawlv1.ReleaseHealth{})
	}
	entry := history.GetReleases()[i]
	if proto.Equal(entry.GetStatus(), release) {
		return entry
	}
	entry = proto.CloneOf(entry)
	applyStatus(entry, release, timing)
	history.Releases[i] = entry
	return entry
}
