//go:build e2e

package embedded

import (
	"testing"
	"time"
)

func TestAYearOfWavesWindowsAndReverts(t *testing.T) {
	tally := simulate(t, 2025, time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), 365*day, "shop", "cart")
	// In April and May a version comes almost daily, and that must not starve the last wave.
	for what, least := range map[string]int{"published": 100, "reverts": 15, "restarts": 20, "moves of shop in prod in April": 8, "moves of shop in prod in May": 8} {
		if tally[what] < least {
			t.Errorf("only %d %s", tally[what], what)
		}
	}
}
