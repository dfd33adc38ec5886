package fetch

import (
	"math/bits"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/jonboulle/clockwork"
)

const (
	// minPageLimit is the lowest limit on a page's size that a registry is expected to have.
	minPageLimit = 10
	// pageSizeLifetime limits how long it goes unnoticed that a registry has lowered its limit.
	pageSizeLifetime = time.Hour
)

// pageSizes remembers the largest page of tags from each namespace of a registry. The registry's limit is at least that
// size, so a smaller page needs no second request. Namespaces are kept apart, as a proxy may serve a registry in each.
type pageSizes struct {
	clock clockwork.Clock

	mutex       sync.Mutex
	byNamespace map[string]largestPage
}

type largestPage struct {
	count int
	seen  time.Time
}

// mayBeCutOff records that a repository's first page has count tags, and reports whether it may have ended at a limit.
// A round count always may, because the repositories of one namespace need not have the same limit.
func (p *pageSizes) mayBeCutOff(repository name.Repository, count int) bool {
	if count < minPageLimit {
		return false
	}
	namespace := namespaceOf(repository)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	largest := p.byNamespace[namespace]
	if count < largest.count && p.clock.Since(largest.seen) < pageSizeLifetime {
		return isRound(count)
	}
	p.byNamespace[namespace] = largestPage{count: count, seen: p.clock.Now()}
	return true
}

// namespaceOf returns a repository's host, with the first segment of its path if the path has several.
func namespaceOf(repository name.Repository) string {
	first, _, hasSeveral := strings.Cut(repository.RepositoryStr(), "/")
	if !hasSeveral {
		return repository.RegistryStr()
	}
	return repository.RegistryStr() + "/" + first
}

func isRound(count int) bool {
	isPowerOfTwo := bits.OnesCount(uint(count)) == 1
	return count%10 == 0 || count%25 == 0 || isPowerOfTwo
}
