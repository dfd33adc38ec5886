package decide_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

// describeResult has a line for each part of a result that must not depend on the cache.
func describeResult(result decide.Result) []string {
	lines := []string{fmt.Sprint("needs ", result.Requests, result.Incomplete, result.Spent)}
	add := func(message proto.Message) { lines = append(lines, prototext.MarshalOptions{}.Format(message)) }
	for _, decision := range result.Decisions {
		decision = proto.CloneOf(decision)
		decision.JudgedAt = nil
		add(decision)
	}
	for _, found := range result.Problems {
		add(found)
	}
	for _, proposal := range result.Proposals {
		add(proposal)
	}
	for _, request := range result.Digests {
		add(request)
	}
	for _, request := range result.Lineages {
		add(request)
	}
	add(result.Change)
	return lines
}

// firstDifference returns "" if two descriptions are equal.
func firstDifference(got, want []string) string {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Sprintf("got  %s\nwant %s", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Sprintf("got %d parts, want %d", len(got), len(want))
	}
	return ""
}

func TestTheCacheChangesNoResult(t *testing.T) {
	const worlds, rounds = 40, 25
	for seed := range uint64(worlds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(seed)
			var cache decide.Memory
			var changes []string
			for range rounds {
				inputs := w.inputs()
				fresh := decide.Judge(inputs)
				inputs.Last = cache
				cached := decide.Judge(inputs)
				cache = cached.Memory
				if difference := firstDifference(describeResult(cached), describeResult(fresh)); difference != "" {
					t.Fatalf("after %s:\n%s", strings.Join(changes, "; "), difference)
				}
				changes = append(changes, w.change(inputs.Inventory, fresh))
			}
		})
	}
}
