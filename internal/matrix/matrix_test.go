package matrix_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// newRelease returns a release of a chart. Its wave is the first word of the cluster's name.
func newRelease(cluster, name, chart string) *pawlv1.ReleaseRef {
	wave, _, _ := strings.Cut(cluster, "-")
	return &pawlv1.ReleaseRef{Cluster: cluster, Namespace: "web", Name: name, Chart: chart, Lineage: chart, Wave: wave}
}

func newDecision(state pawlv1.State, current, target string, releases ...*pawlv1.ReleaseRef) *pawlv1.Decision {
	kind := pawlv1.PinKind_PIN_KIND_CHART
	if releases[0].GetImage() != "" {
		kind = pawlv1.PinKind_PIN_KIND_IMAGE
	}
	return &pawlv1.Decision{
		Kind:     kind,
		State:    state,
		Current:  current,
		Target:   target,
		Releases: releases,
		Reason:   "as it is",
	}
}

// exampleMatrix has three clusters in two waves, and the rows mail, cart, shop and twin.
func exampleMatrix() *matrix.Matrix {
	failed := newRelease("prod-us", "cart", "cart")
	failed.Running = "1.9.0"
	failed.Health = pawlv1.Health_HEALTH_FAILED
	failed.HealthReason = "UpgradeFailed"

	image := newRelease("test", "cart", "cart")
	image.Kind = "HelmRelease"
	image.Image = "example.org/redis"
	proposed := newDecision(pawlv1.State_STATE_BLOCKED, "7.0", "7.2", image)
	proposed.PullRequests = []*pawlv1.PullRequestRef{{Number: 7}}

	unmanagedImage := newRelease("test", "shop", "shop")
	unmanagedImage.Kind = "HelmRelease"
	unmanagedImage.Image = "example.org/busybox"

	// The twin is a second release of the shop chart in its cluster, and is in an earlier wave than the cluster.
	twin := newRelease("prod-eu", "twin", "shop")
	twin.Wave = "test"

	workload := &pawlv1.ReleaseRef{
		Cluster:   "test",
		Wave:      "test",
		Namespace: "jobs",
		Name:      "mail",
		Kind:      "CronJob",
		Image:     "example.org/mail",
	}
	layout := &pawlv1.Layout{
		Waves:    []*pawlv1.WaveLayout{{Name: "test"}, {Name: "prod"}},
		Clusters: []*pawlv1.ClusterLayout{{Name: "prod-eu", Labels: map[string]string{"region": "eu"}}},
	}
	return matrix.New("fleet", layout, []*pawlv1.Decision{
		newDecision(pawlv1.State_STATE_WAITING, "1.4.2", "1.4.9",
			newRelease("prod-us", "store", "shop"), newRelease("prod-eu", "shop", "shop")),
		newDecision(pawlv1.State_STATE_CURRENT, "1.4.9", "", newRelease("test", "shop", "shop")),
		newDecision(pawlv1.State_STATE_HELD, "1.0.0", "", twin),
		newDecision(pawlv1.State_STATE_CURRENT, "2.0.0", "",
			newRelease("test", "cart", "cart"), newRelease("prod-eu", "cart", "cart"), failed),
		proposed,
		newDecision(pawlv1.State_STATE_UNMANAGED, "1", "", unmanagedImage),
		newDecision(pawlv1.State_STATE_UPDATE, "3", "4", workload),
	})
}

// formatMatrix lists the clusters, and then each row's name and cells.
func formatMatrix(m *matrix.Matrix) string {
	clusters := lists.Map(m.Columns, func(column matrix.Column) string { return column.Cluster })
	lines := []string{strings.Join(clusters, " ")}
	for _, row := range m.Rows {
		lines = append(lines, row.Name+": "+strings.Join(lists.Map(m.Aligned(row), formatCell), " "))
	}
	return strings.Join(lines, "; ")
}

// formatCell returns a cell's worst state, in brackets if the cell is filtered out.
func formatCell(cell *matrix.Cell) string {
	switch {
	case cell == nil:
		return "-"
	case cell.FilteredOut:
		return "[" + string(cell.Worst()) + "]"
	}
	return string(cell.Worst())
}

func TestSelect(t *testing.T) {
	m := exampleMatrix()
	for filter, want := range map[matrix.Filter]string{
		// "store" is shop under another name, so it shares shop's row. "twin" is in the same cluster, so it does not.
		{}: "test prod-eu prod-us; mail: update - -; cart: blocked current unhealthy; " +
			"shop: current waiting waiting; twin: - held -",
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
		t.Run(fmt.Sprint(filter), func(t *testing.T) {
			if got := formatMatrix(m.Select(filter)); got != want {
				t.Errorf("\n got %s\nwant %s", got, want)
			}
		})
	}
}

func TestSummaries(t *testing.T) {
	m := exampleMatrix()
	cart := m.Rows[1]
	shop := m.Rows[2]
	groupSizes := lists.Map(matrix.GroupCells(m.Aligned(shop)), func(group matrix.CellGroup) int { return group.Count })
	reasons := lists.Map(m.Reasons(matrix.IsNotCurrent), func(reason matrix.Reason) string {
		return fmt.Sprint(reason.State, " ", reason.Subject(), reason.Clusters)
	})
	for _, test := range []struct{ name, got, want string }{
		{"waves", fmt.Sprint(m.Waves()), "[{test 0 1} {prod 1 3}]"},
		{"notes on an image", fmt.Sprint(cart.Cells[0].Notes()), "[image blocked PR #7]"},
		{"notes on health", fmt.Sprint(cart.Cells[2].Notes()), "[runs 1.9.0 failed]"},
		{"groups of cells", fmt.Sprint(groupSizes), "[2 1]"},
		{
			"reasons",
			strings.Join(reasons[:3], ", "),
			"unhealthy web/cart[prod-us], blocked web/cart:example.org/redis[test], held web/twin[prod-eu]",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			if test.got != test.want {
				t.Errorf("got %s, want %s", test.got, test.want)
			}
		})
	}
}

func TestCheckFindsMistakesInAFilter(t *testing.T) {
	for filter, want := range map[matrix.Filter]string{
		{State: "held,blokced"}: `did you mean "blocked"`,
		{Cluster: "prod-["}:     "not a valid glob",
	} {
		if err := filter.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", filter, err, want)
		}
	}
}
