package fetch

import (
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
)

// authorizationLifetime limits how long a rotated login goes unused while the registry still accepts the old login.
const authorizationLifetime = 5 * time.Minute

// authorizationCache holds the last Authorization header that was made for each registry repository.
type authorizationCache struct {
	clock clockwork.Clock

	mutex        sync.Mutex
	byRepository map[string]authorization
}

type authorization struct {
	header  string
	created time.Time
}

// get returns a repository's header, or "" if there is none or it has expired.
func (a *authorizationCache) get(repository string) string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.clock.Since(a.byRepository[repository].created) >= authorizationLifetime {
		delete(a.byRepository, repository)
	}
	return a.byRepository[repository].header
}

func (a *authorizationCache) put(repository, header string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.byRepository[repository] = authorization{header: header, created: a.clock.Now()}
}
