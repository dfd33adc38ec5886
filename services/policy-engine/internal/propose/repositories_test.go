package propose_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

const (
	// saturdays and mondays are windows, of which only the second is open at decidetest.Monday.
	saturdays = "0 0 * * sat for 24h"
	mondays   = "0 0 * * mon for 24h"
)

// tenantFleet has the release shop in the root, and cart in the member team. Both are at 1.0.0, with 1.1.0 published.
func tenantFleet(rootPolicy, memberPolicy string, cartAnnotations ...string) *decidetest.Fixture {
	f := decidetest.New(decidetest.HelmIndex, "1.0.0").Feed("prod", "shop", "chart=minor").
		Publish("shop", "1.0.0 1.1.0").Publish("cart", "1.0.0 1.1.0").PolicyFile(rootPolicy)
	f.RepositoryID = "root-id"
	f.RepositoryName = "platform"
	f.Pin.Version.Location = f.Pin.GetLocation()
	addToMember(f, "team", memberPolicy, "prod", "cart", append(cartAnnotations, "chart=minor")...)
	return f
}

func addToMember(f *decidetest.Fixture, member, policy, cluster, chart string, annotations ...string) {
	f.AddPin(cluster, chart, "1.0.0", annotations...)
	at := problem.At(repopath.Join(member, "apps/"+chart+".yaml"), 3)
	pin := f.Inventory.GetPins()[len(f.Inventory.GetPins())-1]
	pin.Location = at
	pin.Version.Location = at
	f.LastRelease().Location = at
	f.LastRelease().Lineage = chart
	for _, annotation := range f.LastRelease().GetAnnotations() {
		annotation.Location = at
	}
	f.Inventory.Releases[0].Lineage = "shop"
	f.Inventory.Files = append(f.Inventory.Files, &pawlv1.FileState{Path: at.GetFile(), Blob: "blob of " + member})
	f.Inventory.Members = append(f.Inventory.Members,
		&pawlv1.MountedRepository{RepositoryId: member + "-id", Name: member, PolicyFile: []byte(policy)})
}

