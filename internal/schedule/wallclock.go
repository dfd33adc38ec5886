package schedule

import (
	"time"
)

// fromWallClock returns the moment at which the clocks of a zone show a date and time, which wall gives as if in UTC.
// If a clock change skips that time, the result is the moment of the change. If the time occurs twice, the result is
// the first occurrence.
func fromWallClock(wall time.Time, zone *time.Location) time.Time {
	offsetBefore := utcOffset(wall.Add(-day), zone)
	offsetAfter := utcOffset(wall.Add(day), zone)
	for _, offset := range []time.Duration{offsetBefore, offsetAfter} {
		if t := wall.Add(-offset); utcOffset(t, zone) == offset {
			return t
		}
	}
	change, _ := wall.Add(-offsetBefore).In(zone).ZoneBounds()
	return change.UTC()
}

// secondOccurrence returns the moment at which the clocks of a zone show the same time as at t, after they have been
// set back. It reports false if that time does not occur again.
func secondOccurrence(t time.Time, zone *time.Location) (time.Time, bool) {
	_, nextChange := t.In(zone).ZoneBounds()
	if nextChange.IsZero() {
		return time.Time{}, false
	}
	again := t.Add(utcOffset(t, zone) - utcOffset(nextChange, zone))
	return again, !again.Before(nextChange)
}

func utcOffset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
