package fetch_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func privateIndex(w http.ResponseWriter, r *http.Request) {
	if user, password, _ := r.BasicAuth(); user != "reader" || password != "s3cret" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	reply(w, shopIndex)
}

func TestConditionalRequests(t *testing.T) {
	for _, etag := range []string{`"v1"`, ""} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if etag != "" {
				w.Header().Set("ETag", etag)
			}
			http.ServeContent(w, r, "index.yaml", time.Unix(1e9, 0), strings.NewReader(shopIndex))
		})
		f := newFetcher(t, "")
		first, err := f.List(t.Context(), f.source(server.URL), []string{"shop"}, nil)
		must(t, err)
		again, err := f.List(t.Context(), f.source(server.URL), []string{"shop"}, first)
		if again != nil || err != nil {
			t.Errorf("an unchanged index gave %v, %v", again, err)
		}
		if again, err := f.List(t.Context(), f.source(server.URL), []string{"cart", "shop"}, first); again == nil {
			t.Errorf("the index was not read again for a new chart: %v", err)
		}
	}
}

func TestGzipIsAskedFor(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept-Encoding") == "gzip" {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			_, _ = io.WriteString(packed, shopIndex)
			_ = packed.Close()
		}
	})
	newFetcher(t, "").expect(server.URL, "1.4.9")
}

func TestCredentialIsNotSentOnAfterARedirect(t *testing.T) {
	storage := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "" {
			t.Errorf("the other port received %q", got)
		}
		if strings.HasPrefix(r.URL.Path, "/private/") {
			w.WriteHeader(http.StatusUnauthorized)
		}
		reply(w, shopIndex)
	})
	front := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer t0ken" {
			http.Redirect(w, r, storage.URL+r.URL.Path, http.StatusTemporaryRedirect)
		}
	})
	f := newFetcher(t, fmt.Sprintf("credentials: [{url: %q, token: t0ken}]", front.URL))
	f.expect(front.URL, "1.4.9")
	f.expect(front.URL+"/private", "credentials were withheld after a redirect")
}

// The host exists only behind the proxy, which is how a default port can be tried on loopback.
func TestProxyAndDefaultPort(t *testing.T) {
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host == "charts.invalid" {
			http.Redirect(w, r, "http://charts.invalid:80/moved/index.yaml", http.StatusFound)
		} else {
			privateIndex(w, r)
		}
	})
	f := newFetcher(t, fmt.Sprintf(`
network: {proxy: %q}
credentials: [{url: 'http://charts.invalid', username: reader, password: s3cret}]
`, proxy.URL))
	f.expect("http://charts.invalid", "1.4.9")
}

func TestOwnCA(t *testing.T) {
	server, ca := serveTLS(t, func(w http.ResponseWriter, _ *http.Request) { reply(w, shopIndex) })
	newFetcher(t, "").expect(server.URL, "name the CA as caFile")
	newFetcher(t, "network: {caFile: "+ca+"}").expect(server.URL, "1.4.9")
	newFetcher(t, fmt.Sprintf("credentials: [{url: %q, caFile: %s}]", server.URL, ca)).expect(server.URL, "1.4.9")
}

func TestHelmsRepositoriesFile(t *testing.T) {
	server, ca := serveTLS(t, privateIndex)
	f := newFetcher(t, "")
	writeFile(t, f.home, "repositories.yaml", fmt.Sprintf(`repositories:
- {name: a, url: "%[1]s/good/", username: reader, password: s3cret, caFile: %[2]s}
- {name: b, url: "%[1]s/stale", username: reader, password: old, caFile: %[2]s}
- {name: c, url: "%[1]s/open", caFile: %[2]s}`, server.URL, ca))
	f.expect(server.URL+"/good", "1.4.9")
	f.expect(server.URL+"/stale", "401 Unauthorized (the credentials were not accepted)")
	f.expect(server.URL+"/open", "401 Unauthorized (Pawl has no credentials for it)")
}
