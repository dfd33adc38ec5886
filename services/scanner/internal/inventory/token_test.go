package inventory

import (
	"fmt"
	"testing"
)

func TestTokensAreUniqueAndStable(t *testing.T) {
	const pins = 200_000
	taken := tokenSet{}
	for i := range pins {
		name := fmt.Sprintf("cluster-%d/web/release-%d", i%100, i/100)
		if among, alone := taken.take(name), (tokenSet{}).take(name); among != alone {
			t.Fatalf("%s gets %d among others, and %d alone", name, among, alone)
		}
	}
	// The same name stands for two names whose hashes collide.
	first := taken.take("twice")
	second := taken.take("twice")
	if first == second || len(taken) != pins+2 {
		t.Errorf("got %d and %d, and %d numbers in all", first, second, len(taken))
	}
	for number := range taken {
		if len(fmt.Sprint(number)) != 17 {
			t.Fatalf("%d does not have 17 digits", number)
		}
	}
}
