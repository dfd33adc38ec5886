package renovate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
)

// period is some whole hours of some days, as the fields of a cron expression.
type period struct{ hours, days, months, weekdays string }

func isAnyTime(schedule *node) bool {
	entries := schedule.texts()
	return len(entries) == 0 || entries[0] == "" || entries[0] == "at any time"
}

// cronOf returns a cron expression that is open only while one of a schedule's entries is. It returns "" if it can
// read no entry. isExact is false if the expression leaves out some of the schedule.
func cronOf(entries []string) (cron string, isExact bool) {
	var union *period
	isExact = true
	for _, entry := range entries {
		next, ok := parsePeriod(entry)
		switch {
		case !ok:
			isExact = false
		case union == nil:
			union = &next
		case !union.add(next):
			isExact = false
		}
	}
	if union == nil {
		return "", false
	}
	return strings.Join([]string{"*", union.hours, union.days, union.months, union.weekdays}, " "), isExact
}

// add widens the period by another, and reports whether one cron expression can say that.
func (p *period) add(other period) bool {
	switch {
	case p.days != other.days || p.months != other.months:
		return false
	case p.weekdays == other.weekdays:
		p.hours = joinFields(p.hours, other.hours)
	case p.hours == other.hours:
		p.weekdays = joinFields(p.weekdays, other.weekdays)
	default:
		return false
	}
	return true
}

func joinFields(a, b string) string {
	if a == "*" || b == "*" {
		return "*"
	}
	return strings.Join(lists.Set(strings.Split(a+","+b, ",")), ",")
}

func parsePeriod(entry string) (period, bool) {
	var p period
	var ok bool
	if fields := strings.Fields(entry); len(fields) == 5 && fields[0] == "*" {
		p = period{hours: fields[1], days: fields[2], months: fields[3], weekdays: fields[4]}
		ok = true
	} else {
		p, ok = parseWords(entry)
	}
	// Given both a day of the month and a weekday, Renovate requires both, and a window accepts either.
	return p, ok && (p.days == "*" || p.weekdays == "*")
}

var (
	weekdayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

	phrase = regexp.MustCompile(`^(?:` +
		`(after|before) (\d\d?)(?::00)? ?(am|pm)?|` +
		`(?:every|on) (weekday|weekend|day)s?|` +
		`(?:(?:every|on) )?(sun|mon|tue|wed|thu|fri|sat)(?:[a-z]*day)?s?|` +
		`(on the (?:first|1st) day of the month)|` +
		`and)(?: |$)`)
	weekdaysOf = map[string]string{"weekday": "1-5", "weekend": "0,6", "day": "*"}
)

// parseWords reads the common phrases of Renovate's older syntax, such as "after 10pm and before 5am every weekday".
func parseWords(entry string) (period, bool) {
	rest := strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(entry, ",", " "))), " ")
	if rest == "monthly" || rest == "every month" {
		rest = "before 5am on the first day of the month"
	}
	p := period{days: "*", months: "*", weekdays: "*"}
	bounds := map[string]int{"after": 0, "before": 24}
	var weekdays []string
	for rest != "" {
		groups := phrase.FindStringSubmatch(rest)
		if groups == nil {
			return p, false
		}
		rest = rest[len(groups[0]):]
		switch {
		case groups[1] != "":
			bounds[groups[1]] = hourOf(groups[2], groups[3])
		case groups[4] != "":
			weekdays = append(weekdays, weekdaysOf[groups[4]])
		case groups[5] != "":
			weekdays = append(weekdays, strconv.Itoa(slices.Index(weekdayNames, groups[5])))
		case groups[6] != "":
			p.days = "1"
		}
	}
	if len(weekdays) > 0 {
		p.weekdays = joinFields(weekdays[0], strings.Join(weekdays, ","))
	}
	p.hours = hoursBetween(bounds["after"], bounds["before"])
	return p, p.hours != "" && strings.TrimSpace(entry) != ""
}

func hourOf(digits, half string) int {
	hour, _ := strconv.Atoi(digits) // the phrase has only digits there
	switch half {
	case "am":
		return hour % 12
	case "pm":
		return hour%12 + 12
	}
	return hour
}

// hoursBetween returns a cron field for the hours from start until end, or "" if there are none.
func hoursBetween(start, end int) string {
	switch {
	case start == end || start > 23 || end > 24:
		return ""
	case start == 0 && end == 24:
		return "*"
	case end == 0:
		return fmt.Sprintf("%d-23", start)
	case start < end:
		return fmt.Sprintf("%d-%d", start, end-1)
	}
	return fmt.Sprintf("0-%d,%d-23", end-1, start)
}

const (
	day  = 24 * time.Hour
	year = 365 * day
)

var (
	agePart  = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-zA-Z]+)[ ,]*`)
	ageUnits = map[string]time.Duration{
		"second": time.Second, "sec": time.Second, "s": time.Second,
		"minute": time.Minute, "min": time.Minute, "m": time.Minute,
		"hour": time.Hour, "hr": time.Hour, "h": time.Hour,
		"day": day, "d": day, "week": 7 * day, "w": 7 * day,
		"month": 31 * day, "M": 31 * day, "year": year, "y": year,
	}
)

// parseAge reads a duration such as "3 days" or "1 week 2 days". It reports false for one that minAge cannot hold.
func parseAge(written string) (time.Duration, bool) {
	rest := strings.TrimSpace(written)
	if rest == "0" || rest == "false" {
		return 0, true
	}
	total := 0.0
	for rest != "" {
		groups := agePart.FindStringSubmatch(rest)
		if groups == nil {
			return 0, false
		}
		rest = rest[len(groups[0]):]
		name := groups[2]
		if len(name) > 2 {
			name = strings.TrimSuffix(strings.ToLower(name), "s")
		}
		count, err := strconv.ParseFloat(groups[1], 64)
		if err != nil || ageUnits[name] == 0 {
			return 0, false
		}
		total += count * float64(ageUnits[name])
	}
	return time.Duration(total), total <= float64(year)
}
