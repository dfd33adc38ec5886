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

// observeSteps makes one observation an hour, from hour 1, and summarizes the resulting history. A step is a status as
// parseStatus takes it, "gone" for a deleted release, or "-" for an hour in which the cluster was not watched.
func observeSteps(steps string) string {
	var history *pawlv1.HealthHistory
	var timing health.Timing
	for i, step := range strings.Split(steps, ", ") {
		timing.Now = hour(i + 1)
		if step == "-" {
			timing.IsContinuous = false
			continue
		}
		var releases []*pawlv1.ReleaseStatus
		if step != "gone" {
			releases = append(releases, parseStatus(step, i+1))
		}
		history = health.AfterObservation(history, releases, timing)
		timing.LastHeard = timing.Now
		timing.IsContinuous = true
	}
	return summarize(history.GetReleases()[0])
}

// parseStatus takes "HEALTH CHART", followed by any of tag=T, revision=N, since=HOUR, generation=N, previous=CHART,
// commit=C, unapplied, uncounted, and a reason. The revision and the hour default to now.
func parseStatus(step string, now int) *pawlv1.ReleaseStatus {
	words := strings.Fields(step)
	release := &pawlv1.ReleaseStatus{
		Name:      "shop",
		Health:    pawlv1.Health(pawlv1.Health_value["HEALTH_"+words[0]]),
		Version:   words[1],
		Attempted: words[1],
		Revision:  int64(now),
		Since:     timestamppb.New(hour(now)),
	}
	for _, option := range words[2:] {
		key, value, _ := strings.Cut(option, "=")
		number, _ := strconv.Atoi(value)
		switch key {
		case "tag":
			release.Tags = map[string]*pawlv1.Pinned{"api": {Version: value}}
		case "revision":
			release.Revision = int64(number)
		case "since":
			release.Since = timestamppb.New(hour(number))
		case "generation":
			release.Generation = int64(number)
		case "unapplied":
			release.Unapplied = []string{"api"}
		case "uncounted":
			release.PausesSoak = true
		case "commit":
			release.Commits = &pawlv1.ReportedCommits{Ids: []string{value}, ApplyId: release.GetRevision()}
		case "previous":
			release.Previous = value
		default:
			release.Reason = option
		}
	}
	return release
}

// summarize lists the healthy periods as "VERSION START-END", and then the failures as "VERSION broke GOOD".
func summarize(release *pawlv1.ReleaseHealth) string {
	var parts []string
	for _, period := range release.GetHealthyPeriods() {
		end := ""
		if period.GetEnd() != nil {
			end = strconv.Itoa(period.GetEnd().AsTime().Hour())
		}
		start := period.GetStart().AsTime().Hour()
		parts = append(parts, fmt.Sprintf("%s %d-%s", period.GetVersion().GetVersion(), start, end))
	}
	for _, failure := range release.GetFailures() {
		part := fmt.Sprintf("%s broke %s", failure.GetVersion().GetVersion(), failure.GetGood().GetVersion())
		parts = append(parts, strings.TrimSpace(part))
	}
	return strings.Join(parts, ", ")
}

