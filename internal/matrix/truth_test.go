package matrix_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// shopIn returns a decision about web/shop at 1.4.2 in one cluster. The decision's id is the cluster's name.
func shopIn(cluster string, state pawlv1.State, awaited ...string) *pawlv1.Decision {
	decision := newDecision(state, "1.4.2", "1.4.9", newRelease(cluster, "shop", "shop"))
	decision.Id = cluster
	decision.Name = "shop"
	decision.Waits = []*pawlv1.Wait{{Gate: pawlv1.Gate_GATE_WAVE, AwaitedPins: awaited}}
	return decision
}

func cellIn(m *matrix.Matrix, cluster string) *matrix.Cell {
	for cell := range m.Cells() {
		if cell.Cluster == cluster {
			return cell
		}
	}
	return nil
}

func onlyCell(decision *pawlv1.Decision, failures ...matrix.WriteFailure) *matrix.Cell {
	return &matrix.New("fleet", nil, []*pawlv1.Decision{decision}, failures...).Rows[0].Cells[0]
}

func TestAWaveIsStuckBehindAnEarlierWaveThatTimeWillNotMove(t *testing.T) {
	for state, cause := range map[pawlv1.State]string{
		pawlv1.State_STATE_BLOCKED:   "in staging it is blocked: as it is",
		pawlv1.State_STATE_HELD:      "in staging it is held: as it is",
		pawlv1.State_STATE_DECLINED:  "in staging it is declined: as it is",
		pawlv1.State_STATE_UNMANAGED: "in staging it is unmanaged: as it is",
		pawlv1.State_STATE_ERROR:     "in staging it has an error: as it is",
		pawlv1.State_STATE_CURRENT:   "in staging it stays at 1.4.2: as it is",
		pawlv1.State_STATE_WAITING:   "",
		pawlv1.State_STATE_UPDATE:    "",
	} {
		t.Run(state.String(), func(t *testing.T) {
			m := matrix.New("fleet", nil, []*pawlv1.Decision{
				shopIn("prod", pawlv1.State_STATE_WAITING, "gone", "canary"),
				shopIn("canary", pawlv1.State_STATE_WAITING, "staging"),
				// Staging names production, so that the search meets a cycle.
				shopIn("staging", state, "prod"),
			})
			prod := cellIn(m, "prod")
			hasCause := prod.Cause == cause && strings.HasSuffix(prod.Reason(), cause)
			if prod.Is(matrix.Stuck) != (cause != "") || !hasCause {
				t.Errorf("stuck: %t, as %q; want the cause %q", prod.Is(matrix.Stuck), prod.Reason(), cause)
			}
		})
	}
}

func TestAWaitThatNeedsAPersonIsStuck(t *testing.T) {
	decision := shopIn("prod", pawlv1.State_STATE_WAITING)
	decision.Waits[0].NeedsPerson = true
	if cell := onlyCell(decision); cell.Worst() != matrix.Stuck || !slices.Contains(cell.Notes(), "stuck") {
		t.Errorf("got %s with the notes %q", cell.Worst(), cell.Notes())
	}
}

func TestARefusedPushIsStuckAndShowsItsNextTry(t *testing.T) {
	refused := matrix.DescribeFailedWrite(&pawlv1.Outcome{
		Result:  pawlv1.Result_RESULT_REFUSED,
		Reason:  "main is protected",
		RetryAt: timestamppb.New(time.Date(2027, 1, 9, 3, 0, 0, 0, time.UTC)),
	})
	const cause = "it cannot be written: refused: main is protected (next try after 2027-01-09 03:00:00 UTC)"
	for name, test := range map[string]struct {
		file, failing string
		byPullRequest bool
		want          string
	}{
		"in the root":          {file: "shop.yaml", failing: "fleet", want: cause},
		"in a member":          {file: "repo:apps/shop.yaml", failing: "apps", want: cause},
		"another repository's": {file: "repo:apps/shop.yaml", failing: "fleet"},
		"by pull request":      {file: "shop.yaml", failing: "fleet", byPullRequest: true},
	} {
		t.Run(name, func(t *testing.T) {
			decision := shopIn("prod", pawlv1.State_STATE_UPDATE)
			decision.Location = &pawlv1.Location{File: test.file}
			decision.ByRequest = test.byPullRequest
			cell := onlyCell(decision, matrix.WriteFailure{Repository: test.failing, Commits: refused})
			if cell.Cause != test.want || cell.Is(matrix.Stuck) != (test.want != "") {
				t.Errorf("stuck: %t, as %q; want %q", cell.Is(matrix.Stuck), cell.Cause, test.want)
			}
		})
	}
}

