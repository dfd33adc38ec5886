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

// maxEntriesPerField bounds a release's lists of healthy periods, failures and version changes.
const maxEntriesPerField = 50

// versions has a release's versions by field: an image's field, or observation.ChartField for the chart.
type versions = map[string]*pawlv1.Pinned

// transition is one release's move from its previous status to its current status.
type transition struct {
	// health is being updated. Its Settled field is updated last, so until then it is the health before the transition.
	health            *pawlv1.ReleaseHealth
	previous, current *pawlv1.ReleaseStatus
	timing            Timing
}

// applyStatus updates a release's health for a new status.
func applyStatus(health *pawlv1.ReleaseHealth, current *pawlv1.ReleaseStatus, timing Timing) {
	t := transition{health: health, previous: health.GetStatus(), current: current, timing: timing}
	health.Status = current
	t.recordVersionChanges()
	switch current.GetHealth() {
	case pawlv1.Health_HEALTH_PROGRESSING, pawlv1.Health_HEALTH_UNKNOWN:
		t.pauseAllPeriods()
		return // the release has not settled yet
	case pawlv1.Health_HEALTH_HEALTHY:
		t.recordHealthy()
	case pawlv1.Health_HEALTH_FAILED:
		t.recordFailures()
		t.endAllPeriods()
	default:
		t.endAllPeriods()
	}
	if current.GetHealth() != pawlv1.Health_HEALTH_NOT_READY {
		health.NotReadyGeneration = 0
	} else if health.GetSettled() == pawlv1.Health_HEALTH_HEALTHY {
		health.NotReadyGeneration = current.GetGeneration()
	}
	health.Settled = current.GetHealth()
}

// withChart returns a copy of the image tags, with the chart's version added if it is known.
func withChart(tags versions, chart *pawlv1.Pinned) versions {
	all := versions{}
	maps.Copy(all, tags)
	if chart.GetVersion() != "" {
		all[observation.ChartField] = chart
	}
	return all
}

// startTime returns when the current status began. The cluster's own timestamp counts only within a time during which
// Pawl was not watching.
func (t transition) startTime() time.Time {
	if t.timing.IsContinuous || t.current.GetSince() == nil {
		return t.timing.Now
	}
	return schedule.Earlier(t.timing.Now, schedule.Later(t.timing.LastHeard, t.current.GetSince().AsTime()))
}

// lastKnownHealthy returns the latest time at which the previous status is known to have held.
func (t transition) lastKnownHealthy() time.Time {
	if t.timing.IsContinuous {
		return t.timing.Now
	}
	return t.timing.LastHeard
}

// pauseAllPeriods ends the open healthy periods in such a way that they resume if their versions are still healthy.
func (t transition) pauseAllPeriods() {
	for _, period := range t.health.GetHealthyPeriods() {
		if period.GetEnd() == nil {
			period.End = timestamppb.New(t.lastKnownHealthy())
			period.Paused = true
		}
		if period.GetPaused() && t.current.GetPausesSoak() {
			period.SkipsPause = true
		}
	}
}

func (t transition) endAllPeriods() {
	for _, period := range t.health.GetHealthyPeriods() {
		t.endPeriod(period)
	}
}

// endPeriod ends a healthy period for good.
func (t transition) endPeriod(period *pawlv1.HealthyPeriod) {
	if period.GetEnd() == nil {
		period.End = timestamppb.New(t.lastKnownHealthy())
	}
	period.Paused = false
	period.SkipsPause = false
}

func canContinue(period *pawlv1.HealthyPeriod) bool {
	return period.GetEnd() == nil || period.GetPaused()
}

// continuePeriod resumes a field's open or paused healthy period. If there is none, it starts a new period.
func (t transition) continuePeriod(field string, version *pawlv1.Pinned, follows bool) {
	for _, period := range t.health.GetHealthyPeriods() {
		if period.GetField() != field || !canContinue(period) {
			continue
		}
		if period.GetSkipsPause() {
			pause := t.timing.Now.Sub(period.GetEnd().AsTime())
			period.Start = timestamppb.New(period.GetStart().AsTime().Add(pause))
		}
		period.End = nil
		period.Paused = false
		period.SkipsPause = false
		return
	}
	period := &pawlv1.HealthyPeriod{Field: field, Version: version, Start: timestamppb.New(t.startTime())}
	period.Follows = follows
	t.health.HealthyPeriods = appendBounded(t.health.HealthyPeriods, period)
}

