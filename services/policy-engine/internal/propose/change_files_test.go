package propose

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

func TestEachRequiredPathGetsItsOwnStateOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // it must be repeatable
	somePaths := func() []string {
		paths := make([]string, random.IntN(40))
		for i := range paths {
			paths[i] = fmt.Sprint(random.IntN(60))
		}
		return paths
	}
	for range 300 {
		listed := lists.Set(somePaths())
		many := somePaths()
		few := somePaths()
		if random.IntN(2) == 0 {
			slices.Sort(many)
		}
		f := &fleet.Fleet{}
		f.Inputs.Inventory = &pawlv1.Inventory{Files: lists.Map(listed, func(path string) *pawlv1.FileState {
			return &pawlv1.FileState{Path: path, Blob: "blob"}
		})}
		states := newChangeBuilder(f).fileStates(union(many, few))
		got := lists.Map(states, (*pawlv1.FileState).GetPath)
		if want := lists.Set(slices.Concat(many, few)); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		for _, state := range states {
			if (state.GetBlob() != "") != slices.Contains(listed, state.GetPath()) {
				t.Fatalf("got %v from the files %v", state, listed)
			}
		}
	}
}
