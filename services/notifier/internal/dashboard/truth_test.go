package dashboard

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/matrix"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// shopFleet is what a test may change of an installation in which web/shop waits in the cluster prod-eu.
type shopFleet struct {
	*snapshot
	repo   *repository
	layout *pawlv1.Layout
	shop   *pawlv1.Decision
	events []*pawlv1.Event
}

// pageCase says what a page has and lacks after a change to a shopFleet.
type pageCase struct {
	change             func(*shopFleet)
	target, has, lacks string
}

func runPageCases(t *testing.T, cases map[string]pageCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			repo := newRepository("fleet")
			f := &shopFleet{
				snapshot: &snapshot{Repositories: []*repository{repo, newRepository("edge")}},
				repo:     repo,
				layout:   repo.Decisions.GetLayout(),
				shop:     waitingDecision("prod-eu", "shop", "too young"),
			}
			repo.Decisions.Decisions = []*pawlv1.Decision{f.shop}
			f.layout.Windows[0].Clusters = []string{"prod-eu"}
			if c.change != nil {
				c.change(f)
			}
			f.buildMatrices()
			_, routes := newDashboard(t, f.snapshot, f.events...)
			body := request(routes, http.MethodGet, c.target).Body.String()
			if !strings.Contains(body, c.has) || strings.Contains(body, c.lacks) {
				t.Errorf("want %q and not %q:\n%s", c.has, c.lacks, body)
			}
		})
	}
}

func TestWhatIsNotKnownIsShownAsUnknown(t *testing.T) {
	runPageCases(t, map[string]pageCase{
		"a typo in pawl.yaml": {
			change: func(f *shopFleet) {
				f.Repositories = f.Repositories[:1]
				f.layout.PolicyError = "pawl.yaml:3: unknown key"
			},
			target: "/schedule", has: "are not known: pawl.yaml:3", lacks: "no freeze is coming",
		},
		"a broken file": {
			change: func(f *shopFleet) {
				f.layout.Clusters = []*pawlv1.ClusterLayout{{Name: "prod-us", Incomplete: "shop.yaml:3: bad YAML"}}
			},
			target: "/", has: `class="cell unknown"`, lacks: "<td></td></tr>",
		},
		"the wave of a cluster that cannot be read": {
			change: func(f *shopFleet) {
				f.shop.Releases[0].Wave = "first"
				f.layout.Waves = []*pawlv1.WaveLayout{{Name: "first"}}
				f.layout.Clusters = []*pawlv1.ClusterLayout{{Name: "prod-us", Incomplete: "shop.yaml:3: bad YAML"}}
			},
			target: "/", has: "wave unknown", lacks: "no wave",
		},
		"a repository that has never been read": {
			change: func(f *shopFleet) {
				f.repo.Round = &pawlv1.Round{Error: "no route"}
				f.repo.Decisions = nil
			},
			target: "/?repo=fleet", has: "are not known: no route", lacks: "<b>0</b>",
		},
		"no policy-engine": {
			change: func(f *shopFleet) { f.Unanswered = map[server.Name]bool{server.PolicyEngine: true} },
			target: "/system", has: "The controls are not known", lacks: "Nothing is suspended",
		},
		"no alert yet": {
			change: func(f *shopFleet) { f.shop.Releases[0].Health = pawlv1.Health_HEALTH_UNREPORTED },
			target: "/releases/web/shop", has: "has not reported this release yet", lacks: "unhealthy",
		},
		"no such cluster": {
			target: "/?cluster=prod&state=stuck", has: "No cluster is named prod;", lacks: "<b>0</b>",
		},
		"no such repository": {target: "/history?repo=flet", has: "No repository is named flet", lacks: "on record"},
	})
}

