package health

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/fluxstatus"
)

// kept bounds each of a course's lists, for each field.
const kept = 50

type course struct {
	*pawlv1.ReleaseHealth
	visit Visit
}

type versions = map[string]*pawlv1.Pinned

func (c course) advance(now *pawlv1.ReleaseStatus) {
	was := c.Status
	c.Status = now
	c.noteShifts(was)
	switch now.GetHealth() {
	case pawlv1.Health_HEALTH_PROGRESSING:
		c.endStints(func(*pawlv1.HealthyPeriod) bool { return true }, true)
		return
	case pawlv1.Health_HEALTH_HEALTHY:
		c.heal()
	case pawlv1.Health_HEALTH_FAILED:
		c.blame(was)
		fallthrough
	default:
		c.endStints(func(*pawlv1.HealthyPeriod) bool { return true }, false)
	}
	if now.GetHealth() != pawlv1.Health_HEALTH_NOT_READY {
		c.NotReadyGeneration = 0
	} else if c.Settled == pawlv1.Health_HEALTH_HEALTHY {
		c.NotReadyGeneration = now.GetGeneration()
	}
	c.Settled = now.GetHealth()
}

func withChart(tags versions, chart *pawlv1.Pinned) versions {
	all := versions{}
	maps.Copy(all, tags)
	if chart.GetVersion() != "" {
		all[observation.ChartField] = chart
	}
	return all
}

// began returns when the present state did. The cluster's own word counts only for a time that nobody watched.
func (c course) began() time.Time {
	if c.visit.IsContinuous || c.Status.GetSince() == nil {
		return c.visit.Now
	}
	return schedule.Earlier(c.visit.Now, schedule.Later(c.visit.LastHeard, c.Status.GetSince().AsTime()))
}

// endStints ends them when they were last known to be healthy.
func (c course) endStints(ends func(*pawlv1.HealthyPeriod) bool, isPause bool) {
	end := c.visit.LastHeard
	if c.visit.IsContinuous {
		end = c.visit.Now
	}
	for _, stint := range c.HealthyPeriods {
		if !ends(stint) {
			continue
		}
		if stint.GetEnd() == nil {
			stint.End = timestamppb.New(end)
			stint.Paused = true
		}
		stint.Paused = stint.GetPaused() && isPause
	}
}

// deployed leaves out a ConfigMap's new tag until Helm has run again.
func (c course) deployed() versions {
	chart := &pawlv1.Pinned{Version: c.Status.GetVersion()}
	if c.Status.GetRevision() != 0 && c.Status.GetRevision() == c.GoodRevision && c.Status.GetGeneration() == c.GoodGeneration {
		return withChart(c.Good, chart)
	}
	all := withChart(c.Status.GetTags(), chart)
	// Unless the order of the two was seen, it goes by their times.
	maps.DeleteFunc(all, func(field string, tag *pawlv1.Pinned) bool {
		return !c.visit.IsContinuous && slices.Contains(c.Status.GetUnapplied(), field) && !proto.Equal(tag, c.Good[field])
	})
	return all
}

func (c course) heal() {
	deployed := c.deployed()
	mayHaveBroken := !c.visit.IsContinuous && c.Status.GetSince().AsTime().After(c.visit.LastHeard)
	c.endStints(func(s *pawlv1.HealthyPeriod) bool {
		return mayHaveBroken || !proto.Equal(s.GetVersion(), deployed[s.GetField()])
	}, false)
	for _, field := range slices.Sorted(maps.Keys(deployed)) {
		if i := slices.IndexFunc(c.HealthyPeriods, func(s *pawlv1.HealthyPeriod) bool {
			return s.GetField() == field && (s.GetEnd() == nil || s.GetPaused())
		}); i >= 0 {
			c.HealthyPeriods[i].End, c.HealthyPeriods[i].Paused = nil, false
		} else {
			c.HealthyPeriods = push(c.HealthyPeriods, &pawlv1.HealthyPeriod{Field: field, Version: deployed[field], Start: timestamppb.New(c.began())})
		}
	}
	c.Failures = slices.DeleteFunc(c.Failures, func(f *pawlv1.UpgradeFailure) bool { return proto.Equal(f.GetVersion(), deployed[f.GetField()]) })
	switch c.Settled {
	case pawlv1.Health_HEALTH_HEALTHY:
		c.Earlier = c.Good
	case pawlv1.Health_HEALTH_UNSPECIFIED:
		c.Earlier = nil
	default:
		c.Earlier = deployed
	}
	c.Good, c.GoodRevision, c.GoodGeneration = deployed, c.Status.GetRevision(), c.Status.GetGeneration()
}

