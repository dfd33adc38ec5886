package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
)

// at parses a time in UTC.
func at(t *testing.T, written string) time.Time {
	t.Helper()
	moment, err := time.Parse(time.RFC3339, strings.Replace(written, " ", "T", 1)+"Z")
	if err != nil {
		t.Fatal(err)
	}
	return moment
}

func calendar(t *testing.T, written string) *schedule.Calendar {
	t.Helper()
	window, err := schedule.ParseInline(written)
	if err != nil {
		t.Fatal(err)
	}
	return window.In(time.UTC)
}

func formatSpan(s schedule.Span) string {
	if s.IsZero() {
		return "never"
	}
	return s.Start.UTC().Format(time.DateTime) + " to " + s.End.UTC().Format("02 15:04")
}

func wantSpan(t *testing.T, span schedule.Span, want string) {
	t.Helper()
	if got := formatSpan(span); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhenAWindowIsOpen(t *testing.T) {
	tests := []struct{ name, window, now, want string }{
		{"late in a minute", "* 1-3 * * *", "2027-01-04 02:59:40", "2027-01-04 02:59:40 to 04 04:00"},
		{"the last second is open", "* 1-3 * * *", "2027-01-04 03:59:59", "2027-01-04 03:59:59 to 04 04:00"},
		{"the end is closed", "* 1-3 * * *", "2027-01-04 04:00:00", "2027-01-05 01:00:00 to 05 04:00"},
		{"the start is open", "0 2 * * SAT for 4h", "2027-01-09 02:00:00", "2027-01-09 02:00:00 to 09 06:00"},
		{"another zone", "0 9 * * * for 1h Asia/Kolkata", "2027-01-04 03:45:00", "2027-01-04 03:45:00 to 04 04:30"},
		{"past midnight", "0 22 * * FRI for 6h", "2027-01-09 03:00:00", "2027-01-09 03:00:00 to 09 04:00"},
		{
			"a start that a clock change skips",
			"30 2 * * 0 for 1h Europe/Berlin",
			"2027-03-27 12:00:00",
			"2027-03-28 01:00:00 to 28 02:00",
		},
		{
			"a skipped start is not repeated later that day",
			"30 2 * * 0 for 1h Europe/Berlin",
			"2027-03-28 02:00:00",
			"2027-04-04 00:30:00 to 04 01:30",
		},
		{
			"a start that occurs twice opens the first time",
			"30 2 * * 0 for 1h Europe/Berlin",
			"2027-10-30 12:00:00",
			"2027-10-31 00:30:00 to 31 01:30",
		},
		{
			"a start that occurs twice does not open the second time",
			"30 2 * * 0 for 1h Europe/Berlin",
			"2027-10-31 01:30:00",
			"2027-11-07 01:30:00 to 07 02:30",
		},
		{
			"a duration is elapsed time",
			"0 0 * * 0 for 6h Europe/Berlin",
			"2027-03-27 12:00:00",
			"2027-03-27 23:00:00 to 28 05:00",
		},
		{
			"a midnight that is skipped",
			"0 0 * * * for 1h America/Santiago",
			"2027-09-04 12:00:00",
			"2027-09-05 04:00:00 to 05 05:00",
		},
		{"Sunday as 7", "0 2 * * 6-7 for 1h", "2027-01-09 12:00:00", "2027-01-10 02:00:00 to 10 03:00"},
		{
			"Sunday at the end of a range",
			"0 2 * * FRI-SUN for 1h",
			"2027-01-09 12:00:00",
			"2027-01-10 02:00:00 to 10 03:00",
		},
		{"a date or a weekday", "0 2 20 * MON for 1h", "2027-01-19 12:00:00", "2027-01-20 02:00:00 to 20 03:00"},
		{"a leap day", "0 0 29 2 * for 1h", "2028-03-01 00:00:00", "2032-02-29 00:00:00 to 29 01:00"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			wantSpan(t, calendar(t, test.window).Next(at(t, test.now)), test.want)
		})
	}
}