// deployedVersions returns the versions that Helm has deployed. A new tag in a ConfigMap does not count until Helm has
// run again.
func (t transition) deployedVersions() versions {
	chart := &pawlv1.Pinned{Version: t.current.GetVersion()}
	isSameRevision := t.current.GetRevision() != 0 && t.current.GetRevision() == t.health.GetGoodRevision()
	if isSameRevision && t.current.GetGeneration() == t.health.GetGoodGeneration() {
		return withChart(t.health.GetGood(), chart)
	}
	deployed := withChart(t.current.GetTags(), chart)
	if t.timing.IsContinuous {
		return deployed
	}
	// Pawl did not see whether the ConfigMap changed before or after Helm ran. Unapplied says so from their timestamps.
	maps.DeleteFunc(deployed, func(field string, tag *pawlv1.Pinned) bool {
		return slices.Contains(t.current.GetUnapplied(), field) && !proto.Equal(tag, t.health.GetGood()[field])
	})
	return deployed
}

// recordHealthy extends or starts the healthy periods of the deployed versions, and clears those versions' failures.
func (t transition) recordHealthy() {
	health := t.health
	deployed := t.deployedVersions()
	t.addCommits(deployed)
	// If the release became ready while Pawl was not watching, it may have been broken before that.
	mayHaveBroken := !t.timing.IsContinuous && t.current.GetSince().AsTime().After(t.timing.LastHeard)
	wasHealthy := map[string]bool{}
	for _, period := range health.GetHealthyPeriods() {
		if canContinue(period) && !mayHaveBroken {
			wasHealthy[period.GetField()] = true
		}
		if mayHaveBroken || !proto.Equal(period.GetVersion(), deployed[period.GetField()]) {
			t.endPeriod(period)
		}
	}
	for _, field := range slices.Sorted(maps.Keys(deployed)) {
		t.continuePeriod(field, deployed[field], wasHealthy[field])
	}
	health.Failures = slices.DeleteFunc(health.Failures, func(failure *pawlv1.UpgradeFailure) bool {
		return proto.Equal(failure.GetVersion(), deployed[failure.GetField()])
	})
	switch health.GetSettled() {
	case pawlv1.Health_HEALTH_HEALTHY:
		health.Earlier = health.GetGood()
	case pawlv1.Health_HEALTH_UNSPECIFIED:
		health.Earlier = nil
	default:
		health.Earlier = deployed
	}
	health.Good = deployed
	health.GoodRevision = t.current.GetRevision()
	health.GoodGeneration = t.current.GetGeneration()
}

// recordFailures blames a failure on each version that has changed since the release was healthy.
func (t transition) recordFailures() {
	good, wasWorking := t.versionsBeforeFailure()
	if !wasWorking {
		return
	}
	attempted := withChart(t.current.GetTags(), &pawlv1.Pinned{Version: t.current.GetAttempted()})
	if t.current.GetPrevious() == t.current.GetAttempted() && t.current.GetRevision() > 0 {
		// Helm's history shows that this chart version has run well, although Pawl did not see that.
		delete(attempted, observation.ChartField)
	}
	t.addCommits(attempted)
	good = t.goodBeforeLateFailure(good, attempted)
	for _, field := range slices.Sorted(maps.Keys(attempted)) {
		version := attempted[field]
		isNewImage := good[field] == nil && field != observation.ChartField && field != observation.CommitField
		if isNewImage || proto.Equal(good[field], version) || t.hasFailure(field, version) {
			continue
		}
		t.health.Failures = appendBounded(t.health.Failures, &pawlv1.UpgradeFailure{
			Field:   field,
			Version: version,
			Good:    good[field],
			Time:    timestamppb.New(t.startTime()),
			Reason:  t.current.GetReason(),
		})
	}
}

