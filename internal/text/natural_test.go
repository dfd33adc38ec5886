package text

import (
	"slices"
	"testing"
)

func TestSortNamesCountsDigitsAsNumbers(t *testing.T) {
	want := []string{"", "1", "a", "prod", "prod-01", "prod-1", "prod-1a", "prod-2", "prod-10", "prod-11", "prod-eu"}
	shuffled := slices.Concat(want[5:], want)
	slices.Reverse(shuffled)
	if got := SortNames(shuffled); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
