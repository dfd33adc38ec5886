package propose_test

import (
	"testing"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

// chartKey is the key that the first release of Pawl gave the review of the chart template.
var chartKey = "template-" + text.HashID("template", "PIN_KIND_CHART", "", "2", "")[:6]

// openForChart opens one pull request with everything that is due, as the first release of Pawl did.
func openForChart(f *decidetest.Fixture) *decidetest.Fixture {
	marker := &pawlv1.Marker{}
	for _, proposal := range f.Rules(reviewed).Plan().Proposals {
		for _, version := range proposal.GetMarker().GetVersions() {
			version.Applications = nil
			marker.Versions = append(marker.Versions, version)
		}
	}
	f.PullRequests.Requests = []*pawlv1.PullRequest{
		{Number: 1, Key: chartKey, Marker: marker, State: pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN},
	}
	return f
}

func edit(f *decidetest.Fixture) { f.PullRequests.Requests[0].Marker.Edited = true }

func TestOpenPullRequestsAreCarriedOverOrReplaced(t *testing.T) {
	books := func() *decidetest.Fixture {
		return decidetest.Template().WithForge().AddOwning("prod", "books").AddOwnImage("b", "1.0.0", "1.0.0 1.0.1")
	}
	rewrite := func(f *decidetest.Fixture) { f.PullRequests.Requests[0].Marker = f.Plan().Proposals[0].GetMarker() }
	awaitFilms := func(f *decidetest.Fixture) {
		f.Preflights = decidetest.Preflights(func(check assess.Check) assess.Answer {
			if check.After.GetName() == "films" {
				return assess.Answer{}
			}
			return decidetest.Passes
		})
	}
	const holdFilms = reviewed + ", {match: {release: films}, hold: testing}"
	cases := map[string]struct {
		fixture *decidetest.Fixture
		want    []string
	}{
		"one application keeps its pull request": {openForChart(books()), []string{"b books/prod in 1"}},
		"and keeps it after the marker is rewritten": {
			openForChart(books()).With(rewrite), []string{"b books/prod in 1"},
		},
		"another application does not join it": {
			openForChart(books()).AddOwning("prod", "films"), []string{"b books/prod in 1", "films/prod"},
		},
		"several applications get their own": {
			openForChart(owning()), []string{"withdraw in 1", "b books/prod for 1", "f films/prod for 1"},
		},
		"a shared pin and the images get their own": {
			openForChart(sharing()), []string{"withdraw in 1", "b for 1", "f for 1", "p for 1"},
		},
		"a held pin does not keep the old one open": {
			openForChart(owning()).Rules(holdFilms), []string{"withdraw in 1", "b books/prod for 1"},
		},
		"nothing happens until every pin is decided": {openForChart(owning()).With(awaitFilms), []string{"keep in 1"}},
		"a person's commits keep the updates": {
			openForChart(owning()).With(edit), []string{"b books/prod f films/prod in 1"},
		},
		"a person's commits keep no other application waiting": {
			openForChart(owning()).With(edit).AddOwning("prod", "music"),
			[]string{"b books/prod f films/prod in 1", "music/prod"},
		},
		"a decline is kept": {openForChart(owning()).Close(1), nil},
		"a new bundle replaces the pull requests": {
			books().Rules(reviewed).OpenPullRequests().Rules(reviewed + ", " + bundled),
			[]string{"withdraw in 1", "b books/prod for 1"},
		},
		"a new bundle leaves a person's commits alone": {
			books().Rules(reviewed).OpenPullRequests().With(edit).Rules(reviewed + ", " + bundled),
			[]string{"b books/prod in 1"},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { expectList(t, requestsOf(c.fixture.Plan()), c.want...) })
	}

	t.Run("a new proposal names the branch on which an old decline would be", func(t *testing.T) {
		f := decidetest.Template().WithForge().AddOwning("prod", "books").Rules(reviewed)
		expectList(t, f.Plan().Proposals[0].GetWiderKeys(), chartKey)
	})
}
