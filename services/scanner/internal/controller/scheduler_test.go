package controller_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

func (f *fixture) requestedScans() *pawlv1.RequestedScans {
	return bus.RequestedScans.FromView(f.view, f.id)
}

func TestScheduling(t *testing.T) {
	t.Parallel()
	t.Run("each interval starts a generation of all sources", func(t *testing.T) {
		f := startInstallation(t)
		f.tick()
		if scans := f.requestedScans(); scans.GetAllSources() != scans.GetSweep() || scans.GetForced() != 0 {
			t.Errorf("got %v", scans)
		}
	})
	t.Run("a single command scans only what it is asked to", func(t *testing.T) {
		f := newFixture(t)
		f.start(singleCommand)
		f.scan(&pawlv1.ScanRequest{InventoryOnly: true})
		if scans := f.requestedScans(); scans.GetAllSources() != 0 || scans.GetForced() != scans.GetSweep() {
			t.Errorf("got %v", scans)
		}
	})
	for _, result := range []pawlv1.Result{pawlv1.Result_RESULT_STALE, pawlv1.Result_RESULT_PUSHED} {
		t.Run("the repository alone is read again after "+result.String(), func(t *testing.T) {
			f := startInstallation(t)
			first := f.inventoryHead().GetSweep()
			_, err := bus.Outcomes.Swap(t.Context(), f.bus, f.id, &pawlv1.Outcome{Result: result}, 0)
			must(t, err)
			f.awaitGeneration(first + 1)
			if scans := f.requestedScans(); scans.GetAllSources() != first {
				t.Errorf("got %v after generation %d", scans, first)
			}
		})
	}
	t.Run("a scan of an unknown repository or source is refused", func(t *testing.T) {
		f := startInstallation(t)
		for _, request := range []*pawlv1.ScanRequest{{Repository: "other"}, {Sources: []string{"other"}}} {
			if _, err := f.client.Scan(t.Context(), request); status.Code(err) != codes.NotFound {
				t.Errorf("%v: got %v", request, err)
			}
		}
	})
}