func TestHealthyPeriodsAndFailures(t *testing.T) {
	for _, c := range []struct{ name, steps, want string }{
		{"an upgrade", "HEALTHY A, PROGRESSING A, HEALTHY B", "A 1-2, B 3-"},
		{"a reconcile does not end a period", "HEALTHY A, PROGRESSING A, HEALTHY A", "A 1-"},
		{"not being ready ends a period", "HEALTHY A, NOT_READY A, HEALTHY A", "A 1-2, A 3-"},
		{"unknown time is left out", "HEALTHY A, UNKNOWN A uncounted, UNKNOWN A uncounted, HEALTHY A", "A 3-"},
		{"unknown is no failure", "HEALTHY A, UNKNOWN B uncounted", "A 1-2"},
		{"a failure after unknown health", "HEALTHY A, UNKNOWN A uncounted, FAILED B", "A 1-2, B broke A"},
		{"a commit that is not applied", "HEALTHY A commit=x, HEALTHY A revision=1 commit=y", "A 1-, x 1-"},
		{"a commit that is applied", "HEALTHY A commit=x, HEALTHY A commit=y", "A 1-, x 1-2, y 2-"},
		{"a commit that fails", "HEALTHY A commit=x, FAILED A commit=y", "A 1-2, x 1-2, y broke x"},
		{"a failure without a sync", "HEALTHY A commit=x, FAILED A revision=1 commit=y", "A 1-2, x 1-2"},
		{"degraded an hour after the upgrade", "HEALTHY A, HEALTHY B, FAILED B Degraded", "A 1-2, B 2-3"},
		{"a deletion ends a period", "HEALTHY A, gone, HEALTHY A", "A 1-2, A 3-"},
		{"the cluster's time counts in the first observation", "-, -, HEALTHY A since=1", "A 1-"},
		{"the cluster's time is ignored while Pawl watches", "HEALTHY A, HEALTHY B since=0", "A 1-2, B 2-"},
		{"the cluster's time is ignored in the future", "HEALTHY A since=9", "A 1-"},
		{"an outage with no change", "HEALTHY A, -, -, HEALTHY A since=1", "A 1-"},
		{"an outage that may hide a break", "HEALTHY A, -, -, HEALTHY A since=3", "A 1-1, A 3-"},
		{"an upgrade in an outage", "HEALTHY A, HEALTHY A, -, -, HEALTHY B since=4", "A 1-2, B 4-"},
		{"a failed upgrade", "HEALTHY A, PROGRESSING A, FAILED B, PROGRESSING A, FAILED B", "A 1-2, B broke A"},
		{"a successful retry clears the failure", "HEALTHY A, FAILED B, HEALTHY B", "A 1-2, B 3-"},
		{"a failure outlasts a return to the old version", "HEALTHY A, FAILED B, HEALTHY A", "A 1-2, A 3-, B broke A"},
		{"failing already", "HEALTHY A, FAILED A, PROGRESSING A, FAILED B", "A 1-2"},
		{"not ready already", "NOT_READY A, FAILED B previous=A", ""},
		{
			"not ready on the way to failing",
			"HEALTHY A generation=1, NOT_READY A generation=2, FAILED B generation=2",
			"A 1-2, B broke A",
		},
		{
			"not ready before the spec that failed",
			"HEALTHY A generation=1, NOT_READY A generation=2, NOT_READY A generation=3, FAILED B generation=3",
			"A 1-2",
		},
		{"the version ran well during an outage", "HEALTHY A, -, FAILED B previous=B", "A 1-1"},
		{"a ConfigMap newer than the release", "HEALTHY A tag=y unapplied, HEALTHY A tag=y", "A 1-, y 2-"},
		{"a second bad version", "HEALTHY A, FAILED B, FAILED C", "A 1-2, B broke A"},
		{"failed in the first observation", "FAILED B previous=A", "B broke A"},
		{"a failed install blames no version", "FAILED B InstallFailed", ""},
		{"only what has changed is blamed", "HEALTHY A tag=x, FAILED A tag=y", "A 1-2, x 1-2, y broke x"},
		{"a tag outlasts its chart", "HEALTHY A tag=x, PROGRESSING A tag=x, HEALTHY B tag=x", "A 1-2, x 1-, B 3-"},
		{
			"a ConfigMap's tag waits for Helm",
			"HEALTHY A tag=x, HEALTHY A tag=y revision=1, HEALTHY A tag=y",
			"A 1-, x 1-3, y 3-",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := observeSteps(c.steps); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAlertsInAnyOrder(t *testing.T) {
	for _, c := range []struct{ name, events, want string }{
		{
			"tests fail after the upgrade",
			"HEALTHY A, HEALTHY B UpgradeSucceeded, FAILED B TestFailed",
			"A 1-2, B 2-3, B broke A",
		},
		{"a late success", "HEALTHY A, FAILED B, HEALTHY B since=1", "A 1-2, B broke A"},
		{"a success in the same second", "HEALTHY A, FAILED B, HEALTHY B since=2", "A 1-2, B broke A"},
		{
			"a rollback in the same second",
			"HEALTHY A, FAILED B, FAILED A RollbackSucceeded since=2, FAILED C",
			"A 1-2, B broke A, C broke",
		},
		{"a rollback before its cause", "HEALTHY A, FAILED A RollbackSucceeded, FAILED B since=1", "A 1-2, B broke A"},
		{"a repeat", "HEALTHY A, HEALTHY A since=1", "A 1-"},
		{"a rollback is not a success", "HEALTHY A, FAILED B, FAILED A RollbackSucceeded", "A 1-2, B broke A"},
		{
			"a failure after a rollback is blamed",
			"HEALTHY A, FAILED B, FAILED A RollbackSucceeded, FAILED C",
			"A 1-2, B broke A, C broke",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			var history *pawlv1.HealthHistory
			for i, step := range strings.Split(c.events, ", ") {
				// An event has no revision. A rollback names no attempted version, and a failure no deployed version.
				event := parseStatus(step, i+1)
				event.Revision = 0
				if event.GetReason() == "RollbackSucceeded" {
					event.Attempted = ""
				} else if event.GetHealth() == pawlv1.Health_HEALTH_FAILED {
					event.Version = ""
				}
				history = health.AfterAlert(history, event, hour(i+1))
			}
			if got := summarize(history.GetReleases()[0]); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAVersionThatDegradesWithinMinutesIsBlamed(t *testing.T) {
	var history *pawlv1.HealthHistory
	for i, step := range []string{"HEALTHY A", "PROGRESSING A", "HEALTHY B", "PROGRESSING B", "FAILED B Degraded"} {
		timing := health.Timing{Now: hour(1).Add(time.Duration(i) * 6 * time.Minute), IsContinuous: true}
		history = health.AfterObservation(history, []*pawlv1.ReleaseStatus{parseStatus(step, i+1)}, timing)
	}
	if got := summarize(history.GetReleases()[0]); !strings.HasSuffix(got, "B broke A") {
		t.Errorf("got %q", got)
	}
}
