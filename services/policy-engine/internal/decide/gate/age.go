package gate

import (
	"fmt"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// minimumAge holds a version back until it is old enough for every member. A tag whose date has yet to be read counts
// as old enough here, because the date is read before the tag is taken.
func minimumAge(e *Evaluator, update Update) requirements {
	var longest []delay
	last := e.now
	for _, check := range e.AgeChecks(update) {
		since, why := ageCountsFrom(check.Version.Listed)
		until := since.Add(check.setting.Age)
		if !until.After(last) || check.LacksDate {
			continue
		}
		last = until
		reason := fmt.Sprintf("for the minimum age of %s (%s) until %s (%s on %s)",
			check.setting.Text, check.setting.Origin, fleet.FormatTime(until), why, fleet.FormatTime(since))
		longest = []delay{{gate: pawlv1.Gate_GATE_MIN_AGE, until: until, reason: reason}}
	}
	return requirements{delays: longest}
}

// TooYoungUntil returns when the minimum age stops holding an update back. It is zero if the version is old enough.
func (e *Evaluator) TooYoungUntil(update Update) time.Time {
	if delays := minimumAge(e, update).delays; delays != nil {
		return delays[0].until
	}
	return time.Time{}
}

// AgeCheck is a version whose age must be compared with one member's minimum age.
type AgeCheck struct {
	Member *fleet.Member
	// Version is from the member's own source.
	Version *candidate.Version
	// LacksDate is true for a tag whose publisher's date would count, and has not been looked for.
	LacksDate bool
	setting   policy.Setting
}

// AgeChecks returns a check for each member whose minimum age applies to an update.
func (e *Evaluator) AgeChecks(update Update) []AgeCheck {
	var all []AgeCheck
	for _, m := range update.Pin.Members {
		setting := m.Setting(update.size(), policy.KeyMinAge)
		if setting.Age <= 0 || update.isApproved(m, pawlv1.Gate_GATE_MIN_AGE) {
			continue
		}
		version := m.Index.Find(m.TextFor(update.Version))
		listed := version.Listed
		mayBeOlder := m.Index.IsRegistry && listed.GetPredatesFirstScan() && !listed.GetInspected()
		isYoungByScan := listed.GetFirstSeen().AsTime().Add(setting.Age).After(e.now)
		all = append(all, AgeCheck{
			Member:    m,
			Version:   version,
			LacksDate: mayBeOlder && isYoungByScan,
			setting:   setting,
		})
	}
	return all
}

// AvailableSince returns the time from which a version counts as published. The versions that have no date and that
// one first scan has found get the same time, although their sources were read moments apart.
func AvailableSince(version *pawlv1.Version) time.Time {
	since, _ := ageCountsFrom(version)
	if version.GetPredatesFirstScan() && since.Equal(version.GetFirstSeen().AsTime()) {
		return since.Truncate(time.Hour)
	}
	return since
}

// earliestRealYear separates real dates from missing dates and from the epoch of a reproducible build.
const earliestRealYear = 2000

func ageCountsFrom(version *pawlv1.Version) (since time.Time, why string) {
	seen := version.GetFirstSeen().AsTime()
	created := version.GetCreated().AsTime()
	switch {
	case !version.GetPredatesFirstScan():
		return seen, "first seen"
	case created.Year() < earliestRealYear:
		// The tracking issue looks for the end of this phrase.
		return seen, "its publisher gives no date, so it counts from the first scan"
	case created.Before(seen):
		return created, "published"
	default:
		return seen, "first seen"
	}
}
