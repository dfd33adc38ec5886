package fetch_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// challengingRegistry starts a registry that sends the challenges until it gets the token "t0ken". It also returns
// the count of its requests.
func challengingRegistry(t *testing.T, challenges ...string) (*httptest.Server, *atomic.Int32) {
	t.Helper()
	requests := &atomic.Int32{}
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Header.Get("Authorization") == "Bearer t0ken" {
			replyTags(w, "1.4.9")
			return
		}
		w.Header()["Www-Authenticate"] = challenges
		w.WriteHeader(http.StatusUnauthorized)
	}), requests
}

func bearerAt(service *httptest.Server) string {
	return fmt.Sprintf(`Bearer realm="%s/token",service="reg"`, service.URL)
}

func TestBearerIsFoundAmongOtherChallenges(t *testing.T) {
	service := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "scope=repository%3Ashop%3Apull&service=reg" {
			reply(w, `{"token": "t0ken"}`)
		}
	})
	bearer := bearerAt(service)
	for _, challenges := range [][]string{
		{`Basic realm="registry"`, bearer},
		{"Negotiate", strings.Replace(bearer, "Bearer", "bearer", 1)},
		{bearer, `Basic realm="registry"`},
		{`Basic realm="registry", ` + bearer},
		{bearer + `, Basic realm="registry"`},
	} {
		registry, requests := challengingRegistry(t, challenges...)
		f := newFetcher(t, "")
		f.expect(oci(registry), "1.4.9")
		f.expect(oci(registry), "1.4.9")
		if requests.Load() != 3 {
			t.Errorf("%q: %d requests, want the refused one and two lists", challenges, requests.Load())
		}
	}
}

func TestEachKindOfLoginReachesTheTokenService(t *testing.T) {
	service := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if password == "s3cret" || r.PostFormValue("refresh_token") == "s3cret" {
			reply(w, `{"access_token": "t0ken"}`)
		}
	})
	registry, _ := challengingRegistry(t, bearerAt(service))
	for _, login := range []string{"username: reader, password: s3cret", "token: t0ken"} {
		newFetcher(t, fmt.Sprintf("credentials: [{url: %q, %s}]", oci(registry), login)).expect(oci(registry), "1.4.9")
	}
	for _, login := range []string{`"identitytoken": "s3cret"`, `"password": "s3cret"`} {
		f := newFetcher(t, "")
		writeFile(t, f.home, "config.json", fmt.Sprintf(`{"auths": {%q: {%s}}}`, registry.Listener.Addr(), login))
		f.expect(oci(registry), "1.4.9")
	}
}

func TestALoginDoesNotFollowTheTokenServicesRedirect(t *testing.T) {
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.Method != http.MethodGet {
			t.Errorf("the other origin got a login in a %s", r.Method)
		}
		w.WriteHeader(http.StatusUnauthorized)
	})
	service := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	})
	registry, _ := challengingRegistry(t, bearerAt(service))
	for login, want := range map[string]string{
		`"username": "reader", "password": "s3cret"`: "credentials were withheld after a redirect",
		`"identitytoken": "s3cret"`:                  "refusing to send the request's body",
	} {
		f := newFetcher(t, "")
		writeFile(t, f.home, "config.json", fmt.Sprintf(`{"auths": {%q: {%s}}}`, registry.Listener.Addr(), login))
		f.expect(oci(registry), want)
	}
}

func TestARegistryWithTLSNeedsATokenServiceWithTLS(t *testing.T) {
	service := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the token service was called") })
	registry, ca := serveTLS(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", bearerAt(service))
		w.WriteHeader(http.StatusUnauthorized)
	})
	newFetcher(t, "network: {caFile: "+ca+"}").expect(oci(registry), "is not an HTTPS URL")
}

func TestATokenServicesFailures(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"gave no token": func(w http.ResponseWriter, _ *http.Request) { reply(w, `{"refresh_token": "s3cret"}`) },
		"asked for no more requests until": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		},
	} {
		registry, _ := challengingRegistry(t, bearerAt(serve(t, handler)))
		got := newFetcher(t, "").versions(oci(registry))
		if !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDigestOfARegistryThatRefusesHEAD(t *testing.T) {
	const manifest = `{"schemaVersion": 2}`
	want := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(manifest)))
	for _, status := range []int{http.StatusMethodNotAllowed, http.StatusNotImplemented} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodHead:
				w.WriteHeader(status)
			case r.URL.Path == "/token":
				reply(w, `{"token": "t0ken"}`)
			case r.Header.Get("Authorization") == "":
				w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
				w.WriteHeader(http.StatusUnauthorized)
			default:
				reply(w, manifest)
			}
		})
		f := newFetcher(t, "")
		if got, err := f.Digest(t.Context(), f.source(oci(server)), "1.4.9"); got != want {
			t.Errorf("after %d: got %s, %v", status, got, err)
		}
	}
}