// blame falls on what has changed since the release was healthy, and on nothing if it was failing already.
func (c course) blame(was *pawlv1.ReleaseStatus) {
	good := c.Good
	switch {
	case c.Status.GetWasFailing(), c.Status.GetReason() == fluxstatus.InstallFailed:
		return
	case c.Settled == pawlv1.Health_HEALTH_UNSPECIFIED:
		good = withChart(nil, &pawlv1.Pinned{Version: c.Status.GetPrevious()})
	case c.Settled == pawlv1.Health_HEALTH_NOT_READY && c.NotReadyGeneration == c.Status.GetGeneration() && c.NotReadyGeneration > c.GoodGeneration:
		// It was healthy until it got the spec that has now failed.
	case c.Settled != pawlv1.Health_HEALTH_HEALTHY:
		return
	case c.Status.GetReason() == fluxstatus.TestFailed && was.GetReason() == fluxstatus.UpgradeSucceeded && c.isSameUpgrade(was):
		good = c.Earlier // Flux announces an upgrade before its tests have run
	}
	tried := withChart(c.Status.GetTags(), &pawlv1.Pinned{Version: c.Status.GetAttempted()})
	if c.Status.GetPrevious() == c.Status.GetAttempted() && c.Status.GetRevision() > 0 {
		delete(tried, observation.ChartField) // Helm's history shows that it has run, although nobody saw that
	}
	for _, field := range slices.Sorted(maps.Keys(tried)) {
		isKnown := slices.ContainsFunc(c.Failures, func(f *pawlv1.UpgradeFailure) bool {
			return f.GetField() == field && proto.Equal(f.GetVersion(), tried[field])
		})
		if !isKnown && !proto.Equal(good[field], tried[field]) && (good[field] != nil || field == observation.ChartField) {
			c.Failures = push(c.Failures, &pawlv1.UpgradeFailure{Field: field, Version: tried[field], Good: good[field], Time: timestamppb.New(c.began()), Reason: c.Status.GetReason()})
		}
	}
}

func (c course) isSameUpgrade(was *pawlv1.ReleaseStatus) bool {
	return was.GetVersion() == c.Status.GetAttempted() && was.GetGeneration() == c.Status.GetGeneration() && was.GetRevision() == c.Status.GetRevision()
}

// noteShifts also counts what Pawl has written and nobody saw before it was undone.
func (c course) noteShifts(was *pawlv1.ReleaseStatus) {
	if !c.Status.GetUnowned() {
		return
	}
	asked := withChart(c.Status.GetTags(), c.Status.GetAsked())
	for _, field := range slices.Sorted(maps.Keys(asked)) {
		var last, first *pawlv1.Pinned
		for _, shift := range c.VersionChanges {
			if shift.GetField() == field {
				last = shift.GetTo()
			}
		}
		written := c.Status.GetWritten()[field]
		if proto.Equal(written, was.GetWritten()[field]) {
			written = nil
		}
		if last == nil {
			first = written.GetFrom()
		}
		for _, next := range []*pawlv1.Pinned{first, written.GetTo(), asked[field]} {
			if next != nil && !proto.Equal(next, last) {
				c.VersionChanges = push(c.VersionChanges, &pawlv1.VersionChange{Field: field, From: last, To: next, Time: timestamppb.New(c.visit.Now)})
				last = next
			}
		}
	}
}

// push drops the oldest of the same field when there are too many.
func push[T interface{ GetField() string }](list []T, added T) []T {
	isAlike := func(other T) bool { return other.GetField() == added.GetField() }
	if len(list)-len(slices.DeleteFunc(slices.Clone(list), isAlike)) >= kept {
		i := slices.IndexFunc(list, isAlike)
		list = slices.Delete(list, i, i+1)
	}
	return append(list, added)
}
