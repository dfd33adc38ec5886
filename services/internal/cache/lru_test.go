package cache

import (
	"slices"
	"testing"
)

func TestPruneKeepsWhatIsUsedOrNeeded(t *testing.T) {
	c := NewLRU[int](100)
	expectAfterPrune := func(needed map[string]bool, want ...string) {
		t.Helper()
		c.Prune(needed)
		if got := c.entries.Keys(); !slices.Equal(got, want) || c.bytes != len(want) {
			t.Errorf("kept %q in %d bytes, want %q", got, c.bytes, want)
		}
	}
	for _, key := range []string{"unused", "needed", "used", "newest"} {
		c.Add(key, 1, 1)
	}
	expectAfterPrune(nil, "unused", "needed", "used", "newest")
	c.Get("used")
	c.Get("newest")
	expectAfterPrune(map[string]bool{"needed": true}, "needed", "used", "newest")
	expectAfterPrune(nil, "needed", "newest")
	expectAfterPrune(nil, "newest")
}
