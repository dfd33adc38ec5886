package embedded

import (
	"slices"
	"sync"
)

// cleanupStack collects functions that release resources.
type cleanupStack struct {
	cleanups []func()
	once     sync.Once
}

func (s *cleanupStack) push(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// run calls the functions in reverse order. Further calls do nothing.
func (s *cleanupStack) run() {
	s.once.Do(func() {
		for _, cleanup := range slices.Backward(s.cleanups) {
			cleanup()
		}
	})
}
