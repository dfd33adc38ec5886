package forge

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// quotaSpentFor returns the headers that say that no calls are left until d after start.
func quotaSpentFor(d time.Duration) []string {
	return []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(start.Add(d).Unix())}
}

func TestAShortRateLimitIsWaitedOut(t *testing.T) {
	const secondaryLimit = `{"message": "You have exceeded a secondary rate limit"}`
	tests := map[string]struct {
		kind    config.ForgeKind
		refusal http.HandlerFunc
		wait    time.Duration
	}{
		"primary":         {config.GitHub, reply(403, `{}`, quotaSpentFor(40*time.Second)...), 40 * time.Second},
		"reset is past":   {config.GitHub, reply(403, `{}`, quotaSpentFor(-time.Second)...), time.Minute},
		"secondary":       {config.GitHub, reply(403, `{}`, "Retry-After", "7"), 7 * time.Second},
		"secondary, bare": {config.GitHub, reply(403, secondaryLimit), time.Minute},
		"GitLab":          {config.GitLab, reply(429, "Retry later", "Retry-After", "30"), 30 * time.Second},
		"a proxy's":       {config.Gitea, reply(429, ""), time.Minute},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := serve(t, test.kind, inTurn(test.refusal, replyOK))
			ct.Must(t, f.Comment(t.Context(), 1, "hello"))
			f.expectCalls(t, 0, test.wait)
		})
	}
}

func TestNoCallIsMadeDuringALongRateLimit(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusOK} {
		f := serve(t, config.GitHub, inTurn(reply(status, `{}`, quotaSpentFor(time.Hour)...), replyOK))
		_ = f.getFirst(t.Context())
		limited, ok := errors.AsType[*RateLimitError](f.getFirst(t.Context()))
		if !ok || !limited.Until.Equal(start.Add(time.Hour)) {
			t.Errorf("after a %d: got %v", status, limited)
		}
		f.clock.Advance(time.Hour)
		ct.Must(t, f.getFirst(t.Context()))
		f.expectCalls(t, 0, time.Hour)
	}
}

func TestARateLimitThatGoesOnIsGivenUpOn(t *testing.T) {
	f := serve(t, config.GitLab, reply(429, "", "Retry-After", "1"))
	if _, ok := errors.AsType[*RateLimitError](f.getFirst(t.Context())); !ok {
		t.Error("want a RateLimitError")
	}
	f.expectCalls(t, 0, time.Second, 2*time.Second)
}

func TestGitHubWritesAreASecondApart(t *testing.T) {
	f := serve(t, config.GitHub, replyOK)
	limiterOf := func(forge Forge) *rateLimiter {
		return &forge.(*gitHubForge).httpClient.Transport.(*transport).limiter //nolint:forcetypeassert // set by New
	}
	// A forge on loopback has no interval, so take the interval from a remote forge, which is never called.
	remote := f.connect(t, config.Forge{URL: "https://git.example", Kind: config.GitHub})
	limiterOf(f.Forge).writeInterval = limiterOf(remote).writeInterval

	ct.Must(t, f.Comment(t.Context(), 1, "a"))
	ct.Must(t, f.getFirst(t.Context()))
	ct.Must(t, f.Comment(t.Context(), 1, "b"))
	f.expectCalls(t, 0, 0, time.Second)
}

func TestOnlyReadsAreRetried(t *testing.T) {
	for _, kind := range allKinds {
		f := serve(t, kind, reply(502, "<html>Bad Gateway</html>"))
		_, err := f.Open(t.Context(), "main", "topic", Content{Title: "a"})
		if err == nil || !strings.HasSuffix(err.Error(), "answered 502 Bad Gateway") {
			t.Errorf("%s: got %v", kind, err)
		}
		f.expectCalls(t, 0)
		if f.getFirst(t.Context()) == nil {
			t.Errorf("%s: want an error", kind)
		}
		f.expectCalls(t, 0, 0, firstRetryDelay, 3*firstRetryDelay)
	}
}

func TestTheTokenIsReadEachTimeAndStaysAtItsOrigin(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if headers := fmt.Sprint(r.Header); strings.Contains(headers, token) {
			t.Errorf("another origin got %s", headers)
		}
		replyOK(w, r)
	}))
	defer elsewhere.Close()
	for _, kind := range allKinds {
		var got []string
		f := serve(t, kind, func(w http.ResponseWriter, r *http.Request) {
			got = append(got, r.Header.Get("Authorization"))
			http.Redirect(w, r, elsewhere.URL, http.StatusMovedPermanently)
		})
		ct.Must(t, f.getFirst(t.Context()))
		ct.Must(t, os.WriteFile(f.tokenFile, []byte("rotated\n"), 0o600))
		if err := f.Comment(t.Context(), 1, "hello"); err == nil || !strings.Contains(err.Error(), "has moved") {
			t.Errorf("%s: a redirected write gave %v", kind, err)
		}
		if !slices.Equal(got, []string{"Bearer " + token, "Bearer rotated"}) {
			t.Errorf("%s got %q", kind, got)
		}
	}
}

func TestErrorsAreOneLineWithTheForgesMessage(t *testing.T) {
	tests := map[string]struct {
		kind    config.ForgeKind
		handler http.HandlerFunc
		want    string
	}{
		"nested messages": {
			kind:    config.GitHub,
			handler: reply(422, `{"message": "Validation Failed", "errors": [{"message": "too\nlong"}]}`),
			want:    "GitHub answered 422 Unprocessable Entity: Validation Failed: too long",
		},
		"a list of messages": {
			kind:    config.GitLab,
			handler: reply(409, `{"message": ["one", "two"]}`),
			want:    "GitLab answered 409 Conflict: one; two",
		},
		"a missing permission": {
			kind:    config.GitLab,
			handler: reply(403, `{"error": "insufficient_scope"}`),
			want: "GitLab answered 403 Forbidden: insufficient_scope " +
				"(check that the token has the scope api, and a role that may push and merge)",
		},
		"a quoted token": {
			kind:    config.Gitea,
			handler: reply(401, `{"message": "no token `+token+`"}`),
			want: "Gitea answered 401 Unauthorized: no token (secret) " +
				"(check that the forge's token is right and has not expired)",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			err := serve(t, test.kind, test.handler).Comment(t.Context(), 1, "hello")
			if err == nil || err.Error() != "commenting: "+test.want {
				t.Errorf("got %v, want %s", err, test.want)
			}
		})
	}
}
