package bus

import (
	"sync"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestUpdatesFromReplicasAreNotLost(t *testing.T) {
	a, b := openTwoReplicas(t)
	increment := func(scans *pawlv1.RequestedScans) { scans.Sweep++ }
	var writers sync.WaitGroup
	for _, replica := range []*Bus{a, b} {
		writers.Go(func() {
			for range 50 {
				if _, err := RequestedScans.Update(t.Context(), replica, "r", increment); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if scans, err := RequestedScans.Get(t.Context(), a, "r"); scans.GetSweep() != 100 {
		t.Errorf("got %v, %v", scans, err)
	}
}