func TestADeclinedUpdateShowsItsVersionAndIsStuck(t *testing.T) {
	decision := shopIn("prod", pawlv1.State_STATE_DECLINED)
	decision.Target = ""
	decision.Declined = &pawlv1.PullRequestRef{Number: 7, Version: "2.0.0"}
	if cell := onlyCell(decision); cell.Target != "2.0.0" || !cell.Is(matrix.Stuck) || cell.Is(matrix.Current) {
		t.Errorf("got %+v", cell.Pin)
	}
}

func TestHealthDecidesWhetherACurrentPinCountsAsCurrent(t *testing.T) {
	for health, want := range map[pawlv1.Health]string{
		pawlv1.Health_HEALTH_UNREPORTED: "current: true, stuck: false, [not reported yet]",
		pawlv1.Health_HEALTH_MISSING:    "current: false, stuck: true, [missing]",
		pawlv1.Health_HEALTH_FAILED:     "current: false, stuck: true, [failed]",
	} {
		decision := shopIn("prod", pawlv1.State_STATE_CURRENT)
		decision.Releases[0].Health = health
		cell := onlyCell(decision)
		got := fmt.Sprintf("current: %t, stuck: %t, %s", cell.Is(matrix.Current), cell.Is(matrix.Stuck), cell.Notes())
		if got != want {
			t.Errorf("%s: got %s, want %s", health, got, want)
		}
	}
}

