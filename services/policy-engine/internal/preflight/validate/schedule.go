package validate

import (
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zone files.

	"github.com/robfig/cron/v3"
)

var (
	schedule = formatOf(isSchedule, "must be a cron schedule of five fields, or a word such as @daily")
	timeZone = formatOf(isTimeZone, "must be the name of a time zone, such as Europe/Paris")
)

// isSchedule uses the parser that the server uses.
func isSchedule(text string) bool {
	hasZone := strings.HasPrefix(text, "TZ=") || strings.HasPrefix(text, "CRON_TZ=")
	if hasZone && !strings.Contains(text, " ") {
		return false // The parser would panic.
	}
	_, err := cron.ParseStandard(text)
	return err == nil
}

func isTimeZone(text string) bool {
	_, err := time.LoadLocation(text)
	return err == nil && text != "" && !strings.EqualFold(text, "Local")
}
