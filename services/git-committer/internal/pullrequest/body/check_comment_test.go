package body

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

func checkedRelease(to string, change func(*pawlv1.Comparison)) *pawlv1.HeadCheckResult {
	comparison := &pawlv1.Comparison{
		Release:   &pawlv1.ReleaseRef{Cluster: "prod", Namespace: "web", Name: "shop"},
		From:      "1.0.0",
		To:        to,
		Preflight: pawlv1.Preflight_PREFLIGHT_PASSED,
	}
	change(comparison)
	return &pawlv1.HeadCheckResult{Comparisons: []*pawlv1.Comparison{comparison}}
}

func TestTheVerdictOfACheckComment(t *testing.T) {
	at := problem.At("a.yaml", 1)
	isUnverified := func(c *pawlv1.Comparison) { c.Unverified = []string{"no chart"} }
	isBlocked := func(c *pawlv1.Comparison) { c.Findings = []*pawlv1.Finding{{Check: "render", Blocking: true}} }
	unseen := &pawlv1.ManifestChanges{Unseen: []*pawlv1.Problem{problem.Warning(at, "remote")}}
	cases := []struct {
		result *pawlv1.HeadCheckResult
		want   string
	}{
		{&pawlv1.HeadCheckResult{}, "no effect on any cluster"},
		{&pawlv1.HeadCheckResult{Error: "no such commit"}, "not checked"},
		{&pawlv1.HeadCheckResult{Problems: []*pawlv1.Problem{problem.Error(at, "bad")}}, "fails"},
		{&pawlv1.HeadCheckResult{Problems: []*pawlv1.Problem{problem.Warning(at, "odd")}}, "not fully checked"},
		{&pawlv1.HeadCheckResult{Manifests: unseen}, "not fully checked"},
		{checkedRelease("1.1.0", func(*pawlv1.Comparison) {}), "passes"},
		{checkedRelease("1.1.0", isBlocked), "fails"},
		{checkedRelease("1.1.0", isUnverified), "not fully checked"},
		{checkedRelease("", isUnverified), "may lose data"},
	}
	for _, c := range cases {
		if got := RenderCheckComment("", c.result, 5000); !strings.HasPrefix(got, "### Pawl check: "+c.want+"\n") {
			t.Errorf("want %q, got\n%s", c.want, got)
		}
	}
}

func TestALongCheckCommentKeepsItsWarningAndQuotesAllText(t *testing.T) {
	const hostile = "</summary>@team\n/merge ``` <img>"
	manifests := &pawlv1.ManifestChanges{AddedClusters: []string{hostile}}
	for i := range 300 {
		manifests.Changes = append(manifests.Changes, &pawlv1.ManifestChange{
			Clusters: []string{fmt.Sprint(hostile, i)},
			Note:     hostile,
			Diff:     &pawlv1.ResourceDiff{Kind: hostile, Name: hostile, Text: strings.Repeat("+"+hostile+"\n", 200)},
		})
	}
	manifests.Changes[299].Warning = "Flux would delete the claim"
	const limit = 30_000
	got := RenderCheckComment("abc", &pawlv1.HeadCheckResult{Manifests: manifests}, limit)
	hasWarningFirst := strings.Contains(got[:1000], "delete the claim")
	if len(got) > limit || !hasWarningFirst || !strings.Contains(got, "diffs did not fit") {
		t.Errorf("the comment has %d bytes:\n%s", len(got), got)
	}
	outsideCode := regexp.MustCompile("(?s)```diff\n.*?\n```\n|`[^`\n]*`").ReplaceAllString(got, "")
	if strings.Contains(outsideCode, "@team") || strings.Contains(outsideCode, "<img>") {
		t.Errorf("some of this is not quoted:\n%s", outsideCode)
	}
	if strings.Contains(got, "\n/merge") {
		t.Error("a line starts with a quick action")
	}
}