func TestAWindowWithNoDurationStaysOpenWhenClocksGoBack(t *testing.T) {
	window, err := schedule.Spec{Cron: "* 1-3 * * *", Zone: "Europe/Berlin"}.Parse()
	if err != nil {
		t.Fatal(err)
	}
	wantSpan(t, window.In(time.UTC).Next(at(t, "2027-10-30 12:00:00")), "2027-10-30 23:00:00 to 31 03:00")
}

func TestAMarginEndsAWindowEarly(t *testing.T) {
	window, err := schedule.Spec{Cron: "0 2,3 * * *", Duration: "1h", Margin: "15m"}.Parse()
	if err != nil {
		t.Fatal(err)
	}
	withMargin := window.In(time.UTC)
	wantSpan(t, withMargin.Next(at(t, "2027-01-04 02:50:00")), "2027-01-04 02:50:00 to 04 03:45")
	wantSpan(t, withMargin.Next(at(t, "2027-01-04 03:45:00")), "2027-01-05 02:00:00 to 05 03:45")

	_, err = schedule.Spec{Cron: "0 2 * * *", Duration: "1h", Margin: "1h"}.Parse()
	if err == nil || !strings.Contains(err.Error(), "never opens") {
		t.Errorf("a margin as long as its window: %v", err)
	}
}

func TestWindowsTogether(t *testing.T) {
	now := at(t, "2027-01-04 12:00:00")
	berlin := calendar(t, "0 2 * * SAT for 4h Europe/Berlin")
	freezes := []schedule.Span{schedule.Days(at(t, "2027-01-08 00:00:00"), at(t, "2027-01-09 00:00:00"), berlin.Zone)}

	t.Run("two time zones", func(t *testing.T) {
		london := calendar(t, "0 3 * * * for 4h Europe/London")
		got := schedule.NextOpen(now, []*schedule.Calendar{berlin, london}, nil)
		wantSpan(t, got, "2027-01-09 03:00:00 to 09 05:00")
	})
	t.Run("after a freeze", func(t *testing.T) {
		got := schedule.NextOpen(now, []*schedule.Calendar{berlin}, freezes)
		wantSpan(t, got, "2027-01-16 01:00:00 to 16 05:00")
	})
	t.Run("before a freeze", func(t *testing.T) {
		got := schedule.NextOpen(at(t, "2027-01-07 12:00:00"), nil, freezes)
		wantSpan(t, got, "2027-01-07 12:00:00 to 07 23:00")
	})
	t.Run("windows that never overlap", func(t *testing.T) {
		sunday := calendar(t, "0 2 * * SUN for 4h")
		wantSpan(t, schedule.NextOpen(now, []*schedule.Calendar{berlin, sunday}, nil), "never")
	})
}

func TestBadWindows(t *testing.T) {
	tests := []struct{ name, written, want string }{
		{"four fields", "0 2 * * for 4h", "not a valid cron"},
		{"hour 25", "0 25 * * * for 4h", "above maximum"},
		{"TZ prefix", "TZ=UTC for 1h", "zone must be given separately"},
		{"CRON_TZ prefix", "CRON_TZ=UTC 0 2 * * * for 1h", "zone must be given separately"},
		{"interval", "@every 1h for 1h", "five fields"},
		{"no duration", "0 2 * * *", "needs a duration"},
		{"nothing after for", "0 2 * * * for", "not of the form"},
		{"duration in words", "0 2 * * * for 4 hours", "not a duration"},
		{"negative duration", "0 2 * * * for -1h", "not a duration"},
		{"zero duration", "0 2 * * * for 0s", "never opens"},
		{"30 February", "0 2 30 2 * for 1h", "never opens"},
		{"unknown zone", "0 2 * * * for 1h Mars/Olympus", "not a time zone"},
		{"local zone", "0 2 * * * for 1h Local", "not a time zone"},
		{"too long", "0 2 * * * for 9999w", "limit of a year"},
		{"no cron", " for 1h", "not a valid cron"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if _, err := schedule.ParseInline(test.written); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
