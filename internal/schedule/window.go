package schedule

import (
	"math/bits"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
)

// horizon is how far ahead an opening is looked for. It covers 29 February across a century's turn.
const horizon = 9 * 366 * day

// Window opens at the times of a cron, and stays open for a duration.
type Window struct {
	starts           *cron.SpecSchedule
	duration, margin time.Duration
	// zone is nil to go by each cluster's.
	zone *time.Location
	text string
	spec Spec
	// byMinute is true if it has no duration, and is open whenever the clock shows one of the cron's minutes.
	byMinute bool
}

// Span is a stretch of time. It includes its start and not its end. The zero value is none.
type Span struct{ Start, End time.Time }

// IsZero reports whether there is no such span.
func (s Span) IsZero() bool { return s.End.IsZero() }

// Has reports whether a moment is in the span.
func (s Span) Has(t time.Time) bool { return !t.Before(s.Start) && t.Before(s.End) }

// Days returns the span of some whole days in a zone, both included.
func Days(first, last time.Time, zone *time.Location) Span {
	return Span{instant(first, zone), instant(last.Add(day), zone)}
}

// instant returns when a zone's clocks show a time, which is given in UTC. One that a clock
// change skips is the moment of the change, and one that comes twice is the first.
func instant(wall time.Time, zone *time.Location) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offsetAt(wall.Add(-day))
	after := offsetAt(wall.Add(day))
	for _, offset := range []time.Duration{before, after} {
		if t := wall.Add(-offset); offsetAt(t) == offset {
			return t
		}
	}
	change, _ := wall.Add(-before).In(zone).ZoneBounds()
	return change.UTC()
}

// repeatOf returns when a zone's clocks show the same time again, having gone back, if they do.
func repeatOf(t time.Time, zone *time.Location) []time.Time {
	_, change := t.In(zone).ZoneBounds()
	_, before := t.In(zone).Zone()
	_, after := change.In(zone).Zone()
	if again := t.Add(time.Duration(before-after) * time.Second); !change.IsZero() && !again.Before(change) {
		return []time.Time{again}
	}
	return nil
}

// Calendar is a window in one zone. It is not safe for concurrent use.
type Calendar struct {
	*Window
	Zone *time.Location
	// days has each one's starts, by its midnight as if in UTC.
	days map[time.Time][]time.Time
}

// In returns the window for a cluster in that zone. The window's own zone wins.
func (w *Window) In(zone *time.Location) *Calendar {
	if w.zone != nil {
		zone = w.zone
	}
	return &Calendar{Window: w, Zone: zone, days: map[time.Time][]time.Time{}}
}

// Spec returns it as it is written, with the zone that it goes by.
func (c *Calendar) Spec() Spec {
	spec := c.spec
	spec.Zone = c.Zone.String()
	return spec
}

func (c *Calendar) String() string {
	spelled := c.text + " " + c.Zone.String()
	if c.margin > 0 {
		spelled += ", less a margin of " + SpellDuration(c.margin)
	}
	return spelled
}

// fits follows cron: where both the day of the month and the weekday are given, either will do.
func (c *Calendar) fits(date time.Time) bool {
	const star = 1 << 63
	has := func(set uint64, n int) bool { return set&(1<<n) != 0 }
	byDate := has(c.starts.Dom, date.Day())
	byWeekday := has(c.starts.Dow, int(date.Weekday()))
	if (c.starts.Dom|c.starts.Dow)&star != 0 {
		return has(c.starts.Month, int(date.Month())) && byDate && byWeekday
	}
	return has(c.starts.Month, int(date.Month())) && (byDate || byWeekday)
}

func (c *Calendar) startsOn(date time.Time) []time.Time {
	starts, isKnown := c.days[date]
	if isKnown || !c.fits(date) {
		return starts
	}
	for hours := c.starts.Hour & (1<<24 - 1); hours != 0; hours &= hours - 1 {
		for minutes := c.starts.Minute & (1<<60 - 1); minutes != 0; minutes &= minutes - 1 {
			start := instant(date.Add(time.Duration(bits.TrailingZeros64(hours)*60+bits.TrailingZeros64(minutes))*time.Minute), c.Zone)
			starts = append(starts, start)
			if c.byMinute {
				starts = append(starts, repeatOf(start, c.Zone)...)
			}
		}
	}
	slices.SortFunc(starts, time.Time.Compare)
	c.days[date] = starts
	return starts
}

func (c *Calendar) dateOf(t time.Time) time.Time {
	year, month, date := t.In(c.Zone).Date()
	return time.Date(year, month, date, 0, 0, 0, 0, time.UTC)
}

// StartAfter returns the first time later than t that its cron names, or zero.
func (c *Calendar) StartAfter(t time.Time) time.Time { return c.firstAfter(t, t.Add(horizon)) }

// firstAfter returns the first start later than t, or zero.
func (c *Calendar) firstAfter(t, limit time.Time) time.Time {
	for date := c.dateOf(t); date.Before(limit.Add(day)); date = date.Add(day) {
		starts := c.startsOn(date)
		if i, _ := slices.BinarySearchFunc(starts, t.Add(1), time.Time.Compare); i < len(starts) {
			return starts[i]
		}
	}
	return time.Time{}
}

// openUntil returns when the last start up to t runs out. That is not after t if it is closed then.
func (c *Calendar) openUntil(t time.Time) time.Time {
	for date, first := c.dateOf(t), c.dateOf(t.Add(-c.duration)).Add(-day); !date.Before(first); date = date.Add(-day) {
		starts := c.startsOn(date)
		if i, _ := slices.BinarySearchFunc(starts, t.Add(1), time.Time.Compare); i > 0 {
			return starts[i-1].Add(c.duration)
		}
	}
	return t
}

// Next returns the open span that has t, cut to start there, or else the first after it. Openings
// that touch count as one. One that goes on for more than a day may be cut short.
func (c *Calendar) Next(t time.Time) Span {
	// A dense cron whose margin takes all of each opening would otherwise be searched for years.
	const maxTries = 5000
	for limit, tries := t.Add(horizon), 0; !t.IsZero() && t.Before(limit) && tries < maxTries; tries++ {
		end := t
		for further := c.openUntil(end); further.After(end) && end.Sub(t) < day+c.margin; further = c.openUntil(end) {
			end = further
		}
		if end.Add(-c.margin).After(t) {
			return Span{t, end.Add(-c.margin)}
		}
		t = c.firstAfter(end, limit)
	}
	return Span{}
}

// Together returns the first span from t on in which all the calendars are open, outside all the
// closed spans. It is zero if there is none. With nothing to end it, it lasts a day.
func Together(t time.Time, calendars []*Calendar, closed []Span) Span {
	const maxSteps = 5000
	for limit, steps := t.Add(horizon), 0; t.Before(limit) && steps < maxSteps; steps++ {
		open := Span{t, t.Add(day)}
		for _, calendar := range calendars {
			own := calendar.Next(t)
			if own.IsZero() {
				return own
			}
			open = Span{Later(open.Start, own.Start), Earlier(open.End, own.End)}
		}
		for _, span := range closed {
			if span.Has(t) {
				open.Start = Later(open.Start, span.End)
			} else if span.Start.After(t) {
				open.End = Earlier(open.End, span.Start)
			}
		}
		if open.Start.Equal(t) {
			return open
		}
		t = open.Start
	}
	return Span{}
}

// Later returns the later of two moments.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earlier returns the earlier of two moments, of which a zero one does not count.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
