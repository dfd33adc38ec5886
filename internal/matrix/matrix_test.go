package matrix_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func release(cluster, name, lineage string) *pawlv1.ReleaseRef {
	wave, _, _ := strings.Cut(cluster, "-")
	return &pawlv1.ReleaseRef{Cluster: cluster, Namespace: "web", Name: name, Chart: lineage, Lineage: lineage, Wave: wave}
}

func pin(state pawlv1.State, current, target string, releases ...*pawlv1.ReleaseRef) *pawlv1.Decision {
	d := &pawlv1.Decision{Kind: pawlv1.PinKind_PIN_KIND_CHART, State: state, Current: current, Target: target, Releases: releases, Reason: "as it is"}
	if releases[0].GetImage() != "" {
		d.Kind = pawlv1.PinKind_PIN_KIND_IMAGE
	}
	return d
}

func fleet() *matrix.Matrix {
	failed := release("prod-us", "cart", "cart")
	image := release("test", "cart", "cart")
	ignored := release("test", "shop", "shop")
	early := release("prod-eu", "twin", "shop")
	failed.Running = "1.9.0"
	failed.Health = pawlv1.Health_HEALTH_FAILED
	failed.HealthReason = "UpgradeFailed"
	image.Kind = "HelmRelease"
	image.Image = "example.org/redis"
	ignored.Kind = "HelmRelease"
	ignored.Image = "example.org/busybox"
	early.Wave = "test"
	proposed := pin(pawlv1.State_STATE_BLOCKED, "7.0", "7.2", image)
	proposed.PullRequests = []*pawlv1.PullRequestRef{{Number: 7}}
	return matrix.New("fleet", &pawlv1.Layout{
		Waves:    []*pawlv1.WaveLayout{{Name: "test"}, {Name: "prod"}},
		Clusters: []*pawlv1.ClusterLayout{{Name: "prod-eu", Labels: map[string]string{"region": "eu"}}},
	}, []*pawlv1.Decision{
		pin(pawlv1.State_STATE_WAITING, "1.4.2", "1.4.9", release("prod-us", "store", "shop"), release("prod-eu", "shop", "shop")),
		pin(pawlv1.State_STATE_CURRENT, "1.4.9", "", release("test", "shop", "shop")),
		pin(pawlv1.State_STATE_HELD, "1.0.0", "", early),
		pin(pawlv1.State_STATE_CURRENT, "2.0.0", "", release("test", "cart", "cart"), release("prod-eu", "cart", "cart"), failed),
		proposed,
		pin(pawlv1.State_STATE_UNMANAGED, "1", "", ignored),
		pin(pawlv1.State_STATE_UPDATE, "3", "4", &pawlv1.ReleaseRef{Cluster: "test", Wave: "test", Namespace: "jobs", Name: "mail", Kind: "CronJob", Image: "example.org/mail"}),
	})
}

// spell has a line for each row, with the cells that are set aside in brackets.
func spell(m *matrix.Matrix) string {
	lines := []string{strings.Join(lists.Map(m.Columns, func(c matrix.Column) string { return c.Cluster }), " ")}
	for _, row := range m.Rows {
		lines = append(lines, row.Name+": "+strings.Join(lists.Map(m.Aligned(row), func(c *matrix.Cell) string {
			switch {
			case c == nil:
				return "-"
			case c.Aside:
				return "[" + string(c.Worst()) + "]"
			}
			return string(c.Worst())
		}), " "))
	}
	return strings.Join(lines, "; ")
}

func TestSelect(t *testing.T) {
	m := fleet()
	for filter, want := range map[matrix.Filter]string{
		// A release that is named otherwise in one cluster shares its row, and a second of a lineage in one cluster does not.
		{}:                           "test prod-eu prod-us; mail: update - -; cart: blocked current unhealthy; shop: current waiting waiting; twin: - held -",
		{State: "blocked"}:           "test; cart: blocked",
		{State: "pull-request"}:      "test; cart: blocked",
		{State: "stuck"}:             "test prod-eu prod-us; cart: blocked [current] unhealthy; twin: - held -",
		{State: "update,held"}:       "test prod-eu; mail: update -; twin: - held",
		{Text: "REDIS"}:              "test; cart: blocked",
		{Text: "web/store 1.4.9"}:    "prod-us; shop: waiting",
		{Text: "busybox"}:            "",
		{Cluster: "*-us"}:            "prod-us; cart: unhealthy; shop: waiting",
		{Wave: "test", Text: "twin"}: "prod-eu; twin: held",
		{Namespace: "j*"}:            "test; mail: update",
		{Label: "region=eu"}:         "prod-eu; cart: current; shop: waiting; twin: held",
		{Label: "region,tier"}:       "",
	} {
		if got := spell(m.Select(filter)); got != want {
			t.Errorf("%+v:\n got %s\nwant %s", filter, got, want)
		}
	}
}

func TestNotesReasonsAndFolding(t *testing.T) {
	m := fleet()
	reasons := lists.Map(m.Reasons(matrix.IsNotCurrent), func(r matrix.Reason) string { return fmt.Sprint(r.State, " ", r.Subject(), r.Clusters) })
	for got, want := range map[string]string{
		fmt.Sprint(m.Waves()): "[{test 0 1} {prod 1 3}]",
		fmt.Sprint(m.Rows[1].Cells[0].Notes(), m.Rows[1].Cells[2].Notes()):                                    "[image blocked PR #7] [runs 1.9.0 failed]",
		fmt.Sprint(lists.Map(matrix.Fold(m.Aligned(m.Rows[2])), func(a matrix.Alike) int { return a.Count })): "[2 1]",
		strings.Join(reasons[:3], ", "): "unhealthy cart[prod-us], blocked example.org/redis[test], held twin[prod-eu]",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSlipsInAFilter(t *testing.T) {
	for filter, want := range map[matrix.Filter]string{{State: "held,blokced"}: `did you mean "blocked"`, {Cluster: "prod-["}: "not a valid glob"} {
		if err := filter.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", filter, err)
		}
	}
}
