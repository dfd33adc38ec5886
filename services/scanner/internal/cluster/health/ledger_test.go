package health_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/health"
)

func hour(n int) time.Time { return time.Date(2027, 1, 4, n, 0, 0, 0, time.UTC) }

// play takes one step an hour, from 1. A step is "HEALTH CHART [tag=T] [revision=N] [since=HOUR]", "gone", or "-" for an hour that nobody watched.
func play(steps string) string {
	var kept *pawlv1.HealthHistory
	var visit health.Visit
	for i, step := range strings.Split(steps, ", ") {
		visit.Now = hour(i + 1)
		if step == "-" {
			visit.IsContinuous = false
			continue
		}
		var releases []*pawlv1.ReleaseStatus
		if step != "gone" {
			releases = append(releases, running(step, i+1))
		}
		kept = health.Observe(kept, releases, visit)
		visit.LastHeard = visit.Now
		visit.IsContinuous = true
	}
	return spell(kept.GetReleases()[0])
}

func running(step string, now int) *pawlv1.ReleaseStatus {
	words := strings.Fields(step)
	r := &pawlv1.ReleaseStatus{Name: "shop", Health: pawlv1.Health(pawlv1.Health_value["HEALTH_"+words[0]]), Version: words[1], Attempted: words[1], Revision: int64(now), Since: timestamppb.New(hour(now))}
	for _, option := range words[2:] {
		key, value, _ := strings.Cut(option, "=")
		switch number, _ := strconv.Atoi(value); key {
		case "tag":
			r.Tags = map[string]*pawlv1.Pinned{"api": {Version: value}}
		case "revision":
			r.Revision = int64(number)
		case "since":
			r.Since = timestamppb.New(hour(number))
		case "generation":
			r.Generation = int64(number)
		case "unapplied":
			r.Unapplied = []string{"api"}
		case "previous":
			r.Previous = value
		default:
			r.Reason = option
		}
	}
	return r
}

func spell(c *pawlv1.ReleaseHealth) string {
	var parts []string
	for _, s := range c.GetHealthyPeriods() {
		end := ""
		if s.GetEnd() != nil {
			end = strconv.Itoa(s.GetEnd().AsTime().Hour())
		}
		parts = append(parts, fmt.Sprintf("%s %d-%s", s.GetVersion().GetVersion(), s.GetStart().AsTime().Hour(), end))
	}
	for _, f := range c.GetFailures() {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s broke %s", f.GetVersion().GetVersion(), f.GetGood().GetVersion())))
	}
	return strings.Join(parts, ", ")
}

func TestSoakAndBlame(t *testing.T) {
	for name, c := range map[string]struct{ steps, want string }{
		"an upgrade":                          {"HEALTHY A, PROGRESSING A, HEALTHY B", "A 1-2, B 3-"},
		"a reconcile is no break":             {"HEALTHY A, PROGRESSING A, HEALTHY A", "A 1-"},
		"a fault is":                          {"HEALTHY A, NOT_READY A, HEALTHY A", "A 1-2, A 3-"},
		"as is being deleted":                 {"HEALTHY A, gone, HEALTHY A", "A 1-2, A 3-"},
		"the cluster's word at first sight":   {"-, -, HEALTHY A since=1", "A 1-"},
		"but not for a time that was watched": {"HEALTHY A, HEALTHY B since=0", "A 1-2, B 2-"},
		"nor for the future":                  {"HEALTHY A since=9", "A 1-"},
		"an outage with no change":            {"HEALTHY A, -, -, HEALTHY A since=1", "A 1-"},
		"an outage that may hide a break":     {"HEALTHY A, -, -, HEALTHY A since=3", "A 1-1, A 3-"},
		"an upgrade in an outage":             {"HEALTHY A, HEALTHY A, -, -, HEALTHY B since=4", "A 1-2, B 4-"},
		"a failed upgrade":                    {"HEALTHY A, PROGRESSING A, FAILED B, PROGRESSING A, FAILED B", "A 1-2, B broke A"},
		"that a retry mends":                  {"HEALTHY A, FAILED B, HEALTHY B", "A 1-2, B 3-"},
		"that stays on record":                {"HEALTHY A, FAILED B, HEALTHY A", "A 1-2, A 3-, B broke A"},
		"failing already":                     {"HEALTHY A, FAILED A, PROGRESSING A, FAILED B", "A 1-2"},
		"not ready already":                   {"NOT_READY A, FAILED B previous=A", ""},
		"not ready on the way to failing":     {"HEALTHY A generation=1, NOT_READY A generation=2, FAILED B generation=2", "A 1-2, B broke A"},
		"not ready before that spec":          {"HEALTHY A generation=1, NOT_READY A generation=2, NOT_READY A generation=3, FAILED B generation=3", "A 1-2"},
		"it ran while nobody watched":         {"HEALTHY A, -, FAILED B previous=B", "A 1-1"},
		"a ConfigMap newer than the release":  {"HEALTHY A tag=y unapplied, HEALTHY A tag=y", "A 1-, y 2-"},
		"a second bad version":                {"HEALTHY A, FAILED B, FAILED C", "A 1-2, B broke A"},
		"failed at first sight":               {"FAILED B previous=A", "B broke A"},
		"an install is no upgrade":            {"FAILED B InstallFailed", ""},
		"only what has changed is blamed":     {"HEALTHY A tag=x, FAILED A tag=y", "A 1-2, x 1-2, y broke x"},
		"a tag outlasts its chart":            {"HEALTHY A tag=x, PROGRESSING A tag=x, HEALTHY B tag=x", "A 1-2, x 1-, B 3-"},
		"a ConfigMap's tag waits for Helm":    {"HEALTHY A tag=x, HEALTHY A tag=y revision=1, HEALTHY A tag=y", "A 1-, x 1-3, y 3-"},
	} {
		if got := play(c.steps); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestAlertsInAnyOrder(t *testing.T) {
	for name, c := range map[string]struct{ events, want string }{
		"tests fail after the upgrade":  {"HEALTHY A, HEALTHY B UpgradeSucceeded, FAILED B TestFailed", "A 1-2, B 2-3, B broke A"},
		"a late success":                {"HEALTHY A, FAILED B, HEALTHY B since=1", "A 1-2, B broke A"},
		"in the same second":            {"HEALTHY A, FAILED B, HEALTHY B since=2", "A 1-2, B broke A"},
		"a rollback in the same second": {"HEALTHY A, FAILED B, FAILED A RollbackSucceeded since=2, FAILED C", "A 1-2, B broke A, C broke"},
		"a rollback before its cause":   {"HEALTHY A, FAILED A RollbackSucceeded, FAILED B since=1", "A 1-2, B broke A"},
		"a repeat":                      {"HEALTHY A, HEALTHY A since=1", "A 1-"},
		"a rollback is no success":      {"HEALTHY A, FAILED B, FAILED A RollbackSucceeded", "A 1-2, B broke A"},
		"nor was it failing already":    {"HEALTHY A, FAILED B, FAILED A RollbackSucceeded, FAILED C", "A 1-2, B broke A, C broke"},
	} {
		var kept *pawlv1.HealthHistory
		for i, step := range strings.Split(c.events, ", ") {
			event := running(step, i+1)
			event.Revision = 0
			if event.GetReason() == "RollbackSucceeded" {
				event.Attempted = ""
			} else if event.GetHealth() == pawlv1.Health_HEALTH_FAILED {
				event.Version = ""
			}
			kept = health.Alert(kept, event, hour(i+1))
		}
		if got := spell(kept.GetReleases()[0]); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