func TestFailuresAreShownWithTheirCause(t *testing.T) {
	runPageCases(t, map[string]pageCase{
		"archives that are not served": {
			change: func(f *shopFleet) {
				f.Sources = []*pawlv1.SourceHead{{DownloadError: "cannot download shop 1.4.9: 503"}}
			},
			target: "/system", has: "cannot download shop 1.4.9: 503", lacks: "Nothing is failing",
		},
		"any other pin in error": {
			change: func(f *shopFleet) { f.shop.State = pawlv1.State_STATE_ERROR },
			target: "/system", has: "web/shop in prod-eu", lacks: "Nothing is failing",
		},
		"a refused push": {
			change: func(f *shopFleet) {
				f.shop.State = pawlv1.State_STATE_UPDATE
				f.repo.writeFailure = matrix.WriteFailure{Repository: "fleet", Commits: "refused"}
			},
			target: "/?repo=fleet&state=stuck", has: "as it cannot be written: refused", lacks: "No release fits",
		},
		"a block that is no finding": {
			change: func(f *shopFleet) { f.shop.State = pawlv1.State_STATE_BLOCKED },
			target: "/releases/web/shop", has: "shop: too young", lacks: "found nothing against it",
		},
		"a failed release": {
			change: func(f *shopFleet) {
				f.shop.State = pawlv1.State_STATE_CURRENT
				f.shop.Releases[0].Health = pawlv1.Health_HEALTH_FAILED
			},
			target: "/", has: "unhealthy</i>", lacks: "✓",
		},
		"a declined update": {
			change: func(f *shopFleet) {
				f.shop.State = pawlv1.State_STATE_DECLINED
				f.shop.Declined = &pawlv1.PullRequestRef{Number: 7, Url: "https://forge.example/7", Version: "1.4.9"}
			},
			target: "/releases/web/shop", has: `1.4.9 in <a href="https://forge.example/7">`, lacks: "nothing against",
		},
		"an optional call is only a warning": {
			change: func(f *shopFleet) { f.Warnings = []failure{{What: "In fleet, the tracking issue", Why: "403"}} },
			target: "/", has: "1 warning", lacks: "failing",
		},
		"a used approval is not above every page": {
			change: func(f *shopFleet) {
				f.buildMatrices()
				scope := &pawlv1.Scope{Release: "shop"}
				f.addControls([]*pawlv1.Control{{Action: pawlv1.Action_ACTION_APPROVE, Scope: scope, Version: "1.4.2"}})
			},
			target: "/", has: "web/shop", lacks: "approved",
		},
	})
}

func TestHistoryPage(t *testing.T) {
	twoCommits := func(f *shopFleet) {
		f.events = []*pawlv1.Event{commitEvent("shop", "prod-eu"), commitEvent("cart", "edge-1")}
		f.events[0].Kind = pawlv1.EventKind_EVENT_KIND_COMMITTED
		f.events[0].Repository = f.repo.Repository
		f.events[0].Commits[0].Preflight = pawlv1.Preflight_PREFLIGHT_UNVERIFIED
		f.events[1].Repository = f.Repositories[1].Repository
	}
	runPageCases(t, map[string]pageCase{
		"one repository": {change: twoCommits, target: "/history?repo=edge", has: "Update cart", lacks: "Update shop"},
		"unverified": {
			change: twoCommits, target: "/history", has: "committed, unverified", lacks: "state current",
		},
	})
}

func TestAFreezeNamesWhatIsFrozenAndIsListedOnce(t *testing.T) {
	freezeIn := func(zone, cluster string) *pawlv1.FreezeLayout {
		return &pawlv1.FreezeLayout{
			Name:     "pawl.yaml:3",
			Reason:   "Audit",
			Zone:     zone,
			Start:    timestamppb.New(saturday.Add(-time.Hour)),
			End:      timestamppb.New(saturday.Add(time.Hour)),
			Clusters: []string{cluster},
			Parts:    []*pawlv1.ClusterPart{{Cluster: cluster, Releases: []*pawlv1.ReleasePart{{Name: "web/cart"}}}},
		}
	}
	twoZones := func(f *shopFleet) {
		f.layout.Freezes = []*pawlv1.FreezeLayout{freezeIn("Europe/Berlin", "prod-eu"), freezeIn("UTC", "prod-us")}
	}
	runPageCases(t, map[string]pageCase{
		"in a window": {
			change: twoZones,
			target: "/schedule", has: "a freeze covers web/cart in prod-eu<", lacks: "covers 1 cluster",
		},
		"in two zones": {
			change: twoZones,
			target: "/schedule", has: "web/cart in prod-eu, prod-us ·", lacks: "web/cart in prod-us ·",
		},
	})
}
