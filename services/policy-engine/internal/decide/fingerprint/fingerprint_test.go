package fingerprint_test

import (
	"regexp"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fingerprint"
)

type wrapper struct {
	*pawlv1.Pinned
	note string
}

type input struct {
	words   []string
	count   int
	labels  map[string]bool
	wrapped *wrapper
	pattern *regexp.Regexp
	content any
	next    *input
	memo    map[int]func() `fingerprint:"derived"`
}

// newRing returns one of three inputs that point to each other.
func newRing() *input {
	first := &input{
		words:   []string{"ab", "c"},
		labels:  map[string]bool{"a": true, "b": false, "c": true},
		wrapped: &wrapper{Pinned: &pawlv1.Pinned{Version: "1"}},
		pattern: regexp.MustCompile("a"),
		content: 1,
	}
	first.next = &input{next: &input{next: first}}
	return first
}

func TestEveryDifferenceChangesTheSum(t *testing.T) {
	changes := map[string]func(*input){
		"where a string ends":         func(in *input) { in.words = []string{"a", "bc"} },
		"a map's value":               func(in *input) { in.labels["b"] = true },
		"a message":                   func(in *input) { in.wrapped.Version = "2" },
		"a nil message":               func(in *input) { in.wrapped.Pinned = nil },
		"a field beside a message":    func(in *input) { in.wrapped.note = "new" },
		"a value that counts as text": func(in *input) { in.pattern = regexp.MustCompile("b") },
		"the type in an interface":    func(in *input) { in.content = int64(1) },
		"a field across a cycle":      func(in *input) { in.next.next.count = 1 },
		"where a cycle closes":        func(in *input) { in.next.next.next = in.next },
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			hasher := fingerprint.New(&regexp.Regexp{})
			original := newRing()
			changed := newRing()
			change(changed)
			if hasher.Sum(original) == hasher.Sum(changed) {
				t.Error("the sums are equal")
			}
			if hasher.Sum(original.next) == hasher.Sum(changed.next) {
				t.Error("the sums of the next values in the cycle are equal")
			}
		})
	}
}

func TestEqualValuesHaveEqualSums(t *testing.T) {
	hasher := fingerprint.New(&regexp.Regexp{})
	want := hasher.Sum(newRing())
	hasher.Prune()
	withMemo := newRing()
	withMemo.memo = map[int]func(){1: nil}
	if hasher.Sum(withMemo) != want {
		t.Error("the sums differ")
	}
	if hasher.Sum(withMemo.next) == hasher.Sum(withMemo.next.next) {
		t.Error("two places in one cycle have the same sum")
	}
}

func TestATypeThatCannotBeHashedPanics(t *testing.T) {
	values := map[string]any{
		"a function":                struct{ callback func() }{},
		"a channel behind nil":      struct{ target *struct{ events chan int } }{},
		"a map without string keys": map[*input]bool{},
	}
	for name, value := range values {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("there was no panic")
				}
			}()
			fingerprint.New().Sum(value)
		})
	}
}
