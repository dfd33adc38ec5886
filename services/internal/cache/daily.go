package cache

import (
	"sync"
	"time"
)

// Daily says when a cache that has no timer of its own is to be pruned. The zero value is ready to use.
type Daily struct {
	mutex sync.Mutex
	last  time.Time
}

// IsDue reports true at its first call, and then whenever a day has passed since it last did.
func (d *Daily) IsDue(now time.Time) bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	isDue := now.Sub(d.last) >= 24*time.Hour
	if isDue {
		d.last = now
	}
	return isDue
}
