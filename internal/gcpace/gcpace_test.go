package gcpace

import "testing"

func TestALargerHeapMayGrowByASmallerShare(t *testing.T) {
	for mebibytes, want := range map[uint64]int{0: 100, 96: 100, 192: 50, 480: 20, 8000: 20} {
		if got := percentFor(mebibytes << 20); got != want {
			t.Errorf("%d MiB: got %d%%, want %d%%", mebibytes, got, want)
		}
	}
}

func TestAPeakEndsOnceWhenTheProcessHasBecomeQuiet(t *testing.T) {
	mebibytesByInterval := []uint64{500, 0, 0, 0, 2000, 0, 0, 50, 1, 1, 1, 0, 100, 0, 0, 0}
	const endOfPeak = 10
	var peaks peakFinder
	var total uint64
	for i, mebibytes := range mebibytesByInterval {
		total += mebibytes << 20
		if got := peaks.hasEnded(total); got != (i == endOfPeak) {
			t.Errorf("interval %d: got %t", i, got)
		}
	}
}