func TestATenantCannotLoosenThePlatformsPolicy(t *testing.T) {
	const due = "update 1.1.0"
	cases := map[string]struct {
		root, member       string
		annotations        []string
		shop, cart, reason string
	}{
		"a tenant's rule governs only its pins": {
			member: "rules: [{hold: audit}]",
			shop:   due, cart: "held", reason: "audit (repo:team/pawl.yaml:1)",
		},
		"a tenant's paths are its own": {
			member: "rules: [{match: {path: apps}, hold: audit}]",
			shop:   due, cart: "held",
		},
		"a tenant's rule overrides a rule without enforce": {
			root: "rules: [{skip: 1.1.0}]", member: "rules: [{skip: 9.0.0}]",
			shop: "current", cart: due,
		},
		"a tenant's enforce does not beat the platform's": {
			root: "rules: [{chart: patch, enforce: true}]", member: "rules: [{chart: major, enforce: true}]",
			shop: "current", cart: "current",
		},
		"a tenant cannot clear a hold": {
			root: "rules: [{hold: audit}]", member: `rules: [{hold: ""}]`,
			shop: "held", cart: "held",
		},
		"a tenant's rule cannot open a window": {
			root: `rules: [{window: "` + saturdays + `"}]`, member: "rules: [{window: always, enforce: true}]",
			shop: "waiting 1.1.0", cart: "waiting 1.1.0",
		},
		"a tenant's annotation cannot open a window": {
			root: `rules: [{window: "` + saturdays + `"}]`, annotations: []string{"window=always"},
			shop: "waiting 1.1.0", cart: "waiting 1.1.0",
		},
		"a tenant cannot redefine a window": {
			root:   `{windows: {w: {cron: "0 0 * * sat", duration: 24h}}, rules: [{window: w}]}`,
			member: `{windows: {w: {cron: "0 0 * * *", duration: 24h}}, rules: [{window: w}]}`,
			shop:   "waiting 1.1.0", cart: "waiting 1.1.0",
		},
		"a tenant may add a window of the platform": {
			root: `windows: {w: {cron: "0 0 * * sat", duration: 24h}}`, member: "rules: [{window: w}]",
			shop: due, cart: "waiting 1.1.0",
		},
		"windows that never overlap are an error": {
			root: `rules: [{window: "` + mondays + `"}]`, annotations: []string{"window=" + saturdays},
			shop: due, cart: "error", reason: "never open together",
		},
		"the platform's freeze covers a tenant": {
			root: "freezes: [{from: 2027-01-01, until: 2027-01-09}]", member: "freezes: []",
			shop: "waiting 1.1.0", cart: "waiting 1.1.0",
		},
		"a tenant's freeze covers only its pins": {
			member: "freezes: [{from: 2027-01-01, until: 2027-01-09}]",
			shop:   due, cart: "waiting 1.1.0",
		},
		"a tenant cannot define clusters": {
			member: "\nclusters: [{name: prod, assume: [a.yaml]}]",
			shop:   due, cart: "error", reason: "repo:team/pawl.yaml:2: clusters belongs in",
		},
		"a tenant cannot define waves": {
			member: "waves: [{name: all}]",
			shop:   due, cart: "error", reason: "waves belongs in",
		},
		"a tenant cannot skip the waves": {
			member: "rules: [{waves: false}]",
			shop:   due, cart: "error", reason: "cannot let its updates skip the waves",
		},
		"a tenant's typo stops only its pins": {
			member: "rules: [{match: {release: crat}, hold: audit}]",
			shop:   due, cart: "error", reason: "repo:team/pawl.yaml:1",
		},
		"the platform's error stops all pins": {root: "rulez: []", shop: "error", cart: "error"},
		"a group across repositories is blocked": {
			root: "rules: [{group: web}]",
			shop: "blocked", cart: "blocked", reason: `a pin in another repository, because of the group "web"`,
		},
		"a tenant's rule cannot join the platform's group": {
			root: "rules: [{match: {release: shop}, group: web}]", member: "rules: [{group: web}]",
			shop: due, cart: due,
		},
		"a tenant's annotation cannot join the platform's group": {
			root: "rules: [{match: {release: shop}, group: web}]", annotations: []string{"group=web"},
			shop: due, cart: due,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			parts := tenantFleet(c.root, c.member, c.annotations...).Plan().Parts
			if len(parts[""].Decisions) != 1 || len(parts["team"].Decisions) != 1 {
				t.Fatalf("each repository should have one decision: %v", parts)
			}
			shop := parts[""].Decisions[0]
			cart := parts["team"].Decisions[0]
			if got := decidetest.StateAndTarget(shop); got != c.shop {
				t.Errorf("shop is %q, want %q: %s", got, c.shop, shop.GetReason())
			}
			if got := decidetest.StateAndTarget(cart); got != c.cart || !strings.Contains(cart.GetReason(), c.reason) {
				t.Errorf("cart is %q, want %q with %q: %s", got, c.cart, c.reason, cart.GetReason())
			}
		})
	}
}

func TestATenantCannotMergeWhatThePlatformWantsReviewed(t *testing.T) {
	f := tenantFleet("rules: [{delivery: pull-request, enforce: true}]", "rules: [{autoMerge: true}]").WithForge()
	proposals := f.Plan().Parts["team"].Proposals
	if len(proposals) != 1 || proposals[0].GetAutoMerge() {
		t.Errorf("the proposals are %v", proposals)
	}
}

func TestALineInAnotherRepositoryBlocksItsPin(t *testing.T) {
	f := tenantFleet("", "")
	f.Pin.Followers = []*pawlv1.Span{{Location: problem.At("repo:team/Makefile", 2)}}
	decision := f.Plan().Parts[""].Decisions[0]
	isExplained := strings.Contains(decision.GetReason(), "repo:team/Makefile:2 would have to change together")
	if decision.GetState() != pawlv1.State_STATE_BLOCKED || !isExplained {
		t.Errorf("the decision is %v", decision)
	}
}