func TestDifferentDigestsOfOneTagAreToldApart(t *testing.T) {
	for _, test := range []struct{ tag, otherDigest, want string }{
		{"main", "sha256:bbbbbbbbbb", "main@aaaaaaaa main@bbbbbbbb"},
		{"1.4", "sha256:bbbbbbbbbb", "1.4@aaaaaaaa 1.4@bbbbbbbb"},
		{"1.4", "sha256:aaaaaaaaaa", "1.4"},
	} {
		var decisions []*pawlv1.Decision
		for i, digest := range []string{"sha256:aaaaaaaaaa", test.otherDigest} {
			decision := shopIn(fmt.Sprint("prod-", i), pawlv1.State_STATE_CURRENT)
			decision.Current = test.tag
			decision.CurrentDigest = digest
			decisions = append(decisions, decision)
		}
		m := matrix.New("fleet", nil, decisions)
		groups := matrix.GroupCells(m.Aligned(m.Rows[0]))
		labels := lists.Map(groups, func(group matrix.CellGroup) string { return group.Label })
		if got := strings.Join(labels, " "); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}

func TestAClusterWithABrokenFileIsUnknownRatherThanEmpty(t *testing.T) {
	layout := &pawlv1.Layout{Clusters: []*pawlv1.ClusterLayout{{Name: "prod", Incomplete: "shop.yaml:3: bad YAML"}}}
	whole := matrix.New("fleet", layout, []*pawlv1.Decision{shopIn("staging", pawlv1.State_STATE_CURRENT)})
	if got := whole.CountUnknown(whole.Aligned(whole.Rows[0]), 0, len(whole.Columns)); got != 1 {
		t.Errorf("%d cells are unknown, want 1", got)
	}
	for filter, want := range map[matrix.Filter]int{
		{State: "stuck"}:     1,
		{Cluster: "prod"}:    1,
		{Cluster: "staging"}: 0,
	} {
		if got := whole.Select(filter).Unknowns(); len(got) != want {
			t.Errorf("%+v: got %q", filter, got)
		}
	}
}

func TestAFilterThatNamesNothingIsAnError(t *testing.T) {
	for filter, want := range map[matrix.Filter]string{
		{Cluster: "prod"}:                 "no cluster is named prod; the clusters are prod-eu, prod-us, test",
		{Cluster: "test,dev-*"}:           "no cluster is named dev-*",
		{Wave: "staging"}:                 "no wave is named staging; the waves are prod, test",
		{Namespace: "wbe"}:                "no namespace is named wbe",
		{Label: "region=us"}:              "no cluster has the label region=us",
		{Cluster: "prod-*", Wave: "test"}: "<nil>",
	} {
		if got := fmt.Sprint(filter.CheckNames(exampleMatrix())); !strings.HasPrefix(got, want) {
			t.Errorf("%+v: got %s, want %s", filter, got, want)
		}
		if err := filter.CheckNames(exampleMatrix(), matrix.Undecided("new")); err != nil {
			t.Errorf("%+v before a repository's first round: %v", filter, err)
		}
	}
}

func TestClustersAreInNumericOrder(t *testing.T) {
	decisions := lists.Map([]string{"c10", "c2", "c1"}, func(cluster string) *pawlv1.Decision {
		return shopIn(cluster, pawlv1.State_STATE_CURRENT)
	})
	if got := formatMatrix(matrix.New("fleet", nil, decisions)); !strings.HasPrefix(got, "c1 c2 c10;") {
		t.Errorf("got %s", got)
	}
}

func TestObjectionsGiveTheCauseThatIsNoFinding(t *testing.T) {
	quarantined := shopIn("prod", pawlv1.State_STATE_CURRENT)
	quarantined.Quarantined = &pawlv1.BarredVersion{Version: "1.5.0", Reason: "1.5.0 is quarantined"}
	failsPreflight := shopIn("prod", pawlv1.State_STATE_BLOCKED)
	failsPreflight.Findings = []*pawlv1.Finding{{Blocking: true}}
	for decision, want := range map[*pawlv1.Decision]string{
		shopIn("prod", pawlv1.State_STATE_BLOCKED): "[as it is]",
		shopIn("prod", pawlv1.State_STATE_ERROR):   "[as it is]",
		shopIn("prod", pawlv1.State_STATE_WAITING): "[]",
		quarantined:    "[1.5.0 is quarantined]",
		failsPreflight: "[]",
	} {
		if got := fmt.Sprint(onlyCell(decision).Objections()); got != want {
			t.Errorf("%v: got %s, want %s", decision, got, want)
		}
	}
}

func TestNewerVersionsIncludeTheBlockedOne(t *testing.T) {
	decision := shopIn("prod", pawlv1.State_STATE_WAITING)
	decision.Findings = []*pawlv1.Finding{{Version: "1.5.0", Blocking: true}, {Version: "1.4.9"}}
	decision.Latest = "2.0.0"
	if got := fmt.Sprint(onlyCell(decision).NewerVersions()); got != "[1.4.9 1.5.0 2.0.0]" {
		t.Errorf("got %s", got)
	}
}

func TestAnApprovalIsUsedOnceItsWholeScopeHasTheVersion(t *testing.T) {
	for _, test := range []struct {
		release, cluster, version string
		want                      bool
	}{
		{"shop", "test", "1.4.9", true},
		{"web/shop", "test", "1.4.5", true},
		{"shop", "", "1.4.9", false},
		{"cart", "test", "7.2", false},
		{"gone", "", "1.4.9", false},
	} {
		approval := &pawlv1.Control{
			Action:  pawlv1.Action_ACTION_APPROVE,
			Scope:   &pawlv1.Scope{Release: test.release, Cluster: test.cluster},
			Version: test.version,
		}
		if got := matrix.IsUsedApproval(approval, exampleMatrix()); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestCoverageNamesWhatIsFrozen(t *testing.T) {
	only := func(name string) matrix.Coverage {
		part := &pawlv1.ClusterPart{Cluster: "prod", Releases: []*pawlv1.ReleasePart{{Name: name}}}
		return matrix.NewCoverage([]string{"prod"}, []*pawlv1.ClusterPart{part})
	}
	whole := matrix.NewCoverage([]string{"prod", "test"}, nil)
	for want, coverage := range map[string]matrix.Coverage{
		"everything in prod, test": whole.Within(whole),
		"web/shop in prod":         only("web/shop").Within(whole),
		"web/cart in prod":         whole.Within(only("web/cart")),
		"":                         only("web/shop").Within(only("web/cart")),
	} {
		if got := coverage.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
