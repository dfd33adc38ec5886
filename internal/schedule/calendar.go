package schedule

import (
	"slices"
	"time"
)

const (
	// horizon is how far ahead an opening is searched for. It covers the eight years between two 29 Februaries at the
	// turn of a century.
	horizon = 9 * 366 * day
	// maxSearchSteps limits a search for an opening. Without it, a frequent cron whose openings are all unusable would
	// be searched up to the horizon.
	maxSearchSteps = 5000
)

// Calendar is a window in one time zone. It is not safe for concurrent use.
type Calendar struct {
	*Window
	Zone *time.Location
	// startsByDate caches startsOn.
	startsByDate map[time.Time][]time.Time
}

// In returns the calendar of the window for a cluster in that time zone. If the window has its own zone, that wins.
func (w *Window) In(zone *time.Location) *Calendar {
	if w.zone != nil {
		zone = w.zone
	}
	return &Calendar{Window: w, Zone: zone, startsByDate: map[time.Time][]time.Time{}}
}

// Spec returns the window as it was written, but with the calendar's time zone.
func (c *Calendar) Spec() Spec {
	spec := c.spec
	spec.Zone = c.Zone.String()
	return spec
}

// String describes the calendar for messages.
func (c *Calendar) String() string {
	description := c.text + " " + c.Zone.String()
	if c.margin > 0 {
		description += ", less a margin of " + FormatDuration(c.margin)
	}
	return description
}

// Next returns the next span during which the window is open, or the zero value if there is none. If the window is
// open at t, the span starts at t. Openings that touch count as one span, and a span of more than a day may be cut
// short.
func (c *Calendar) Next(t time.Time) Span {
	limit := t.Add(horizon)
	for range maxSearchSteps {
		if t.IsZero() || !t.Before(limit) {
			break
		}
		end := c.endOfOpenings(t)
		if usableEnd := end.Add(-c.margin); usableEnd.After(t) {
			return Span{Start: t, End: usableEnd}
		}
		t = c.firstStartAfter(end, limit)
	}
	return Span{}
}

// endOfOpenings returns the end of the unbroken run of openings that contains t, or t if the window is closed at t.
// It stops following the run after a day plus the margin.
func (c *Calendar) endOfOpenings(t time.Time) time.Time {
	end := t
	for end.Sub(t) < day+c.margin {
		further := c.endOfLatestOpening(end)
		if !further.After(end) {
			break
		}
		end = further
	}
	return end
}

// endOfLatestOpening returns the end of the last opening that starts at or before t. The result is after t only if the
// window is open at t.
func (c *Calendar) endOfLatestOpening(t time.Time) time.Time {
	earliestDate := c.dateOf(t.Add(-c.duration)).Add(-day)
	for date := c.dateOf(t); !date.Before(earliestDate); date = date.Add(-day) {
		starts := c.startsOn(date)
		if i := indexAfter(starts, t); i > 0 {
			return starts[i-1].Add(c.duration)
		}
	}
	return t
}

// StartAfter returns the first time later than t that the cron matches, or the zero time.
func (c *Calendar) StartAfter(t time.Time) time.Time { return c.firstStartAfter(t, t.Add(horizon)) }

// firstStartAfter is StartAfter, but gives up after the day of limit.
func (c *Calendar) firstStartAfter(t, limit time.Time) time.Time {
	for date := c.dateOf(t); date.Before(limit.Add(day)); date = date.Add(day) {
		starts := c.startsOn(date)
		if i := indexAfter(starts, t); i < len(starts) {
			return starts[i]
		}
	}
	return time.Time{}
}

// indexAfter returns the index of the first of the sorted times that is later than t, or else their count.
func indexAfter(times []time.Time, t time.Time) int {
	i, _ := slices.BinarySearchFunc(times, t.Add(time.Nanosecond), time.Time.Compare)
	return i
}

// dateOf returns the date of t in the calendar's zone. Dates are represented by their midnight in UTC.
func (c *Calendar) dateOf(t time.Time) time.Time {
	year, month, dayOfMonth := t.In(c.Zone).Date()
	return time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC)
}

// startsOn returns the times at which the window opens on a date, in order.
func (c *Calendar) startsOn(date time.Time) []time.Time {
	starts, isCached := c.startsByDate[date]
	if isCached || !c.matchesDate(date) {
		return starts
	}
	for hour := range 24 {
		if !hasBit(c.starts.Hour, hour) {
			continue
		}
		for minute := range 60 {
			if hasBit(c.starts.Minute, minute) {
				starts = c.appendStarts(starts, date.Add(time.Duration(hour*60+minute)*time.Minute))
			}
		}
	}
	slices.SortFunc(starts, time.Time.Compare)
	c.startsByDate[date] = starts
	return starts
}

// appendStarts appends the start for one wall clock time. If that time occurs twice because the clocks are set back,
// only a window without a duration opens at both occurrences.
func (c *Calendar) appendStarts(starts []time.Time, wall time.Time) []time.Time {
	start := fromWallClock(wall, c.Zone)
	starts = append(starts, start)
	if !c.byMinute {
		return starts
	}
	if again, ok := secondOccurrence(start, c.Zone); ok {
		starts = append(starts, again)
	}
	return starts
}

// matchesDate reports whether the cron matches a date. As in cron, if both the day of the month and the weekday are
// restricted, it is enough that one of them matches.
func (c *Calendar) matchesDate(date time.Time) bool {
	// The cron library sets this bit in a field that was written as *.
	const starBit = 63
	if !hasBit(c.starts.Month, int(date.Month())) {
		return false
	}
	matchesDay := hasBit(c.starts.Dom, date.Day())
	matchesWeekday := hasBit(c.starts.Dow, int(date.Weekday()))
	if hasBit(c.starts.Dom, starBit) || hasBit(c.starts.Dow, starBit) {
		return matchesDay && matchesWeekday
	}
	return matchesDay || matchesWeekday
}

// hasBit reports whether a cron field, which is a bit set, contains n.
func hasBit(field uint64, n int) bool { return field&(1<<n) != 0 }
