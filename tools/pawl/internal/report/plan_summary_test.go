package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// twoClusterPlan returns a plan in which prod and staging each have seven pins and four warnings.
func twoClusterPlan() *report.Plan {
	page := &pawlv1.ListDecisionsResponse{Layout: &pawlv1.Layout{}}
	for _, cluster := range []string{"prod", "staging"} {
		layout := &pawlv1.ClusterLayout{Name: cluster, Labels: map[string]string{"env": cluster}}
		page.Layout.Clusters = append(page.Layout.Clusters, layout)
		at := &pawlv1.Location{File: cluster + ".yaml", Line: 1}
		add := func(name string, state pawlv1.State, target, reason string) *pawlv1.Decision {
			decision := &pawlv1.Decision{
				Id: cluster + "/" + name, Kind: pawlv1.PinKind_PIN_KIND_CHART, Name: name, Location: at,
				State: state, Current: "1.0.0", Target: target, Reason: reason,
				Releases: []*pawlv1.ReleaseRef{{Cluster: cluster, Namespace: "web", Name: name, Lineage: name}},
			}
			page.Decisions = append(page.Decisions, decision)
			return decision
		}
		add("auth", pawlv1.State_STATE_CURRENT, "", "nothing newer is published")
		add("cart", pawlv1.State_STATE_BLOCKED, "", "2.0.0 fails preflight in "+cluster)
		add("shop", pawlv1.State_STATE_UPDATE, "1.0.1", "the newest that policy patch allows")
		add("mail", pawlv1.State_STATE_WAITING, "1.0.1", "1.0.1 waits for the window of "+cluster)
		add("dns", pawlv1.State_STATE_FLOATING, "", `"1.x" is not an exact version`)
		add("edge", pawlv1.State_STATE_FLOATING, "", `"*" is not an exact version`)
		add("api", pawlv1.State_STATE_UNMANAGED, "", "no policy").Kind = pawlv1.PinKind_PIN_KIND_IMAGE

		messages := []string{"ConfigMap flux-system/vars of cluster " + cluster + " is not in git"}
		for _, path := range []string{"host", "ingress.class", "zone"} {
			messages = append(messages, fmt.Sprintf("the value of %s has a variable", path))
		}
		for _, message := range messages {
			warning := &pawlv1.Problem{Location: at, Severity: pawlv1.Severity_SEVERITY_WARNING, Message: message}
			page.Problems = append(page.Problems, warning)
		}
	}
	plan := report.NewPlan()
	plan.AddRound(&pawlv1.Round{Repository: &pawlv1.Repository{Id: "fleet", Name: "fleet"}})
	plan.AddDecisions(page)
	return plan
}

func TestOnATerminalAPlanLeadsWithItsAnswer(t *testing.T) {
	var out strings.Builder
	if err := ui.NewTerminalPrinter(&out, 120).Print(report.PlanSummary{Plan: twoClusterPlan()}); err != nil {
		t.Fatal(err)
	}
	const want = `1 update is due (2 pins). 1 needs a person (2 pins). 1 is waiting (2 pins).

Due
STATE   NAME  CURRENT  TARGET  CLUSTERS
update  shop  1.0.0    1.0.1   prod,staging

Needs a person
STATE    NAME  CURRENT  CLUSTERS      REASON
blocked  cart  1.0.0    prod,staging  2.0.0 fails preflight in prod [prod.yaml:1 and 1 more pin]

Waiting
STATE    NAME  CURRENT  TARGET  CLUSTERS      REASON
waiting  mail  1.0.0    1.0.1   prod,staging  1.0.1 waits for the window of prod

Not moved by Pawl
  4 floating (dns, edge): "1.x" is not an exact version

prod.yaml:1: warning: ConfigMap flux-system/vars of cluster prod is not in git (and 1 more like it)
prod.yaml:1: warning: the value of host has a variable (and 5 more like it)

14 pins: 2 update, 2 blocked, 2 waiting, 4 floating, 2 unmanaged, 2 current
pawl plan --all shows every pin and every warning.
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestOffATerminalAPlanKeepsEveryRow(t *testing.T) {
	for _, format := range []ui.Format{ui.Table, ui.JSON, ui.Markdown} {
		var summary, whole strings.Builder
		plan := twoClusterPlan()
		summaryErr := ui.NewPrinter(&summary, format).Print(report.PlanSummary{Plan: plan})
		wholeErr := ui.NewPrinter(&whole, format).Print(plan)
		if summaryErr != nil || wholeErr != nil || summary.String() != whole.String() {
			t.Errorf("%v: %v, %v\n%s", format, summaryErr, wholeErr, cmp.Diff(whole.String(), summary.String()))
		}
	}
}

func TestAPlanTakesTheFiltersOfStatus(t *testing.T) {
	for filter, want := range map[matrix.Filter]string{
		{State: "stuck"}:                         "prod/cart staging/cart",
		{State: "update,waiting", Cluster: "p*"}: "prod/shop prod/mail",
		{State: "unmanaged", Label: "env=prod"}:  "prod/api",
		{Text: "shop staging"}:                   "staging/shop",
	} {
		plan := twoClusterPlan()
		if err := plan.Select(filter); err != nil {
			t.Fatal(err)
		}
		got := strings.Join(lists.Map(plan.Decisions, func(d report.Decision) string { return d.ID }), " ")
		if got != want {
			t.Errorf("%+v selects %q, want %q", filter, got, want)
		}
	}
}

func TestAPlanRefusesAFilterThatNamesNothing(t *testing.T) {
	err := twoClusterPlan().Select(matrix.Filter{Cluster: "pro"})
	if err == nil || !strings.Contains(err.Error(), "no cluster is named pro") {
		t.Errorf("got %v", err)
	}
}

func TestOnATerminalTheDoubtsOfAnUpdateAreCut(t *testing.T) {
	plan := twoClusterPlan()
	for i := range plan.Decisions {
		if plan.Decisions[i].Name == "shop" {
			plan.Decisions[i].Reason += "; unverified: " + strings.Repeat("a doubt; ", 50) + "the last doubt"
		}
	}
	var out strings.Builder
	if err := ui.NewTerminalPrinter(&out, 120).Print(report.PlanSummary{Plan: plan}); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(out.String(), "unverified: a doubt") || strings.Contains(out.String(), "last") {
		t.Errorf("got:\n%s", out.String())
	}
}

func TestOnATerminalARowNamesItsReleases(t *testing.T) {
	page := &pawlv1.ListDecisionsResponse{}
	for _, name := range []string{"shop", "cart"} {
		page.Decisions = append(page.Decisions, &pawlv1.Decision{
			Id: name, Kind: pawlv1.PinKind_PIN_KIND_CHART, Name: "app", State: pawlv1.State_STATE_UPDATE,
			Current: "1.0.0", Target: "1.0.1", Releases: []*pawlv1.ReleaseRef{{Cluster: "prod", Name: name}},
		})
	}
	plan := report.NewPlan()
	plan.AddRound(&pawlv1.Round{Repository: &pawlv1.Repository{Id: "fleet", Name: "fleet"}})
	plan.AddDecisions(page)
	var out strings.Builder
	if err := ui.NewTerminalPrinter(&out, 120).Print(report.PlanSummary{Plan: plan}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"2 updates are due.", "app (cart)", "app (shop)", "2 pins: 2 update"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, out.String())
		}
	}
}
