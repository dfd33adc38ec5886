// Package health keeps how each of a cluster's releases has fared: since when a version has
// been healthy, and which version broke what had worked.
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

// forgetAfter is how long the course of a release that is gone is kept.
const forgetAfter = 30 * 24 * time.Hour

// Visit is when an observation came.
type Visit struct {
	Now time.Time
	// LastHeard is zero for the first.
	LastHeard time.Time
	// IsContinuous is true if nothing since then can have been missed.
	IsContinuous bool
}

// Observe returns the ledger that follows from all of a cluster's releases. It leaves before as it was.
func Observe(before *pawlv1.HealthHistory, releases []*pawlv1.ReleaseStatus, visit Visit) *pawlv1.HealthHistory {
	after := &pawlv1.HealthHistory{Releases: slices.Clone(before.GetReleases())}
	present := map[*pawlv1.ReleaseHealth]bool{}
	for _, release := range releases {
		present[record(after, release, visit)] = true
	}
	for _, c := range slices.Clone(after.GetReleases()) {
		if was := c.GetStatus(); !present[c] && was.GetHealth() != pawlv1.Health_HEALTH_MISSING {
			record(after, &pawlv1.ReleaseStatus{Namespace: was.GetNamespace(), Name: was.GetName(), Health: pawlv1.Health_HEALTH_MISSING, Since: timestamppb.New(visit.Now)}, visit)
		}
	}
	after.Releases = slices.DeleteFunc(after.Releases, func(c *pawlv1.ReleaseHealth) bool {
		return c.GetStatus().GetHealth() == pawlv1.Health_HEALTH_MISSING && visit.Now.Sub(c.GetStatus().GetSince().AsTime()) > forgetAfter
	})
	return after
}

// Alert returns the ledger that follows from one event. One that has been overtaken changes nothing.
func Alert(before *pawlv1.HealthHistory, event *pawlv1.ReleaseStatus, now time.Time) *pawlv1.HealthHistory {
	var was *pawlv1.ReleaseStatus
	if i, found := observation.Index(before, event); found {
		was = before.GetReleases()[i].GetStatus()
	}
	event = proto.CloneOf(event)
	// A rollback names the version that it went back to. The bad one is in the event before, which may be delivered after.
	isRollback := event.GetReason() == fluxstatus.RollbackSucceeded
	isItsCause := was.GetReason() == fluxstatus.RollbackSucceeded && event.GetHealth() == pawlv1.Health_HEALTH_FAILED && !isRollback
	switch {
	case isItsCause:
		event.Version, event.Previous, event.Since = was.GetVersion(), was.GetVersion(), timestamppb.New(schedule.Later(event.GetSince().AsTime(), was.GetSince().AsTime()))
	case isOvertaken(event, was):
		return before
	case isRollback && was.GetHealth() == pawlv1.Health_HEALTH_FAILED:
		event.Attempted = was.GetAttempted()
		event.Reason = was.GetReason()
	case event.GetVersion() == "":
		event.Version = was.GetVersion()
	}
	after := &pawlv1.HealthHistory{Releases: slices.Clone(before.GetReleases())}
	c := proto.CloneOf(record(after, event, Visit{Now: now, IsContinuous: true}))
	// No event says that the old version is ready again, so it is left open whether the next one finds it failing.
	if i, _ := observation.Index(after, event); (isRollback || isItsCause) && event.GetAttempted() != event.GetVersion() {
		c.Settled, after.Releases[i] = pawlv1.Health_HEALTH_UNSPECIFIED, c
	}
	return after
}

// isOvertaken goes by times that are in whole seconds. Within one, a failure outranks a success, whichever is delivered last.
func isOvertaken(event, was *pawlv1.ReleaseStatus) bool {
	order := event.GetSince().AsTime().Compare(was.GetSince().AsTime())
	return order < 0 || order == 0 && was.GetHealth() == pawlv1.Health_HEALTH_FAILED && event.GetHealth() == pawlv1.Health_HEALTH_HEALTHY && event.GetVersion() == was.GetAttempted()
}

// record replaces a release's course with its next, which it returns.
func record(ledger *pawlv1.HealthHistory, release *pawlv1.ReleaseStatus, visit Visit) *pawlv1.ReleaseHealth {
	i, found := observation.Index(ledger, release)
	if !found {
		ledger.Releases = slices.Insert(ledger.Releases, i, &pawlv1.ReleaseHealth{})
	}
	if !proto.Equal(ledger.GetReleases()[i].GetStatus(), release) {
		next := course{proto.CloneOf(ledger.GetReleases()[i]), visit}
		next.advance(release)
		ledger.Releases[i] = next.ReleaseHealth
	}
	return ledger.GetReleases()[i]
}
