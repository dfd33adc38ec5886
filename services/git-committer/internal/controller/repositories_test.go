package controller

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// restOnAnotherRepository returns a change for shop and cart, of which shop rests on a file of a second repository.
func (f *fixture) restOnAnotherRepository() (*ct.Repository, *pawlv1.Change) {
	other := ct.NewRepository(f.t)
	targets := []config.Target{f.repo.Target, other.Target}
	f.controller.checker.Repositories = precondition.Repositories{Targets: targets, Opener: other.Opener}
	shop := ct.Update("shop", "1.1.0")
	change := f.repo.Change(shop, ct.Update("cart", "1.1.0"))
	there := other.Change(shop).GetPreconditions()
	change.Preconditions.Repositories = []*pawlv1.RepositoryPreconditions{{
		RepositoryId: other.ID(),
		Files:        there.GetFiles(),
		Listing:      there.GetListing(),
		PinIds:       []string{shop.GetPinId()},
	}}
	return other, change
}

func (f *fixture) writeRound(change *pawlv1.Change) *pawlv1.Outcome {
	ct.Put(f.t, f.bus, bus.Rounds, f.repo.ID(), f.newRound(change))
	ct.Must(f.t, f.controller.HandleJob(f.t.Context(), f.repo.ID()))
	return ct.Get(f.t, f.bus, bus.Outcomes, f.repo.ID())
}

func TestAChangeInAnotherRepositoryMakesAChangeStale(t *testing.T) {
	f := newFixture(t)
	other, change := f.restOnAnotherRepository()
	before := f.repo.Tip("main")
	other.Commit("main", change.GetUpdates()[0].GetLocation().GetFile(), ct.Manifest("shop", "0.9.0"))
	ct.Equal(t, "result", f.writeRound(change).GetResult(), pawlv1.Result_RESULT_STALE)
	ct.Equal(t, "tip", f.repo.Tip("main"), before)
}

func TestAnUnreadableRepositoryStopsOnlyTheUpdatesThatRestOnIt(t *testing.T) {
	f := newFixture(t)
	other, change := f.restOnAnotherRepository()
	other.TakeOffline()
	outcome := f.writeRound(change)
	ct.Equal(t, "result", outcome.GetResult(), pawlv1.Result_RESULT_FAILED)
	ct.Equal(t, "partly written", outcome.GetPartlyWritten(), true)
	for i, isMoved := range []bool{false, true} {
		file := change.GetUpdates()[i].GetLocation().GetFile()
		ct.Equal(t, file+" has moved", strings.Contains(f.repo.File("main", file), "1.1.0"), isMoved)
	}
	written, err := bus.GetBlob[*pawlv1.Change](t.Context(), f.bus, outcome.GetRound().GetChangeBlob())
	ct.Must(t, err)
	ct.Equal(t, "updates in the outcome", len(written.GetUpdates()), 1)
}
