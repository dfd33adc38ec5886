package pullrequest

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/config"
)

func TestAMergeChecksTheOtherRepositories(t *testing.T) {
	f := newFixture(t)
	other := ct.NewRepository(t)
	targets := []config.Target{other.Target}
	f.reconciler.checker.Repositories = precondition.Repositories{Targets: targets, Opener: other.Opener}
	proposeMerge := func() *pawlv1.Proposal {
		there := other.Change(ct.Update("shop", "1.4.9")).GetPreconditions()
		proposal := f.propose("shop", "1.4.9", 1)
		proposal.AutoMerge = true
		proposal.Change.Preconditions.Repositories = []*pawlv1.RepositoryPreconditions{
			{RepositoryId: other.ID(), Files: there.GetFiles(), Listing: there.GetListing()},
		}
		return proposal
	}
	pull := f.openShop()
	f.clock.Advance(f.settings.PullRequests.AwaitChecks.Std())

	decidedBeforeRevert := proposeMerge()
	other.Commit("main", "shop.yaml", ct.Manifest("shop", "0.9.0"))
	f.runRound(decidedBeforeRevert)
	ct.Equal(t, "state after the revert", pull.State, forge.Open)
	ct.Equal(t, "decided again", f.head().GetReconciliation().GetUnfinished(), true)

	f.runRound(proposeMerge())
	ct.Equal(t, "state after the next round", pull.State, forge.Merged)
}