// versionsBeforeFailure returns the versions that ran well before the current failure. wasWorking is false if the
// release was failing already or was being installed, in which case no version is to blame.
func (t transition) versionsBeforeFailure() (good versions, wasWorking bool) {
	if t.current.GetWasFailing() || t.current.GetReason() == fluxstatus.InstallFailed {
		return nil, false
	}
	switch t.health.GetSettled() {
	case pawlv1.Health_HEALTH_UNSPECIFIED:
		return withChart(nil, &pawlv1.Pinned{Version: t.current.GetPrevious()}), true
	case pawlv1.Health_HEALTH_NOT_READY:
		// The release was working if it was healthy until it got the spec that has now failed.
		notReadyAt := t.health.GetNotReadyGeneration()
		return t.health.GetGood(), notReadyAt == t.current.GetGeneration() && notReadyAt > t.health.GetGoodGeneration()
	case pawlv1.Health_HEALTH_HEALTHY:
		if t.isTestFailureOfPreviousUpgrade() {
			return t.health.GetEarlier(), true
		}
		return t.health.GetGood(), true
	default:
		return nil, false
	}
}

// isTestFailureOfPreviousUpgrade reports whether tests have failed for the upgrade that the previous status called a
// success. Flux announces an upgrade before its tests have run.
func (t transition) isTestFailureOfPreviousUpgrade() bool {
	return t.current.GetReason() == fluxstatus.TestFailed &&
		t.previous.GetReason() == fluxstatus.UpgradeSucceeded &&
		t.previous.GetVersion() == t.current.GetAttempted() &&
		t.previous.GetGeneration() == t.current.GetGeneration() &&
		t.previous.GetRevision() == t.current.GetRevision()
}

func (t transition) hasFailure(field string, version *pawlv1.Pinned) bool {
	return slices.ContainsFunc(t.health.GetFailures(), func(failure *pawlv1.UpgradeFailure) bool {
		return failure.GetField() == field && proto.Equal(failure.GetVersion(), version)
	})
}

// recordVersionChanges records the changes to the versions that an unowned release asks for, in place of git's history.
// It includes a version that Pawl wrote, even if that write was undone before any observation showed it.
func (t transition) recordVersionChanges() {
	if !t.current.GetUnowned() {
		return
	}
	requested := withChart(t.current.GetTags(), t.current.GetAsked())
	for _, field := range slices.Sorted(maps.Keys(requested)) {
		written := t.current.GetWritten()[field]
		if !proto.Equal(written, t.previous.GetWritten()[field]) {
			if t.lastRecordedVersion(field) == nil {
				t.recordVersion(field, written.GetFrom())
			}
			t.recordVersion(field, written.GetTo())
		}
		t.recordVersion(field, requested[field])
	}
}

// recordVersion records a field's change to a version, unless the version is nil or is the last that was recorded.
func (t transition) recordVersion(field string, version *pawlv1.Pinned) {
	last := t.lastRecordedVersion(field)
	if version == nil || proto.Equal(version, last) {
		return
	}
	change := &pawlv1.VersionChange{Field: field, From: last, To: version, Time: timestamppb.New(t.timing.Now)}
	t.health.VersionChanges = appendBounded(t.health.VersionChanges, change)
}

func (t transition) lastRecordedVersion(field string) *pawlv1.Pinned {
	for _, change := range slices.Backward(t.health.GetVersionChanges()) {
		if change.GetField() == field {
			return change.GetTo()
		}
	}
	return nil
}

// appendBounded appends an entry. If the entry's field has maxEntriesPerField already, it drops the field's oldest.
func appendBounded[T interface{ GetField() string }](entries []T, added T) []T {
	hasSameField := func(entry T) bool { return entry.GetField() == added.GetField() }
	count := 0
	for _, entry := range entries {
		if hasSameField(entry) {
			count++
		}
	}
	if count >= maxEntriesPerField {
		oldest := slices.IndexFunc(entries, hasSameField)
		entries = slices.Delete(entries, oldest, oldest+1)
	}
	return append(entries, added)
}
