package forge

import (
	"net/http"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxAnswers     = 256
	maxAnswerBytes = 16 << 20
)

// answers keeps GitHub's latest, by URL, since being told that one still holds costs no quota.
type answers struct {
	byURL *simplelru.LRU[string, answer]
	bytes int
}

func newAnswers() *answers {
	a := &answers{}
	a.byURL, _ = simplelru.NewLRU(maxAnswers, func(_ string, old answer) { a.bytes -= len(old.body) }) // fails only without a size
	return a
}

// get returns the zero value for a URL that it does not know.
func (a *answers) get(address string) answer {
	known, _ := a.byURL.Get(address)
	return known
}

func (a *answers) put(address string, got answer) {
	a.byURL.Remove(address)
	if got.header.Get("ETag") == "" {
		return
	}
	// The other headers tell of a quota that will be out of date.
	got.header = http.Header{"Etag": got.header.Values("ETag"), "Link": got.header.Values("Link")}
	a.byURL.Add(address, got)
	for a.bytes += len(got.body); a.bytes > maxAnswerBytes; {
		a.byURL.RemoveOldest()
	}
}
