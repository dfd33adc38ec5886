package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Window is a recurring period. It opens at the times of a cron expression, and stays open for a duration.
type Window struct {
	starts   *cron.SpecSchedule
	duration time.Duration
	// margin is how long before its end the window counts as closed, to leave Flux time to apply a commit.
	margin time.Duration
	// zone is nil if each cluster's own time zone applies.
	zone *time.Location
	// byMinute is true if no duration was given. The window is then open during each minute that the cron matches.
	byMinute bool

	// text is the cron and the duration, for messages.
	text string
	spec Spec
}

// Spec is a window as it is written. Only Cron is required.
type Spec struct{ Cron, Duration, Zone, Margin string }

// The fields of a Spec, by their keys in pawl.yaml.
const (
	FieldCron     = "cron"
	FieldDuration = "duration"
	FieldTimezone = "timezone"
	FieldMargin   = "margin"
)

// FieldError is an error in one field of a Spec.
type FieldError struct {
	// Field is FieldCron, FieldDuration, FieldTimezone or FieldMargin.
	Field string
	Err   error
}

func (e *FieldError) Error() string { return e.Err.Error() }

func (e *FieldError) Unwrap() error { return e.Err }

// ErrNeverOpens is the cause of the error for a window that is well formed, but is never open.
var ErrNeverOpens = errors.New("the window never opens")

// ParseInline parses a window that is written as "CRON for DURATION [ZONE]".
func ParseInline(written string) (*Window, error) {
	// The final space lets a trailing "for" be found, and so be refused.
	normalized := strings.Join(strings.Fields(written), " ") + " "
	expression, rest, hasFor := strings.Cut(normalized, " for ")
	spec := Spec{Cron: expression}
	switch words := strings.Fields(rest); {
	case !hasFor:
	case len(words) == 1:
		spec.Duration = words[0]
	case len(words) == 2:
		spec.Duration = words[0]
		spec.Zone = words[1]
	default:
		return nil, fmt.Errorf(`%q is not of the form "CRON for DURATION [ZONE]"`, written)
	}
	return spec.Parse()
}

// Parse validates the spec and returns its window. Any error is a *FieldError.
func (s Spec) Parse() (*Window, error) {
	cronFields := strings.Fields(s.Cron)
	w := &Window{spec: s, text: strings.Join(cronFields, " "), byMinute: s.Duration == ""}
	var err error
	w.starts, err = parseCron(cronFields)
	if err != nil {
		return nil, &FieldError{Field: FieldCron, Err: fmt.Errorf("%q is not a valid cron: %w", w.text, err)}
	}
	w.duration, err = parseWindowDuration(s.Duration, cronFields)
	if err != nil {
		return nil, &FieldError{Field: FieldDuration, Err: err}
	}
	if s.Duration != "" {
		w.text += " for " + s.Duration
	}
	if s.Zone != "" {
		w.zone, err = ParseZone(s.Zone)
		if err != nil {
			return nil, &FieldError{Field: FieldTimezone, Err: err}
		}
	}
	if s.Margin != "" {
		w.margin, err = ParseDuration(s.Margin)
		if err != nil {
			return nil, &FieldError{Field: FieldMargin, Err: err}
		}
	}
	return w, w.checkOpens()
}

// parseWindowDuration returns how long a window stays open after each start. The duration may be left out only if the
// cron matches every minute of its hours. Each start then lasts a minute.
func parseWindowDuration(written string, cronFields []string) (time.Duration, error) {
	if written == "" {
		if cronFields[0] != "*" {
			return 0, fmt.Errorf(`%q says when the window opens, and needs a duration too, as in "%[1]s for 4h"`,
				strings.Join(cronFields, " "))
		}
		return time.Minute, nil
	}
	duration, err := ParseDuration(written)
	if err != nil {
		return 0, err
	}
	if duration == 0 {
		return 0, fmt.Errorf("%w, as its duration is 0", ErrNeverOpens)
	}
	return duration, nil
}

// checkOpens returns an error if no day matches the cron, or if the margin leaves nothing of any opening.
func (w *Window) checkOpens() error {
	// Any start will do, because the search covers a whole cycle of leap years.
	from := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	withoutMargin := *w
	withoutMargin.margin = 0
	if withoutMargin.In(time.UTC).Next(from).IsZero() {
		return &FieldError{Field: FieldCron, Err: fmt.Errorf("%w: no day fits %q", ErrNeverOpens, w.text)}
	}
	if w.margin >= w.duration && w.In(time.UTC).Next(from).IsZero() {
		return &FieldError{Field: FieldMargin, Err: fmt.Errorf("%w, as its margin takes all of it", ErrNeverOpens)}
	}
	return nil
}

func parseCron(fields []string) (*cron.SpecSchedule, error) {
	// The cron library would accept a prefix such as TZ=UTC.
	if len(fields) == 0 || strings.Contains(fields[0], "=") {
		return nil, errors.New("it needs five fields, and a time zone must be given separately")
	}
	expression := strings.Join(fields, " ")
	if len(fields) == 5 {
		expression = strings.Join(fields[:4], " ") + " " + sundayAsZero(fields[4])
	}
	parsed, err := cron.ParseStandard(expression)
	if err != nil {
		return nil, err
	}
	starts, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("it needs five fields") // The expression is an interval, such as "@every 1h".
	}
	return starts, nil
}

var rangeToSunday = regexp.MustCompile(`(?i)\b([1-6]|mon|tue|wed|thu|fri|sat)-(?:7|sun)(,|$)`)

// sundayAsZero rewrites a weekday field that has Sunday as day 7 or at the end of a range. The cron library knows
// Sunday only as day 0, so FRI-SUN becomes FRI-6,0.
func sundayAsZero(weekdays string) string {
	weekdays = strings.Replace(weekdays, "0-7", "0-6", 1)
	weekdays = rangeToSunday.ReplaceAllString(weekdays, "$1-6,0$2")
	items := strings.Split(weekdays, ",")
	for i, item := range items {
		if item == "7" {
			items[i] = "0"
		}
	}
	return strings.Join(items, ",")
}
