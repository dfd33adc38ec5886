// Package schedule says when windows are open. It has no clock of its own.
package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/robfig/cron/v3"
)

const (
	day         = 24 * time.Hour
	maxDuration = 366 * day
)

var longUnits = regexp.MustCompile(`^(?:(\d{1,4})w)?(?:(\d{1,4})d)?(.*)$`)

// ParseDuration reads Go's durations, and days and weeks before them.
func ParseDuration(written string) (time.Duration, error) {
	parts := longUnits.FindStringSubmatch(strings.TrimSpace(written))
	fault := fmt.Errorf("%q is not a duration such as 30m, 12h or 3d", written)
	if parts == nil || parts[0] == "" {
		return 0, fault
	}
	weeks, _ := strconv.Atoi(parts[1])
	days, _ := strconv.Atoi(parts[2])
	var rest time.Duration
	if parts[3] != "" {
		var err error
		rest, err = time.ParseDuration(parts[3])
		if err != nil || rest < 0 {
			return 0, fault
		}
	}
	if weeks*7+days > int(maxDuration/day) || rest > maxDuration-time.Duration(weeks*7+days)*day {
		return 0, fmt.Errorf("%s is more than the limit of a year", written)
	}
	return time.Duration(weeks*7+days)*day + rest, nil
}

// SpellDuration is the short form that ParseDuration reads.
func SpellDuration(d time.Duration) string {
	if d >= 2*day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

var zones sync.Map

// ParseZone reads the name of a time zone. The machine's own is refused, as every replica must agree.
func ParseZone(name string) (*time.Location, error) {
	if known, isKnown := zones.Load(name); isKnown {
		if zone, isZone := known.(*time.Location); isZone {
			return zone, nil
		}
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%q is not a time zone; use a name such as Europe/Berlin or UTC", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// ParseDate reads a day, as its midnight in UTC.
func ParseDate(written string) (time.Time, error) {
	date, err := time.Parse(time.DateOnly, written)
	if err != nil {
		return date, fmt.Errorf("%q is not a date such as 2027-11-22", written)
	}
	return date, nil
}

// Spec is a window as it is written. Only Cron is needed.
type Spec struct{ Cron, Duration, Zone, Margin string }

// ParseInline reads "CRON for DURATION [ZONE]".
func ParseInline(written string) (*Window, error) {
	start, rest, hasDuration := strings.Cut(strings.Join(strings.Fields(written), " ")+" ", " for ")
	words := strings.Fields(rest)
	if len(words) > 2 || hasDuration && len(words) == 0 {
		return nil, fmt.Errorf(`%q is not of the form "CRON for DURATION [ZONE]"`, written)
	}
	words = append(words, "", "")
	return Spec{Cron: start, Duration: words[0], Zone: words[1]}.Parse()
}

// FieldError says which part of a Spec is at fault.
type FieldError struct {
	// Field is spelled as in pawl.yaml.
	Field string
	Err   error
}

func (e *FieldError) Error() string { return e.Err.Error() }

// Parse checks a window. Its error is a FieldError.
func (s Spec) Parse() (*Window, error) {
	fields := strings.Fields(s.Cron)
	w := &Window{spec: s, duration: time.Minute, text: strings.Join(fields, " "), byMinute: s.Duration == ""}
	var err error
	w.starts, err = parseCron(fields)
	if err != nil {
		return nil, &FieldError{"cron", fmt.Errorf("%q is not a valid cron: %w", w.text, err)}
	}
	if s.Duration != "" {
		w.duration, err = ParseDuration(s.Duration)
		w.text += " for " + s.Duration
	} else if fields[0] != "*" {
		err = fmt.Errorf(`%q says when the window opens, and needs a duration too, as in "%[1]s for 4h"`, w.text)
	}
	if err == nil && w.duration == 0 {
		err = errors.New("the window never opens, as its duration is 0")
	}
	if err != nil {
		return nil, &FieldError{"duration", err}
	}
	if s.Zone != "" {
		w.zone, err = ParseZone(s.Zone)
		if err != nil {
			return nil, &FieldError{"timezone", err}
		}
	}
	if s.Margin != "" {
		w.margin, err = ParseDuration(s.Margin)
		if err != nil {
			return nil, &FieldError{"margin", err}
		}
	}
	return w, w.checkOpens()
}

func (w *Window) checkOpens() error {
	// Any year will do, as the search outlasts the leap years' cycle.
	from := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	whole := *w
	whole.margin = 0
	if whole.In(time.UTC).Next(from).IsZero() {
		return &FieldError{"cron", fmt.Errorf("the window never opens: no day fits %q", w.text)}
	}
	if w.margin >= w.duration && w.In(time.UTC).Next(from).IsZero() {
		return &FieldError{"margin", errors.New("the window never opens, as its margin takes all of it")}
	}
	return nil
}

var sundayAsSeven = regexp.MustCompile(`(?i)\b([1-6]|mon|tue|wed|thu|fri|sat)-(?:7|sun)(,|$)`)

func parseCron(fields []string) (*cron.SpecSchedule, error) {
	if len(fields) == 0 || strings.Contains(fields[0], "=") {
		return nil, errors.New("it needs five fields, and its zone goes apart from them")
	}
	written := strings.Join(fields, " ")
	if len(fields) == 5 {
		// The library knows Sunday only as the first day of the week.
		days := strings.Split(sundayAsSeven.ReplaceAllString(strings.Replace(fields[4], "0-7", "0-6", 1), "$1-6,0$2"), ",")
		for i := range days {
			if days[i] == "7" {
				days[i] = "0"
			}
		}
		written = strings.Join(fields[:4], " ") + " " + strings.Join(days, ",")
	}
	parsed, err := cron.ParseStandard(written)
	starts, isCalendar := parsed.(*cron.SpecSchedule)
	if err == nil && !isCalendar {
		err = errors.New("it needs five fields")
	}
	return starts, err
}
