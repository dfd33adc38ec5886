package preflight

import (
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// maxAccepted bounds the requests that a Cache remembers, as each keeps its objects in memory.
const maxAccepted = 1000

// Cache has the work that cases can share, because a chart renders many of the same objects for each cluster. The zero
// value is ready to use. A Cache is not safe for concurrent use.
type Cache struct {
	parsed manifest.Cache
	// accepted has the requests in which validation has found no problem.
	accepted map[validatedRequest]bool
}

// validatedRequest is all that the validation of an object depends on. deployed is nil if the object is created.
type validatedRequest struct {
	deployed, object *manifest.Object
	options          validate.Options
}

func (c *Cache) addAccepted(request validatedRequest) {
	if c.accepted == nil || len(c.accepted) == maxAccepted {
		c.accepted = map[validatedRequest]bool{}
	}
	c.accepted[request] = true
}
