package pullrequest

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
)

func TestReplacing(t *testing.T) {
	replace := func(f *fixture) {
		successor := f.propose("shop", "1.4.9", 0)
		successor.Key = "store-abc123"
		successor.Replaces = []int32{1}
		f.runRound(&pawlv1.Proposal{Key: "shop-abc123", Number: 1, Withdrawal: "It is replaced."}, successor)
	}

	t.Run("the successor is opened once the old pull request is closed", func(t *testing.T) {
		f := newFixture(t)
		f.openShop()
		replace(f)
		f.expectAnnounced("opened withdrawn opened")
	})

	t.Run("a person's commits that the round did not know of keep the successor out", func(t *testing.T) {
		f := newFixture(t)
		old := f.openShop()
		f.repo.Commit(shopBranch, "README.md", "mine\n")
		replace(f)
		ct.Equal(t, "state", old.State, forge.Open)
		f.expectAnnounced("opened edited")
	})

	t.Run("an old decline under a wider key is found before anything is opened", func(t *testing.T) {
		f := newFixture(t)
		f.scan()
		declined := &forge.PullRequest{Number: 1, Base: "main", Head: "pawl/main/wide-abc123", State: forge.Closed}
		f.forge.pulls = append(f.forge.pulls, declined)
		proposal := f.propose("shop", "1.4.9", 0)
		proposal.WiderKeys = []string{"wide-abc123"}
		f.runRound(proposal)
		ct.Equal(t, "writes to the forge", f.forge.writes, 0)
		ct.Equal(t, "listed pull requests", len(f.scan().GetRequests()), 1)
	})
}
