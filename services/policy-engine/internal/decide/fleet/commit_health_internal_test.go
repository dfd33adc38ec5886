package fleet

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
)

func atHour(hour int) *timestamppb.Timestamp {
	return timestamppb.New(time.Date(2027, 1, 4, hour, 0, 0, 0, time.UTC))
}

func pinnedAt(version string) *pawlv1.Pinned { return &pawlv1.Pinned{Version: version} }

// fourCommits is a branch whose commits a and b have the version 1, and whose commits c and d have 2 since hour 5.
var fourCommits = commitVersions{
	positions: map[string]int{"a": 0, "b": 1, "c": 2, "d": 3},
	moves:     []placedMove{{Move: &pawlv1.Move{From: pinnedAt("1"), To: pinnedAt("2"), Time: atHour(5)}, position: 2}},
	current:   pinnedAt("2"),
	isChart:   true,
}

// reportedHealth builds a health history of commits, step by step.
type reportedHealth struct{ *pawlv1.ReleaseHealth }

func reportOf(health pawlv1.Health, commits ...string) reportedHealth {
	reported := &pawlv1.ReportedCommits{Ids: commits, IsCompared: health == pawlv1.Health_HEALTH_HEALTHY}
	return reportedHealth{&pawlv1.ReleaseHealth{Status: &pawlv1.ReleaseStatus{Health: health, Commits: reported}}}
}

// healthy adds a period, which is open if end is 0.
func (r reportedHealth) healthy(commit string, start, end int, follows bool) reportedHealth {
	period := &pawlv1.HealthyPeriod{Field: observation.CommitField, Version: pinnedAt(commit), Start: atHour(start)}
	period.Follows = follows
	if end > 0 {
		period.End = atHour(end)
	}
	r.HealthyPeriods = append(r.HealthyPeriods, period)
	r.Good = map[string]*pawlv1.Pinned{observation.CommitField: pinnedAt(commit)}
	return r
}

func (r reportedHealth) failed(commit, good string, hour int) reportedHealth {
	r.Failures = append(r.Failures, &pawlv1.UpgradeFailure{
		Field: observation.CommitField, Version: pinnedAt(commit), Good: pinnedAt(good), Time: atHour(hour),
	})
	return r
}

func summarizeHealth(health *pawlv1.ReleaseHealth) string {
	parts := []string{text.Word(health.GetStatus().GetHealth(), "HEALTH_") + " at " + health.GetStatus().GetVersion()}
	for _, period := range health.GetHealthyPeriods() {
		parts = append(parts, fmt.Sprintf("%s %d-%d",
			period.GetVersion().GetVersion(), period.GetStart().AsTime().Hour(), period.GetEnd().AsTime().Hour()))
	}
	for _, failure := range health.GetFailures() {
		parts = append(parts, failure.GetVersion().GetVersion()+" broke "+failure.GetGood().GetVersion())
	}
	return strings.Join(parts, ", ")
}

func TestTheHealthOfCommitsBecomesThatOfVersions(t *testing.T) {
	const healthy, failed = pawlv1.Health_HEALTH_HEALTHY, pawlv1.Health_HEALTH_FAILED
	for _, c := range []struct {
		name     string
		reported reportedHealth
		want     string
	}{
		{"the cluster is behind git", reportOf(healthy, "b").healthy("a", 1, 0, false), "healthy at 1, 1 1-0"},
		{
			"an upgrade",
			reportOf(healthy, "d").healthy("a", 1, 6, false).healthy("c", 7, 0, true),
			"healthy at 2, 1 1-6, 2 7-0",
		},
		{
			"new values only pause the soak",
			reportOf(healthy, "d").healthy("c", 6, 8, false).healthy("d", 9, 0, true),
			"healthy at 2, 2 7-0",
		},
		{
			"a break between two commits",
			reportOf(healthy, "d").healthy("c", 6, 8, false).healthy("d", 9, 0, false),
			"healthy at 2, 2 6-8, 2 9-0",
		},
		{"no sync is needed", reportOf(healthy, "c").healthy("a", 1, 0, false), "healthy at 2, 1 1-5, 2 5-0"},
		{"a commit of another branch", reportOf(healthy, "x").healthy("x", 1, 0, false), "unknown at "},
		{"a commit that has changed nothing", reportOf(healthy, "x").healthy("c", 6, 0, false), "healthy at 2, 2 6-0"},
		{"another repository", reportOf(healthy, "c", "x").healthy("c x", 6, 0, false), "healthy at 2, 2 6-0"},
		{"two commits that disagree", reportOf(healthy, "a", "c").healthy("a c", 6, 0, false), "unknown at "},
		{
			"a failed upgrade",
			reportOf(failed, "d").healthy("a", 1, 6, false).failed("d", "a", 6),
			"failed at 1, 1 1-6, 2 broke 1",
		},
		{"values that fail", reportOf(failed, "d").healthy("c", 6, 7, false).failed("d", "c", 7), "failed at 2, 2 6-7"},
		{"a failure after an unknown commit", reportOf(failed, "d").failed("d", "x", 7), "failed at "},
		{
			"new values mend a failed version",
			reportOf(healthy, "d").failed("c", "a", 6).healthy("d", 7, 0, false),
			"healthy at 2, 2 7-0",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := summarizeHealth(fourCommits.translate(c.reported.ReleaseHealth, observation.ChartField))
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