func otherRepositories(change *pawlv1.Change) []string {
	return lists.Map(change.GetPreconditions().GetRepositories(), (*pawlv1.RepositoryPreconditions).GetRepositoryId)
}

func TestAChangeNamesWhatItRestsOnInOtherRepositories(t *testing.T) {
	f := tenantFleet("", "")
	addToMember(f, "edge", "", "edge", "shop", "chart=minor")
	parts := f.Plan().Parts
	for name, want := range map[string][]string{"": {"edge-id"}, "team": {"root-id"}, "edge": {"root-id"}} {
		if got := otherRepositories(parts[name].Change); !slices.Equal(got, want) {
			t.Errorf("the change of %q rests on %v, want %v", name, got, want)
		}
	}
	change := parts["team"].Change
	if strings.Contains(change.String(), "repo:") || len(change.GetUpdates()) != 1 {
		t.Errorf("the member's change is %v", change)
	}
	paths := func(files []*pawlv1.FileState) []string { return lists.Map(files, (*pawlv1.FileState).GetPath) }
	if got := paths(change.GetPreconditions().GetFiles()); !slices.Equal(got, []string{"apps/cart.yaml", "pawl.yaml"}) {
		t.Errorf("the member's own files are %v", got)
	}
	if got := paths(change.GetPreconditions().GetRepositories()[0].GetFiles()); !slices.Contains(got, "pawl.yaml") {
		t.Errorf("the root's files are %v", got)
	}
}

func TestEachRepositoryHasItsOwnPullRequests(t *testing.T) {
	f := tenantFleet("rules: [{delivery: pull-request}]", "")
	addToMember(f, "edge", "", "edge", "shop", "chart=minor")
	marker := &pawlv1.Marker{Versions: []*pawlv1.Proposed{{Name: "shop", To: "1.1.0"}}}
	declined := &pawlv1.PullRequest{State: pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED, Marker: marker}
	f.WithForge().MemberPullRequests = map[string]*pawlv1.PullRequests{
		"team": {Error: "the forge is down"},
		"edge": {Requests: []*pawlv1.PullRequest{declined}},
	}
	parts := f.Plan().Parts
	for name, want := range map[string]string{"": "update 1.1.0", "team": "error", "edge": "declined"} {
		if got := decidetest.StateAndTarget(parts[name].Decisions[0]); got != want {
			t.Errorf("the pin of %q is %q, want %q", name, got, want)
		}
	}
	if len(parts[""].Proposals) != 1 || len(parts["team"].Proposals)+len(parts["edge"].Proposals) != 0 {
		t.Errorf("only the root should have a proposal: %v", parts)
	}
}

func TestATenantsPullRequestDoesNotQuoteThePlatformsErrors(t *testing.T) {
	f := tenantFleet("rules: [{delivery: pull-request}]", "").WithForge()
	proposal := f.Plan().Parts["team"].Proposals[0]
	f.MemberPullRequests = map[string]*pawlv1.PullRequests{"team": {Requests: []*pawlv1.PullRequest{{
		Number: 1,
		State:  pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN,
		Key:    proposal.GetKey(),
		Marker: proposal.GetMarker(),
	}}}}
	f.Rules("{delivery: pull-request}, {match: {release: shpo}, hold: audit}")
	status := f.Plan().Parts["team"].Proposals[0].GetMergeStatus()
	if status.GetClear() || status.GetReason() != "there is a problem in another repository of the fleet" {
		t.Errorf("the status is %v", status)
	}
}

func TestFixGivesEachRepositoryItsOwnChange(t *testing.T) {
	f := tenantFleet("", "")
	addToMember(f, "edge", "", "edge", "shop", "chart=minor")
	changes := propose.Mend(f.Mend(renaming()).Inputs, decide.FixCommand{Release: "shop"}).Changes
	for id, want := range map[string]string{"root-id": "shop.yaml", "edge-id": "apps/shop.yaml"} {
		if updates := changes[id].GetUpdates(); len(updates) != 1 || updates[0].GetLocation().GetFile() != want {
			t.Errorf("%s gets %v", id, updates)
		}
	}
}
