package bus

import (
	"errors"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestABlobIsKeptWhileARecordPointsToIt(t *testing.T) {
	const largerThanAMessage = 3 << 20
	a, b := openTwoReplicas(t)
	ctx := t.Context()
	referenced, err := a.PutBlob(ctx, &pawlv1.Inventory{PolicyFile: make([]byte, largerThanAMessage)})
	must(t, err)
	unreferenced, err := a.PutBlob(ctx, &pawlv1.Inventory{PolicyFile: []byte("x")})
	must(t, err)
	_, err = Inventories.Swap(ctx, a, "r", &pawlv1.InventoryHead{InventoryBlob: referenced}, 0)
	must(t, err)

	unusedSince := map[string]time.Time{}
	later := time.Now().Add(2 * blobGrace)
	must(t, b.collectOnce(ctx, unusedSince, time.Now()))
	if !b.HasBlob(ctx, unreferenced) {
		t.Error("a new blob was collected before a record could point to it")
	}

	must(t, b.collectOnce(ctx, unusedSince, later))
	if _, err := GetBlob[*pawlv1.Inventory](ctx, b, unreferenced); !errors.Is(err, ErrNoBlob) {
		t.Errorf("reading the unreferenced blob: %v", err)
	}
	inventory, err := GetBlob[*pawlv1.Inventory](ctx, b, referenced)
	if size := len(inventory.GetPolicyFile()); size != largerThanAMessage {
		t.Errorf("the referenced blob has %d bytes, %v", size, err)
	}

	must(t, Inventories.Delete(ctx, a, "r", anyRevision))
	must(t, b.collectOnce(ctx, unusedSince, later))
	if !b.HasBlob(ctx, referenced) {
		t.Error("an old blob was collected as soon as its record was deleted")
	}
	must(t, b.collectOnce(ctx, unusedSince, later.Add(blobGrace)))
	if b.HasBlob(ctx, referenced) {
		t.Error("the blob was never collected")
	}
}

func TestOldFailingJobsAndDeleteMarkersAreCollected(t *testing.T) {
	b, view := openFastBus(t)
	_, err := b.recordFailure(t.Context(), "preflight.gone", errProcessDied, newAttempt)
	must(t, err)
	must(t, FetchRequests.Delete(t.Context(), b, "ask-1", anyRevision))
	must(t, view.Await(t.Context(), func() bool { return len(FailingJobs.IDs(view)) == 1 }))
	must(t, b.collectRecords(t.Context(), view, time.Now().Add(2*failingJobLifetime)))
	entries, err := listEntries(t.Context(), b.state)
	must(t, err)
	if len(entries) != 1 || entries[0].Key() != "store.self" {
		t.Errorf("%d keys are left", len(entries))
	}
}
