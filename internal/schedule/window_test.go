package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
)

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

func spell(s schedule.Span) string {
	if s.IsZero() {
		return "never"
	}
	return s.Start.UTC().Format(time.DateTime) + " to " + s.End.UTC().Format("02 15:04")
}

func TestWhenAWindowIsOpen(t *testing.T) {
	for name, c := range map[string]struct{ window, now, want string }{
		"late in a minute":           {"* 1-3 * * *", "2027-01-04 02:59:40", "2027-01-04 02:59:40 to 04 04:00"},
		"its last second":            {"* 1-3 * * *", "2027-01-04 03:59:59", "2027-01-04 03:59:59 to 04 04:00"},
		"its end is closed":          {"* 1-3 * * *", "2027-01-04 04:00:00", "2027-01-05 01:00:00 to 05 04:00"},
		"its start is open":          {"0 2 * * SAT for 4h", "2027-01-09 02:00:00", "2027-01-09 02:00:00 to 09 06:00"},
		"another zone":               {"0 9 * * * for 1h Asia/Kolkata", "2027-01-04 03:45:00", "2027-01-04 03:45:00 to 04 04:30"},
		"past midnight":              {"0 22 * * FRI for 6h", "2027-01-09 03:00:00", "2027-01-09 03:00:00 to 09 04:00"},
		"a start that is skipped":    {"30 2 * * 0 for 1h Europe/Berlin", "2027-03-27 12:00:00", "2027-03-28 01:00:00 to 28 02:00"},
		"and then no more that day":  {"30 2 * * 0 for 1h Europe/Berlin", "2027-03-28 02:00:00", "2027-04-04 00:30:00 to 04 01:30"},
		"a start that comes twice":   {"30 2 * * 0 for 1h Europe/Berlin", "2027-10-30 12:00:00", "2027-10-31 00:30:00 to 31 01:30"},
		"and not the second time":    {"30 2 * * 0 for 1h Europe/Berlin", "2027-10-31 01:30:00", "2027-11-07 01:30:00 to 07 02:30"},
		"a duration is real time":    {"0 0 * * 0 for 6h Europe/Berlin", "2027-03-27 12:00:00", "2027-03-27 23:00:00 to 28 05:00"},
		"a midnight that is skipped": {"0 0 * * * for 1h America/Santiago", "2027-09-04 12:00:00", "2027-09-05 04:00:00 to 05 05:00"},
		"Sunday as 7":                {"0 2 * * 6-7 for 1h", "2027-01-09 12:00:00", "2027-01-10 02:00:00 to 10 03:00"},
		"Sunday last":                {"0 2 * * FRI-SUN for 1h", "2027-01-09 12:00:00", "2027-01-10 02:00:00 to 10 03:00"},
		"a date or a weekday":        {"0 2 20 * MON for 1h", "2027-01-19 12:00:00", "2027-01-20 02:00:00 to 20 03:00"},
		"a leap day":                 {"0 0 29 2 * for 1h", "2028-03-01 00:00:00", "2032-02-29 00:00:00 to 29 01:00"},
	} {
		if got := spell(calendar(t, c.window).Next(at(t, c.now))); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestAWindowWithNoDurationStaysOpenWhenClocksGoBack(t *testing.T) {
	window, err := schedule.Spec{Cron: "* 1-3 * * *", Zone: "Europe/Berlin"}.Parse()
	if err != nil {
		t.Fatal(err)
	}
	if got := spell(window.In(time.UTC).Next(at(t, "2027-10-30 12:00:00"))); got != "2027-10-30 23:00:00 to 31 03:00" {
		t.Error(got)
	}
}

func TestAMarginEndsAWindowEarly(t *testing.T) {
	window, err := schedule.Spec{Cron: "0 2,3 * * *", Duration: "1h", Margin: "15m"}.Parse()
	if err != nil {
		t.Fatal(err)
	}
	for now, want := range map[string]string{"2027-01-04 02:50:00": "2027-01-04 02:50:00 to 04 03:45", "2027-01-04 03:45:00": "2027-01-05 02:00:00 to 05 03:45"} {
		if got := spell(window.In(time.UTC).Next(at(t, now))); got != want {
			t.Errorf("at %s: %s, want %s", now, got, want)
		}
	}
	if _, err := (schedule.Spec{Cron: "0 2 * * *", Duration: "1h", Margin: "1h"}).Parse(); err == nil || !strings.Contains(err.Error(), "never opens") {
		t.Errorf("a margin as long as its window: %v", err)
	}
}

func TestWindowsTogether(t *testing.T) {
	now := at(t, "2027-01-04 12:00:00")
	berlin := calendar(t, "0 2 * * SAT for 4h Europe/Berlin")
	london := calendar(t, "0 3 * * * for 4h Europe/London")
	if got := spell(schedule.Together(now, []*schedule.Calendar{berlin, london}, nil)); got != "2027-01-09 03:00:00 to 09 05:00" {
		t.Error(got)
	}
	freeze := schedule.Days(at(t, "2027-01-08 00:00:00"), at(t, "2027-01-09 00:00:00"), berlin.Zone)
	if got := spell(schedule.Together(now, []*schedule.Calendar{berlin}, []schedule.Span{freeze})); got != "2027-01-16 01:00:00 to 16 05:00" {
		t.Errorf("after a freeze: %s", got)
	}
	if got := spell(schedule.Together(at(t, "2027-01-07 12:00:00"), nil, []schedule.Span{freeze})); got != "2027-01-07 12:00:00 to 07 23:00" {
		t.Errorf("before a freeze: %s", got)
	}
	if got := spell(schedule.Together(now, []*schedule.Calendar{berlin, calendar(t, "0 2 * * SUN for 4h")}, nil)); got != "never" {
		t.Errorf("windows that never overlap: %s", got)
	}
}

func TestBadWindows(t *testing.T) {
	for written, want := range map[string]string{
		"0 2 * * for 4h": "not a valid cron", "0 25 * * * for 4h": "above maximum", "TZ=UTC for 1h": "zone goes apart", "CRON_TZ=UTC 0 2 * * * for 1h": "zone goes apart",
		"@every 1h for 1h": "five fields", "0 2 * * *": "needs a duration", "0 2 * * * for": "not of the form", "0 2 * * * for 4 hours": "not a duration",
		"0 2 * * * for -1h": "not a duration", "0 2 * * * for 0s": "never opens", "0 2 30 2 * for 1h": "never opens", "0 2 * * * for 1h Mars/Olympus": "not a time zone",
		"0 2 * * * for 1h Local": "not a time zone", "0 2 * * * for 9999w": "limit of a year", " for 1h": "not a valid cron",
	} {
		if _, err := schedule.ParseInline(written); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", written, err, want)
		}
	}
}
