package fetch

import (
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
)

// authorizationLifetime bounds how long a rotated login goes unused while the registry still takes the old one.
const authorizationLifetime = 5 * time.Minute

// authorizations holds the last Authorization header that was made for each registry repository.
type authorizations struct {
	clock clockwork.Clock

	mutex sync.Mutex
	kept  map[string]authorization
}

type authorization struct {
	header string
	made   time.Time
}

func (a *authorizations) get(repository string) string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.clock.Since(a.kept[repository].made) >= authorizationLifetime {
		delete(a.kept, repository)
	}
	return a.kept[repository].header
}

func (a *authorizations) put(repository, header string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.kept[repository] = authorization{header, a.clock.Now()}
}
