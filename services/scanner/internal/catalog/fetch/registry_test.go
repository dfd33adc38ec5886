package fetch_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func replyTags(w http.ResponseWriter, tags ...string) {
	list, _ := json.Marshal(tags)
	reply(w, `{"tags": `+string(list)+"}")
}

func TestEveryPageOrNothing(t *testing.T) {
	var tags []string
	for i := range 250 {
		tags = append(tags, fmt.Sprintf("1.0.%d", i))
	}
	var broken atomic.Bool
	server, ca := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		page := len(r.URL.Query().Get("cursor"))
		if page == 1 && broken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		if page < 2 {
			cursor := strings.Repeat("z", page+1)
			w.Header().Set("Link", fmt.Sprintf(`</v2/shop/tags/list?cursor=%s>; rel="next"`, cursor))
		}
		replyTags(w, tags[page*100:min(page*100+100, len(tags))]...)
	})
	f := newFetcher(t, "network: {caFile: "+ca+"}")
	f.expect(oci(server), strings.Join(slices.Sorted(slices.Values(tags)), " "))

	broken.Store(true)
	result := f.inBackground(oci(server))
	for range 2 {
		must(t, f.clock.BlockUntilContext(t.Context(), 1))
		f.clock.Advance(time.Second)
	}
	if got := <-result; !strings.HasSuffix(got, "answered 500 Internal Server Error") {
		t.Errorf("got %s", got)
	}
}

func TestRetryAfterPausesThatHostAlone(t *testing.T) {
	var requests atomic.Int32
	limited := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/tags/list") {
			t.Errorf("a request for %s", r.URL.Path)
		}
		if requests.Add(1) == 1 {
			w.Header().Set("Retry-After", "20")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		replyTags(w, "1.4.9")
	})
	other := serve(t, func(w http.ResponseWriter, _ *http.Request) { replyTags(w, "2.0.0") })
	f := newFetcher(t, "")
	result := f.inBackground(oci(limited))
	must(t, f.clock.BlockUntilContext(t.Context(), 1))
	f.clock.Advance(19 * time.Second)
	f.expect(oci(other), "2.0.0")
	if requests.Load() != 1 {
		t.Errorf("%d requests before the 20 seconds were up", requests.Load())
	}
	f.clock.Advance(time.Second)
	if got := <-result; got != "1.4.9" {
		t.Errorf("got %s", got)
	}
}

func TestLongRetryAfterFailsTheScanAndIsKept(t *testing.T) {
	var requests atomic.Int32
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	f := newFetcher(t, "")
	f.expect(server.URL, "asked for no more requests until")
	f.expect(server.URL+"/another", "asked for no more requests until")
	if requests.Load() != 1 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestRateLimitIsPerHost(t *testing.T) {
	index := func(w http.ResponseWriter, _ *http.Request) { reply(w, shopIndex) }
	busy := serve(t, index)
	other := serve(t, index)
	f := newFetcher(t, "network: {requestsPerSecond: 1}")
	f.expect(busy.URL+"/a", "1.4.9")
	result := f.inBackground(busy.URL + "/b")
	must(t, f.clock.BlockUntilContext(t.Context(), 1))
	f.expect(other.URL, "1.4.9")
	f.clock.Advance(time.Second)
	if got := <-result; got != "1.4.9" {
		t.Errorf("got %s", got)
	}
}

// tokenRegistry starts a registry that issues a token only for its own scope and the right login. It also returns
// the count of tokens issued.
func tokenRegistry(t *testing.T) (*httptest.Server, *atomic.Int32) {
	t.Helper()
	const scope = "repository:shop:metadata_read"
	issued := &atomic.Int32{}
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		query := r.URL.Query()
		isTokenRequest := r.URL.Path == "/token" && query.Get("scope") == scope && query.Get("service") == "reg"
		switch {
		case r.Header.Get("Authorization") == "Bearer t0ken":
			replyTags(w, "1.4.9")
		case isTokenRequest && user+password == "readers3cret":
			issued.Add(1)
			reply(w, `{"access_token": "t0ken"}`)
		default:
			challenge := fmt.Sprintf(`Bearer realm="http://%s/token",service="reg",scope=%q`, r.Host, scope)
			w.Header().Set("WWW-Authenticate", challenge)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}), issued
}

func TestTokenHasTheChallengesScopeAndIsKept(t *testing.T) {
	server, issued := tokenRegistry(t)
	newFetcher(t, "").expect(oci(server), "401 Unauthorized (Pawl has no credentials for it)")
	f := newFetcher(t, fmt.Sprintf("credentials: [{url: %q, username: reader, password: s3cret}]", oci(server)))
	f.expect(oci(server), "1.4.9")
	f.expect(oci(server), "1.4.9")
	if issued.Load() != 1 {
		t.Errorf("%d tokens were issued", issued.Load())
	}
}

func TestDockersConfigAndHelpers(t *testing.T) {
	server, _ := tokenRegistry(t)
	host := server.Listener.Addr().String()
	auth := base64.StdEncoding.EncodeToString([]byte("reader:s3cret"))
	const helper = "#!/bin/sh\n" + `echo '{"Username": "reader", "Secret": "s3cret"}'` + "\n"
	for configuration, want := range map[string]string{
		fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, auth): "1.4.9",
		fmt.Sprintf(`{"credHelpers": {%q: "test"}}`, host):       "1.4.9",
		`{"credsStore": "absent"}`:                               "docker-credential-absent",
	} {
		f := newFetcher(t, "")
		writeFile(t, f.home, "config.json", configuration)
		writeFile(t, f.home, "docker-credential-test", helper)
		t.Setenv("PATH", f.home+string(os.PathListSeparator)+os.Getenv("PATH"))
		f.expect(oci(server), want)
	}
}

func TestDigestOfARegistryThatNamesNone(t *testing.T) {
	const manifest = `{"schemaVersion": 2}`
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) { reply(w, manifest) })
	f := newFetcher(t, "")
	want := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(manifest)))
	if got, err := f.Digest(t.Context(), f.source(oci(server)), "1.4.9"); got != want {
		t.Errorf("got %s, %v", got, err)
	}
}
