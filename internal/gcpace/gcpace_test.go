package gcpace

import "testing"

func TestALargerHeapMayGrowByASmallerShare(t *testing.T) {
	for mebibytes, want := range map[uint64]int{0: 100, 96: 100, 192: 50, 480: 20, 8000: 20} {
		if got := percentFor(mebibytes << 20); got != want {
			t.Errorf("%d MiB: got %d%%, want %d%%", mebibytes, got, want)
		}
	}
}
