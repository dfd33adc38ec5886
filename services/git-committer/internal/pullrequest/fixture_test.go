package pullrequest

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

const shopBranch = "pawl/main/shop-abc123"

// fixture is a reconciler for one repository. The test plays the scanner and the policy-engine.
type fixture struct {
	t          *testing.T
	repo       *ct.Repository
	forge      *fakeForge
	bus        *bus.Bus
	clock      ct.Clock
	settings   *config.Config
	reconciler *Reconciler
	// generation and rounds count the scans and the rounds so far.
	generation uint64
	rounds     int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	repo := ct.NewRepository(t)
	f := &fixture{
		t:        t,
		repo:     repo,
		forge:    &fakeForge{repo: repo, checks: map[string][]forge.Check{}},
		clock:    ct.NewClock(),
		settings: repo.Opener.Config,
	}
	f.settings.Forges = []strictyaml.At[config.Forge]{{Value: config.Forge{URL: repo.HostURL, Kind: config.Gitea}}}
	env := ct.NewEnv(t, f.settings, f.clock)
	template, err := commitmsg.NewTemplate("")
	ct.Must(t, err)
	checker, err := precondition.NewChecker(t.Context(), env)
	ct.Must(t, err)
	f.bus = env.Bus
	f.reconciler = NewReconciler(env, []config.Target{repo.Target}, repo.Opener, template, checker)
	f.reconciler.forges[repo.ID()+repo.Target.Repository.GetUrl()] = f.forge
	return f
}

func (f *fixture) runJob() {
	f.t.Helper()
	ct.Must(f.t, f.reconciler.HandleJob(f.t.Context(), f.repo.ID()))
}

func (f *fixture) head() *pawlv1.PullRequestsHead {
	f.t.Helper()
	return ct.Get(f.t, f.bus, bus.PullRequests, f.repo.ID())
}

// scan starts a new scan generation, and returns the listing that the reconciler makes for it.
func (f *fixture) scan() *pawlv1.PullRequests {
	f.t.Helper()
	f.generation++
	ct.Put(f.t, f.bus, bus.Inventories, f.repo.ID(), &pawlv1.InventoryHead{Sweep: f.generation})
	f.runJob()
	listing, err := bus.GetBlob[*pawlv1.PullRequests](f.t.Context(), f.bus, f.head().GetListingBlob())
	ct.Must(f.t, err)
	return listing
}

// propose returns a proposal to update a chart, which may be merged now. number is 0 for a new pull request.
func (f *fixture) propose(chart, to string, number int32) *pawlv1.Proposal {
	version := &pawlv1.Proposed{Kind: pawlv1.PinKind_PIN_KIND_CHART, Name: chart, To: to}
	return &pawlv1.Proposal{
		Key:         chart + "-abc123",
		Number:      number,
		Change:      f.repo.Change(ct.Update(chart, to)),
		Marker:      &pawlv1.Marker{Versions: []*pawlv1.Proposed{version}},
		MergeStatus: &pawlv1.MergeStatus{Clear: true, Reason: "May be merged"},
	}
}

// storeRound stores a round that was decided on the latest listing and on main as it is now.
func (f *fixture) storeRound(proposals ...*pawlv1.Proposal) {
	f.t.Helper()
	f.rounds++
	blob := ct.PutBlob(f.t, f.bus, &pawlv1.Proposals{
		Proposals:   proposals,
		ListingBlob: f.head().GetListingBlob(),
		Files:       f.repo.Change().GetPreconditions().GetListing(),
	})
	ct.Put(f.t, f.bus, bus.Rounds, f.repo.ID(), &pawlv1.Round{
		Id:            fmt.Sprint("round-", f.rounds),
		Revision:      f.repo.Tip("main"),
		JudgedAt:      timestamppb.New(f.clock.Now()),
		ProposalsBlob: blob,
	})
}

// runRound scans, stores a round and runs its job.
func (f *fixture) runRound(proposals ...*pawlv1.Proposal) {
	f.t.Helper()
	f.scan()
	f.storeRound(proposals...)
	f.runJob()
}

// openShop opens pull request 1, which updates shop to 1.4.9, and returns the forge's record of it.
func (f *fixture) openShop() *forge.PullRequest {
	f.t.Helper()
	f.runRound(f.propose("shop", "1.4.9", 0))
	if len(f.forge.pulls) != 1 {
		f.t.Fatalf("got %d pull requests, want 1; the head is %v", len(f.forge.pulls), f.head())
	}
	return f.forge.pulls[0]
}

// expectAnnounced checks the pull request events so far, such as "opened updated".
func (f *fixture) expectAnnounced(want string) {
	f.t.Helper()
	var kinds []string
	for _, event := range ct.Events(f.t, f.bus, pawlv1.EventKind_EVENT_KIND_PULL_REQUEST) {
		kinds = append(kinds, text.Word(event.GetDeeds()[0].GetKind(), "DEED_KIND_"))
	}
	ct.Equal(f.t, "announced", strings.Join(kinds, " "), want)
}

// expectStatus checks that Pawl's commit status is the only check on the shop branch.
func (f *fixture) expectStatus(result forge.Result, description string) {
	f.t.Helper()
	got := f.forge.checks[f.repo.Tip(shopBranch)]
	want := forge.Check{Name: "pawl", Description: description, Result: result}
	if len(got) != 1 || got[0] != want {
		f.t.Errorf("got the checks %v, want only %v", got, want)
	}
}

// note returns what the latest round said about the only open pull request.
func (f *fixture) note() string {
	f.t.Helper()
	open, _, err := ListOpen(f.t.Context(), f.bus, f.repo.ID())
	ct.Must(f.t, err)
	if len(open) != 1 {
		f.t.Fatalf("got %d open pull requests, want 1", len(open))
	}
	return open[0].GetNote()
}
