package pin

import (
	"fmt"
	"testing"
)

func TestTokensAreUniqueAndStable(t *testing.T) {
	const pins = 200_000
	used := tokenSet{}
	for i := range pins {
		name := fmt.Sprintf("cluster-%d/web/release-%d", i%100, i/100)
		among := used.allocate(name)
		alone := tokenSet{}.allocate(name)
		if among != alone {
			t.Fatalf("%s gets %d among others, and %d alone", name, among, alone)
		}
	}
	// The same name stands for two names whose hashes collide.
	first := used.allocate("twice")
	second := used.allocate("twice")
	if first == second || len(used) != pins+2 {
		t.Errorf("got %d and %d, and %d numbers in all", first, second, len(used))
	}
	for number := range used {
		if len(fmt.Sprint(number)) != 17 {
			t.Fatalf("%d does not have 17 digits", number)
		}
	}
}
