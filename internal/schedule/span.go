package schedule

import (
	"time"
)

// Span is a period of time that includes its start but not its end. The zero value means that there is no such period.
type Span struct{ Start, End time.Time }

// IsZero reports whether there is no such period.
func (s Span) IsZero() bool { return s.End.IsZero() }

// Has reports whether t is in the span.
func (s Span) Has(t time.Time) bool { return !t.Before(s.Start) && t.Before(s.End) }

// Days returns the span from the start of the first day to the end of the last day in a time zone. Both days are given
// as their midnight in UTC.
func Days(first, last time.Time, zone *time.Location) Span {
	return Span{Start: fromWallClock(first, zone), End: fromWallClock(last.Add(day), zone)}
}

// NextOpen returns the first span from t on during which all the calendars are open and none of the closed spans
// applies. It returns the zero value if there is no such span. The span lasts at most a day.
func NextOpen(t time.Time, calendars []*Calendar, closed []Span) Span {
	limit := t.Add(horizon)
	for range maxSearchSteps {
		if !t.Before(limit) {
			break
		}
		open := Span{Start: t, End: t.Add(day)}
		for _, calendar := range calendars {
			next := calendar.Next(t)
			if next.IsZero() {
				return Span{}
			}
			open.Start = Later(open.Start, next.Start)
			open.End = Earlier(open.End, next.End)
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
		// Something is closed at t. Try again at the time when it opens.
		t = open.Start
	}
	return Span{}
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earlier returns the earlier of two times. It ignores a time that is zero.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() {
		return b
	}
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
