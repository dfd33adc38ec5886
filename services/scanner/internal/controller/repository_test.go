package controller_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

func TestReadingARepository(t *testing.T) {
	t.Parallel()
	t.Run("the inventory has the release and the head names its source", func(t *testing.T) {
		f := startInstallation(t)
		head := f.inventoryHead()
		if head.GetRevision() != f.git("rev-parse", "HEAD") || f.release().GetVersion() != "1.0.0" {
			t.Errorf("got the head %v and the release %v", head, f.release())
		}
		if len(head.GetNeeds()) != 1 || !slices.Equal(head.GetNeeds()[0].GetCharts(), []string{"shop"}) {
			t.Errorf("got the needs %v", head.GetNeeds())
		}
		if want := startTime.Add(f.config.RoundTimeout.Std()); !head.GetDeadline().AsTime().Equal(want) {
			t.Errorf("got the deadline %v, want %v", head.GetDeadline().AsTime(), want)
		}
	})
	t.Run("a new commit reaches the inventory and the branch log", func(t *testing.T) {
		f := startInstallation(t)
		commit := f.commitVersion("1.1.0")
		f.tick()
		log, err := bus.GetBlob[*pawlv1.BranchLog](t.Context(), f.bus, f.inventoryHead().GetBranchLogBlob())
		must(t, err)
		if f.release().GetVersion() != "1.1.0" || log.GetTip() != commit {
			t.Errorf("got the release %v and the log %v", f.release(), log)
		}
	})
	t.Run("a failure keeps the last good inventory", func(t *testing.T) {
		f := startInstallation(t)
		before := f.inventoryHead()
		must(t, os.RemoveAll(filepath.Join(f.gitDir, ".git")))
		f.tick()
		after := f.inventoryHead()
		if after.GetError() == "" || after.GetInventoryBlob() != before.GetInventoryBlob() {
			t.Errorf("got %v after %v", after, before)
		}
		if !after.GetReadAt().AsTime().Equal(startTime) {
			t.Errorf("the failed read counts as a read: %v", after)
		}
	})
	t.Run("a single command sets no deadline", func(t *testing.T) {
		f := newFixture(t)
		f.start(singleCommand)
		f.scan(&pawlv1.ScanRequest{})
		if head := f.inventoryHead(); head.GetDeadline() != nil || head.GetError() != "" {
			t.Errorf("got %v", head)
		}
	})
	t.Run("a history request is answered and the answer is deleted with the request", func(t *testing.T) {
		f := startInstallation(t)
		head := f.inventoryHead()
		blob, err := f.bus.PutBlob(t.Context(), &pawlv1.HistoryRequest{
			RepositoryId:  f.id,
			Revision:      head.GetRevision(),
			InventoryBlob: head.GetInventoryBlob(),
			BranchLogBlob: head.GetBranchLogBlob(),
		})
		must(t, err)
		f.updateRequests(func(requests *pawlv1.FetchRequests) { requests.HistoryBlob = blob })
		f.await("the history", func() bool { return bus.Histories.FromView(f.view, f.id) != nil })
		answer := bus.Histories.FromView(f.view, f.id)
		if answer.GetRequestBlob() != blob || answer.GetIncompleteIn() != 0 {
			t.Errorf("got %v", answer)
		}
		must(t, bus.FetchRequests.Delete(t.Context(), f.bus, f.id, 0))
		f.await("the history's deletion", func() bool { return bus.Histories.FromView(f.view, f.id) == nil })
	})
}
