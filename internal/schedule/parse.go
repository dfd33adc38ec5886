// Package schedule parses update windows, and works out when they are open. It never reads the clock: the caller
// passes the time in.
package schedule

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // A container may have no zone files.
)

const (
	day         = 24 * time.Hour
	maxDuration = 366 * day
)

// weeksAndDays splits a duration into its weeks, its days, and the rest.
var weeksAndDays = regexp.MustCompile(`^(?:(\d{1,4})w)?(?:(\d{1,4})d)?(.*)$`)

// ParseDuration parses a Go duration that may start with weeks and days, such as 1w2d3h. The limit is a year.
func ParseDuration(written string) (time.Duration, error) {
	groups := weeksAndDays.FindStringSubmatch(strings.TrimSpace(written))
	if groups == nil || groups[0] == "" {
		return 0, invalidDuration(written)
	}
	// A group that is empty counts as 0.
	weeks, _ := strconv.Atoi(groups[1])
	days, _ := strconv.Atoi(groups[2])
	rest, err := time.ParseDuration(cmp.Or(groups[3], "0"))
	if err != nil || rest < 0 {
		return 0, invalidDuration(written)
	}
	wholeDays := time.Duration(weeks*7+days) * day
	if wholeDays > maxDuration || rest > maxDuration-wholeDays {
		return 0, fmt.Errorf("%s is more than the limit of a year", written)
	}
	return wholeDays + rest, nil
}

func invalidDuration(written string) error {
	return fmt.Errorf("%q is not a duration such as 30m, 12h or 3d", written)
}

// FormatDuration formats a duration in a short form that ParseDuration accepts, such as 3d or 1h30m.
func FormatDuration(d time.Duration) string {
	if d >= 2*day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	withoutZeroSeconds := strings.Replace(d.String(), "m0s", "m", 1)
	return strings.Replace(withoutZeroSeconds, "h0m", "h", 1)
}

// zoneCache maps the name of a time zone to its *time.Location.
var zoneCache sync.Map

// ParseZone loads a time zone by name. It refuses the machine's local zone, because all replicas must agree on times.
func ParseZone(name string) (*time.Location, error) {
	cached, _ := zoneCache.Load(name)
	if zone, ok := cached.(*time.Location); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%q is not a time zone; use a name such as Europe/Berlin or UTC", name)
	}
	zoneCache.Store(name, zone)
	return zone, nil
}

// ParseDate parses a date such as 2027-11-22, and returns its midnight in UTC.
func ParseDate(written string) (time.Time, error) {
	date, err := time.Parse(time.DateOnly, written)
	if err != nil {
		return date, fmt.Errorf("%q is not a date such as 2027-11-22", written)
	}
	return date, nil
}
