package jobs

import (
	"errors"
	"testing"
)

func TestAJobIsQueuedOnceInEachState(t *testing.T) {
	errDown := errors.New("the bus is down")
	queued := Queued[string, int]{}
	for _, step := range []struct {
		name, key string
		state     int
		err       error
		wantsCall bool
	}{
		{name: "a new request in the zero state", key: "a", wantsCall: true},
		{name: "the same state", key: "a"},
		{name: "another request", key: "b", wantsCall: true},
		{name: "a new state that fails", key: "a", state: 1, err: errDown, wantsCall: true},
		{name: "the retry", key: "a", state: 1, wantsCall: true},
		{name: "after the retry", key: "a", state: 1},
	} {
		isCalled := false
		err := queued.Once(step.key, step.state, func() error {
			isCalled = true
			return step.err
		})
		if isCalled != step.wantsCall || !errors.Is(err, step.err) {
			t.Errorf("%s: called %t, with the error %v", step.name, isCalled, err)
		}
	}
}
