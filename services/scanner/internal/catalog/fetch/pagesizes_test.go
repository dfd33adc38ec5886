package fetch_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestALargerPageSparesTheSecondRequest(t *testing.T) {
	var requests, limit, count atomic.Int64
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		linklessRegistry{pageLimit: int(limit.Load())}.serve(w, r, numberedTags(int(count.Load())))
	})
	f := newFetcher(t, "")
	for _, step := range []struct {
		name, path            string
		wait                  time.Duration
		limit, tags, requests int64
	}{
		{name: "nothing is known", path: "/a/one", limit: 333, tags: 47, requests: 2},
		{name: "a smaller page", path: "/a/two", limit: 333, tags: 46, requests: 1},
		{name: "a list as long as the limit", path: "/a/one", limit: 333, tags: 333, requests: 2},
		{name: "that list has grown", path: "/a/one", limit: 333, tags: 334, requests: 2},
		{name: "a page below the limit", path: "/a/two", limit: 333, tags: 332, requests: 1},
		{name: "a lower, round limit", path: "/a/three", limit: 100, tags: 101, requests: 2},
		{name: "another namespace's limit", path: "/b/one", limit: 37, tags: 80, requests: 3},
		{name: "a lowered limit", path: "/a/one", wait: time.Hour, limit: 77, tags: 80, requests: 2},
	} {
		f.clock.Advance(step.wait)
		limit.Store(step.limit)
		count.Store(step.tags)
		requests.Store(0)
		got := int64(len(strings.Fields(f.versions(oci(server) + step.path))))
		if got != step.tags || requests.Load() != step.requests {
			t.Errorf("%s: %d tags in %d requests, want %d in %d",
				step.name, got, requests.Load(), step.tags, step.requests)
		}
	}
}
