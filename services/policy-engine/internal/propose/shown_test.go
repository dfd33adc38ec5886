package propose_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/matrix"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// These tests check that a round has what the dashboard and pawl status need.

// prodCell returns the cell of web/shop in the cluster prod.
func prodCell(f *decidetest.Fixture) *matrix.Cell {
	result := f.Plan()
	selected := matrix.New("fleet", result.Layout, result.Decisions).Select(matrix.Filter{Cluster: "prod"})
	return &selected.Rows[0].Cells[0]
}

func TestProductionIsStuckOnlyIfStagingWillNotTakeTheVersion(t *testing.T) {
	staged := func(stagingPolicy ...string) *decidetest.Fixture {
		return decidetest.New(decidetest.HelmIndex, "1.4.2").
			Feed("prod", "shop", "chart=*").
			AddPin("staging", "shop", "1.4.2", stagingPolicy...).
			Publish("shop", "1.4.2 1.5.0").
			PolicyFile("waves: [{name: staging, match: {cluster: staging}, soak: 2d}, {name: prod}]")
	}
	for cause, f := range map[string]*decidetest.Fixture{
		"":                             staged("chart=*"),
		"in staging it is blocked":     staged("chart=*").Answer(decidetest.Fails, "staging", "1.5.0"),
		"in staging it is held":        staged("chart=*", "hold=Audit"),
		"in staging it stays at 1.4.2": staged("chart=patch"),
	} {
		cell := prodCell(f)
		if cell.State != matrix.Waiting || cell.IsStuck != (cause != "") || !strings.HasPrefix(cell.Cause, cause) {
			t.Errorf("want the cause %q, got %s: %s", cause, cell.State, cell.Reason())
		}
	}
}

func TestOnlyAWatchedClusterCanLackARelease(t *testing.T) {
	for watch, want := range map[pawlv1.Watch]string{
		pawlv1.Watch_WATCH_ALERTS: "unreported",
		pawlv1.Watch_WATCH_DIRECT: "missing",
	} {
		f := decidetest.Shop("chart=patch")
		f.Inventory.Clusters[0].Watch = watch
		f.Clusters = map[string]fleet.ClusterReport{"prod": {}}
		if got := prodCell(f).Health; got != want {
			t.Errorf("%s: got %s, want %s", watch, got, want)
		}
	}
}

func TestTheLayoutSaysWhatAFreezeCovers(t *testing.T) {
	for match, want := range map[string]string{
		"{cluster: prod}":              "everything in prod",
		"{chart: cart}":                "web/cart in prod",
		"{chart: cart, update: major}": "web/cart (only major updates of cart) in prod",
	} {
		f := decidetest.Shop("chart=*").
			AddPin("prod", "cart", "1.0.0", "chart=*").
			Publish("cart", "1.0.0").
			PolicyFile("freezes: [{from: 2027-01-04, until: 2027-01-05, match: " + match + "}]")
		layout := f.Plan().Layout
		if len(layout.GetFreezes()) != 1 {
			t.Fatalf("%s: got %v", match, layout)
		}
		freeze := layout.GetFreezes()[0]
		if got := matrix.NewCoverage(freeze.GetClusters(), freeze.GetParts()).String(); got != want {
			t.Errorf("%s: got %s, want %s", match, got, want)
		}
	}
}

func TestTheLayoutSaysWhatIsNotKnown(t *testing.T) {
	f := decidetest.Shop("chart=*").PolicyFile("frezes: []")
	f.Inventory.Clusters[0].Incomplete = problem.Error(problem.At("cart.yaml", 3), "bad YAML")
	layout := f.Plan().Layout
	incomplete := layout.GetClusters()[0].GetIncomplete()
	if !strings.HasPrefix(layout.GetPolicyError(), "pawl.yaml:1") || !strings.HasPrefix(incomplete, "cart.yaml:3") {
		t.Errorf("got %v", layout)
	}
}

func TestALostValuePointsAtItsKeyAndNotAtItsVariable(t *testing.T) {
	for check, want := range map[string]string{"lost-value": "shop.yaml:20", "schema": "variables.yaml:5"} {
		finding := &pawlv1.Finding{Check: check, Blocking: true, Path: "class", Keys: []string{"class"}}
		answer := assess.Answer{Verdict: &pawlv1.Verdict{Findings: []*pawlv1.Finding{finding}}}
		f := decidetest.Shop("chart=patch").Answer(answer, "prod", "*")
		detail, err := proto.Marshal(&pawlv1.ReleaseDetail{Origins: []*pawlv1.ValueOrigin{{
			Path:        []string{"class"},
			Location:    problem.At("variables.yaml", 5),
			KeyLocation: problem.At("shop.yaml", 20),
		}}})
		if err != nil {
			t.Fatal(err)
		}
		f.LastRelease().Detail = detail
		if got := problem.Where(prodCell(f).Decision.GetFindings()[0].GetLocation()); got != want {
			t.Errorf("%s: got %s, want %s", check, got, want)
		}
	}
}
