package controller

import (
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/enginetest"
)

func TestPublishing(t *testing.T) {
	publishUpdate := func(f *fixture) {
		f.PublishInventory(1)
		f.PublishScan(1, "1.4.9")
		f.step(settled)
	}
	runScenarios(t, []scenario{
		{name: "a change has a limited life", run: func(f *fixture) {
			publishUpdate(f)
			f.expectChange(true)
			if got := f.Round().GetVoidAfter().AsTime().Sub(f.Clock.Now()); got != changeLifetime {
				f.t.Errorf("the change is void after %s, want %s", got, changeLifetime)
			}
		}},
		{name: "a dry run has no change", mode: runmode.Mode{DryRun: true}, run: func(f *fixture) {
			publishUpdate(f)
			f.expectRound(1, "update 1.4.9")
			f.expectChange(false)
		}},
		{name: "a restart does not renew a change", run: func(f *fixture) {
			publishUpdate(f)
			before := f.Round().GetVoidAfter().AsTime()
			f.Clock.Advance(time.Minute)
			f.restart()
			f.step(settled)
			if after := f.Round().GetVoidAfter().AsTime(); !after.Equal(before) {
				f.t.Errorf("the change is void after %s, want %s", after, before)
			}
		}},
		{name: "a round of a later generation is not replaced", run: func(f *fixture) {
			enginetest.Put(f.Fixture, bus.Rounds, enginetest.RepositoryID, &pawlv1.Round{Id: "later", Sweep: 2})
			publishUpdate(f)
			if id := f.Round().GetId(); id != "later" {
				f.t.Errorf("the round %s has replaced the later round", id)
			}
		}},
		{name: "an uncommitted edit that a decision depends on refuses the round", run: func(f *fixture) {
			f.PublishInventory(1, func(_ *pawlv1.InventoryHead, inventory *pawlv1.Inventory) {
				inventory.Uncommitted = []*pawlv1.UncommittedFile{
					{Path: "other.yaml"},
					{Path: "values.yaml", PinIds: []string{"p1"}},
				}
			})
			f.PublishScan(1, "1.4.9")
			f.step(settled)
			f.expectChange(false)
			round := f.Round()
			if !round.GetRefused() || !strings.HasPrefix(round.GetError(), "uncommitted edits in values.yaml, ") {
				f.t.Errorf("got the round %v, want a refusal that names values.yaml", round)
			}
		}},
	})
}

func TestAnnouncingBlockedUpdates(t *testing.T) {
	const blocked = pawlv1.EventKind_EVENT_KIND_BLOCKED
	block := func(f *fixture, generation uint64, version string) {
		f.PublishInventory(generation, enginetest.WithPreflight)
		f.PublishScan(generation, version)
		f.step(awaitingAnswers)
		f.AnswerArchivesMissing()
		f.step(settled)
		f.expectRound(generation, "blocked")
	}
	runScenarios(t, []scenario{
		{name: "once for each version", run: func(f *fixture) {
			block(f, 1, "1.4.8")
			f.PublishInventory(2, enginetest.WithPreflight)
			f.PublishScan(2, "1.4.8")
			f.step(settled)
			f.expectEvents(blocked, 1)
			block(f, 3, "1.4.9")
			events := f.expectEvents(blocked, 2)
			if got := events[1].GetBlocked()[0].GetTo(); got != "1.4.9" {
				f.t.Errorf("the second event is about %s, want 1.4.9", got)
			}
			f.Sync()
			if got := bus.Announced.FromView(f.View, enginetest.RepositoryID).GetBlocked()["p1"]; got != "1.4.9" {
				f.t.Errorf("the announced version is recorded as %q, want 1.4.9", got)
			}
		}},
		{name: "not if the record has the version", run: func(f *fixture) {
			record := &pawlv1.AnnouncedUpdates{Blocked: map[string]string{"p1": "1.4.9"}}
			enginetest.Put(f.Fixture, bus.Announced, enginetest.RepositoryID, record)
			block(f, 1, "1.4.9")
			f.expectEvents(blocked, 0)
		}},
		{name: "not in a dry run", mode: runmode.Mode{DryRun: true}, run: func(f *fixture) {
			block(f, 1, "1.4.9")
			f.expectEvents(blocked, 0)
		}},
	})
}

func TestOtherWriters(t *testing.T) {
	// startInGit takes a new store through its search for an earlier store.
	startInGit := func(f *fixture, storeInHistory string) {
		f.PublishInventory(1, enginetest.InGit)
		f.PublishScan(1, "1.4.9")
		f.step(awaitingAnswers)
		f.AnswerHistory(storeInHistory)
		f.step(awaitingAnswers)
		f.expectNoRound()
		f.step(settled)
	}
	runScenarios(t, []scenario{
		{name: "a branch without a writer is claimed", run: func(f *fixture) {
			startInGit(f, "")
			f.expectRound(1, "update 1.4.9")
			if got := f.Round().GetClaim().GetStore(); got != f.Env.Bus.StoreID {
				f.t.Errorf("the round claims the branch for %q, want this store", got)
			}
		}},
		{name: "another store's commit suspends the repository", run: func(f *fixture) {
			startInGit(f, "other")
			f.expectRound(1, "held")
			events := f.expectEvents(pawlv1.EventKind_EVENT_KIND_CONTROL, 1)
			if !events[0].GetControl().GetLostStore() || f.Round().GetClaim() != nil {
				f.t.Errorf("got the event %v and the round %v, want a lost store and no claim", events[0], f.Round())
			}
		}},
		{name: "a single command refuses to write", mode: runmode.Mode{Once: true}, run: func(f *fixture) {
			f.PublishInventory(1, enginetest.InGit)
			f.PublishScan(1, "1.4.9")
			f.step(awaitingAnswers)
			f.AnswerHistory("other")
			f.step(settled)
			f.expectChange(false)
			if got := f.Round().GetError(); got != applyRefusal {
				f.t.Errorf("the round's error is %q, want the refusal", got)
			}
		}},
	})
}

func TestBaselines(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "a suspension follows its release to a new name", run: func(f *fixture) {
			f.suspendFor(&pawlv1.Scope{Release: "shop"}, time.Hour)
			f.PublishInventory(1)
			f.PublishScan(1, "1.4.9")
			f.step(settled)
			f.PublishInventory(2, enginetest.Named("store"))
			f.PublishScan(2, "1.4.9")
			f.step(settled)
			f.expectRound(2, "held")
			baseline := f.Controls().GetControls()[0].GetBaselines()[enginetest.RepositoryID]
			if len(baseline.GetReleases()) != 1 || baseline.GetReleases()[0].GetName() != "shop" {
				f.t.Errorf("got the baseline %v, want the release under its first name", baseline)
			}
		}},
	})
}
