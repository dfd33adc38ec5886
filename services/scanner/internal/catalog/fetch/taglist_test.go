package fetch_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

func numberedTags(count int) []string {
	var tags []string
	for i := range count {
		tags = append(tags, fmt.Sprintf("1.0.%d", i))
	}
	slices.Sort(tags)
	return tags
}

// linklessRegistry lists tags as version 1.0 of the distribution specification describes: by n and last, with no Link.
// Its fields are ways in which registries depart from that.
type linklessRegistry struct {
	// pageLimit silently lowers n, and defaultPage replaces an absent n. An n above maxN is refused.
	pageLimit, defaultPage, maxN int
	ignoresN, ignoresLast        bool
	// includesLast starts a page with the tag last. wrapsAround sends the first page if no tag follows last.
	includesLast, wrapsAround bool
	// lastStatus is the status of any request with last.
	lastStatus int
}

func (l linklessRegistry) serve(w http.ResponseWriter, r *http.Request, tags []string) {
	last := r.URL.Query().Get("last")
	n, _ := strconv.Atoi(r.URL.Query().Get("n"))
	if last != "" && l.lastStatus != 0 {
		w.WriteHeader(l.lastStatus)
		return
	}
	if l.maxN > 0 && n > l.maxN {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	start, isListed := slices.BinarySearch(tags, last)
	if isListed && !l.includesLast {
		start++
	}
	if l.ignoresLast || (l.wrapsAround && start == len(tags)) {
		start = 0
	}
	if l.ignoresN {
		n = 0
	}
	size := min(cmp.Or(n, l.defaultPage, len(tags)), cmp.Or(l.pageLimit, len(tags)))
	replyTags(w, tags[start:min(start+size, len(tags))]...)
}

func TestARegistryThatSendsNoLink(t *testing.T) {
	for name, c := range map[string]struct {
		registry       linklessRegistry
		tags, requests int
		wantErr        string
	}{
		"obeys n and last":            {tags: 1200, requests: 2},
		"has whole pages":             {tags: 2000, requests: 3},
		"has few tags":                {tags: 8, requests: 1},
		"has one page":                {tags: 347, requests: 2},
		"caps n at 333":               {registry: linklessRegistry{pageLimit: 333}, tags: 700, requests: 3},
		"caps n at 100":               {registry: linklessRegistry{pageLimit: 100}, tags: 1234, requests: 13},
		"caps n at 25":                {registry: linklessRegistry{pageLimit: 25}, tags: 60, requests: 3},
		"caps n at 256":               {registry: linklessRegistry{pageLimit: 256}, tags: 300, requests: 2},
		"includes last":               {registry: linklessRegistry{includesLast: true}, tags: 2500, requests: 3},
		"wraps around":                {registry: linklessRegistry{wrapsAround: true}, tags: 2000, requests: 3},
		"wraps around after one page": {registry: linklessRegistry{wrapsAround: true}, tags: 1000, requests: 3},
		"ignores last":                {registry: linklessRegistry{ignoresLast: true}, tags: 1200, requests: 3},
		"ignores last, limits n": {
			registry: linklessRegistry{ignoresLast: true, maxN: 1000}, tags: 1200, requests: 4,
		},
		"ignores both": {
			registry: linklessRegistry{ignoresLast: true, ignoresN: true}, tags: 1200, requests: 2,
		},
		"rejects last": {registry: linklessRegistry{lastStatus: http.StatusBadRequest}, tags: 1200, requests: 3},
		"rejects last, has one page": {
			registry: linklessRegistry{lastStatus: http.StatusNotFound}, tags: 50, requests: 2,
		},
		"denies the second page": {
			registry: linklessRegistry{lastStatus: http.StatusForbidden}, tags: 1200, requests: 2,
			wantErr: "403 Forbidden",
		},
		"cannot list the rest": {
			registry: linklessRegistry{ignoresLast: true, maxN: 1000, defaultPage: 100}, tags: 1200, requests: 4,
			wantErr: "lists 1000 tags, and offers no way to read any more",
		},
	} {
		t.Run(name, func(t *testing.T) {
			tags := numberedTags(c.tags)
			var requests atomic.Int32
			server := serve(t, func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				c.registry.serve(w, r, tags)
			})
			got := newFetcher(t, "").versions(oci(server))
			if !strings.Contains(got, cmp.Or(c.wantErr, strings.Join(tags, " "))) {
				t.Errorf("got %d words: %.200s", len(strings.Fields(got)), got)
			}
			if int(requests.Load()) != c.requests {
				t.Errorf("%d requests, want %d", requests.Load(), c.requests)
			}
		})
	}
}

func TestALinkThatLacksTheStartOfThePath(t *testing.T) {
	upstream := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the proxy was passed by for %s", r.URL)
	})
	for _, linked := range []string{
		"/v2/team/shop/tags/list",
		"/v2/shop/tags/list",
		upstream.URL + "/v2/team/shop/tags/list",
		"/api/docker/proxy/v2/team/shop/tags/list",
	} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			isOurs := r.URL.Path == "/v2/proxy/team/shop/tags/list" || strings.HasPrefix(r.URL.Path, "/api/")
			switch {
			case !isOurs:
				replyTags(w, "9.0.0")
			case r.URL.Query().Get("cursor") == "a+b":
				replyTags(w, "1.1.0")
			default:
				w.Header().Set("Link", "<"+linked+`?cursor=a%2Bb>; rel="next"`)
				replyTags(w, "1.0.0")
			}
		})
		if got := newFetcher(t, "").versions(oci(server) + "/proxy/team"); got != "1.0.0 1.1.0" {
			t.Errorf("%s: got %s", linked, got)
		}
	}
}

func TestLinksThatFormALoop(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `<?last=1.0.0>; rel="next"`)
		replyTags(w, "1.0.0")
	})
	newFetcher(t, "").expect(oci(server), "form a loop")
}
