package bus

import (
	"errors"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestNewerFormatIsRefused(t *testing.T) {
	open := startServer(t)
	b, err := open()
	must(t, err)
	_, err = stores.Update(t.Context(), b, storeKey, func(store *pawlv1.Store) { store.Format = Format + 1 })
	must(t, err)
	if _, err := open(); err == nil || !strings.Contains(err.Error(), "run a newer Pawl") {
		t.Errorf("got %v", err)
	}
}

func TestAProcessFromBeforeAWipeWritesNothingToTheNewStore(t *testing.T) {
	open := startServer(t)
	beforeWipe, err := open()
	must(t, err)
	must(t, beforeWipe.js.DeleteKeyValue(t.Context(), stateBucket))
	afterWipe, err := open()
	must(t, err)
	if err := requestGeneration(t, beforeWipe, 5000); !errors.Is(err, errStoreReplaced) {
		t.Errorf("the write returned %v", err)
	}
	if scans, _ := RequestedScans.Get(t.Context(), afterWipe, "r"); scans != nil {
		t.Errorf("the new store has %v", scans)
	}
}
