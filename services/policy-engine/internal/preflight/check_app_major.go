package preflight

import (
	"fmt"
	"regexp"
	"strconv"
)

// appMajorPattern captures the major of an appVersion. A longer number is a year or a build, and not a major.
var appMajorPattern = regexp.MustCompile(`^[vV]?(\d{1,3})($|\.)`)

// checkAppMajor notes a new major of the application, which a chart may bring in a minor or a patch of its own.
func (r *run) checkAppMajor() {
	if r.current == nil {
		return
	}
	from := r.current.chart.Subject().AppVersion()
	to := r.candidate.chart.Subject().AppVersion()
	fromMajor, hasFromMajor := appMajor(from)
	toMajor, hasToMajor := appMajor(to)
	if hasFromMajor && hasToMajor && toMajor > fromMajor {
		r.note(AppMajor, fmt.Sprintf("the chart's appVersion moves to a new major, from %s to %s",
			shortenChartText(from), shortenChartText(to)))
	}
}

func appMajor(appVersion string) (major int, hasMajor bool) {
	match := appMajorPattern.FindStringSubmatch(appVersion)
	if match == nil {
		return 0, false
	}
	major, err := strconv.Atoi(match[1])
	return major, err == nil
}
