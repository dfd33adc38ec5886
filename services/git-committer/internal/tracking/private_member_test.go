package tracking

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAMembersIssueLeavesOutTheOtherRepositories(t *testing.T) {
	const foreign = "repo:bank/ledger.yaml:4: the key iban is defined twice"
	round := &pawlv1.Round{Repository: &pawlv1.Repository{Name: "team"}, Root: &pawlv1.Repository{Name: "platform"}}
	stored := &pawlv1.RoundDecisions{
		PrivateText: &pawlv1.PrivateText{ForeignProblems: []string{foreign}},
		Decisions: []*pawlv1.Decision{{
			Name:     "shop",
			Target:   "1.1.0",
			State:    pawlv1.State_STATE_WAITING,
			Releases: []*pawlv1.ReleaseRef{{Cluster: "prod", Namespace: "web", Name: "shop"}},
			Waits: []*pawlv1.Wait{
				{Reason: "for the earlier waves to be known, as " + foreign},
				{Reason: "for the freeze (repo:team/pawl.yaml:2) to end"},
			},
		}},
	}
	text := newListing(forReaders(round, stored), nil, false).render(60_000)
	if strings.Contains(text, "bank") || strings.Contains(text, "iban") || !strings.Contains(text, "(pawl.yaml:2)") {
		t.Errorf("the issue is:\n%s", text)
	}
}
