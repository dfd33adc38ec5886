package forge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

const token = "sesame"

var everyKind = []config.ForgeKind{config.GitHub, config.GitLab, config.Gitea}

// hastyClock jumps to the end of each wait.
type hastyClock struct{ *clockwork.FakeClock }

func (c hastyClock) NewTimer(d time.Duration) clockwork.Timer {
	defer c.Advance(d)
	return c.FakeClock.NewTimer(d)
}

var start = time.Unix(1_800_000_000, 0)

type fixture struct {
	Forge
	clock     hastyClock
	tokenFile string

	mutex sync.Mutex
	// calls holds how long after the start each was made.
	calls []time.Duration
}

func serve(t *testing.T, kind config.ForgeKind, handler http.HandlerFunc) *fixture {
	t.Helper()
	f := &fixture{clock: hastyClock{clockwork.NewFakeClockAt(start)}, tokenFile: filepath.Join(t.TempDir(), "token")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.calls = append(f.calls, f.clock.Since(start))
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	must(t, os.WriteFile(f.tokenFile, []byte(token), 0o600))
	f.Forge = f.connect(t, config.Forge{URL: server.URL, Kind: kind, Token: config.Secret{File: f.tokenFile}})
	return f
}

func (f *fixture) connect(t *testing.T, forge config.Forge) Forge {
	t.Helper()
	settings := config.Default()
	connected, err := New(config.Project{Forge: forge, Path: "acme/fleet"}, Options{settings, httpclient.New(settings.Network), f.clock})
	must(t, err)
	return connected
}

func (f *fixture) expectCalls(t *testing.T, want ...time.Duration) {
	t.Helper()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if !slices.Equal(f.calls, want) {
		t.Errorf("calls were made at %v, want %v", f.calls, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var fine = reply(http.StatusOK, `{"id": 1}`)

// inTurn repeats the last handler.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[0](w, r)
		handlers = handlers[min(1, len(handlers)-1):]
	}
}

// bySuffix answers with the body for the end of the path, and else with 404.
func bySuffix(bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for suffix, body := range bodies {
			if strings.HasSuffix(r.URL.Path, suffix) {
				reply(http.StatusOK, body)(w, r)
				return
			}
		}
		http.NotFound(w, r)
	}
}

func (f *fixture) read(ctx context.Context) error {
	_, err := f.Get(ctx, 1)
	return err
}

func (f *fixture) numbers(t *testing.T, query Query) (numbers []int) {
	t.Helper()
	for request, err := range f.List(t.Context(), query) {
		must(t, err)
		numbers = append(numbers, request.Number)
	}
	return numbers
}

func spentFor(d time.Duration) []string {
	return []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(start.Add(d).Unix())}
}

func TestAShortRateLimitIsWaitedOut(t *testing.T) {
	for name, c := range map[string]struct {
		kind    config.ForgeKind
		refusal http.HandlerFunc
		wait    time.Duration
	}{
		"primary":         {config.GitHub, reply(403, `{}`, spentFor(40*time.Second)...), 40 * time.Second},
		"reset is past":   {config.GitHub, reply(403, `{}`, spentFor(-time.Second)...), time.Minute},
		"secondary":       {config.GitHub, reply(403, `{}`, "Retry-After", "7"), 7 * time.Second},
		"secondary, bare": {config.GitHub, reply(403, `{"message": "You have exceeded a secondary rate limit"}`), time.Minute},
		"GitLab":          {config.GitLab, reply(429, "Retry later", "Retry-After", "30"), 30 * time.Second},
		"a proxy's":       {config.Gitea, reply(429, ""), time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			f := serve(t, c.kind, inTurn(c.refusal, fine))
			must(t, f.Comment(t.Context(), 1, "hello"))
			f.expectCalls(t, 0, c.wait)
		})
	}
}

func TestNoCallIsMadeDuringALongRateLimit(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusOK} {
		f := serve(t, config.GitHub, inTurn(reply(status, `{}`, spentFor(time.Hour)...), fine))
		_ = f.read(t.Context())
		if limited, ok := errors.AsType[*LimitedError](f.read(t.Context())); !ok || !limited.Until.Equal(start.Add(time.Hour)) {
			t.Errorf("after a %d: got %v", status, limited)
		}
		f.clock.Advance(time.Hour)
		must(t, f.read(t.Context()))
		f.expectCalls(t, 0, time.Hour)
	}
}

func TestARateLimitThatGoesOnIsGivenUpOn(t *testing.T) {
	f := serve(t, config.GitLab, reply(429, "", "Retry-After", "1"))
	if _, ok := errors.AsType[*LimitedError](f.read(t.Context())); !ok {
		t.Error("want a LimitedError")
	}
	f.expectCalls(t, 0, time.Second, 2*time.Second)
}

func TestGitHubWritesAreASecondApart(t *testing.T) {
	f := serve(t, config.GitHub, fine)
	paceOf := func(forge Forge) *pace {
		return &forge.(*gitHub).client.Transport.(*transport).pace //nolint:forcetypeassert // as New made them
	}
	// That forge is only made, never called.
	paceOf(f.Forge).betweenWrites = paceOf(f.connect(t, config.Forge{URL: "https://git.example", Kind: config.GitHub})).betweenWrites
	must(t, errors.Join(f.Comment(t.Context(), 1, "a"), f.read(t.Context()), f.Comment(t.Context(), 1, "b")))
	f.expectCalls(t, 0, 0, time.Second)
}

func TestOnlyReadsAreRetried(t *testing.T) {
	for _, kind := range everyKind {
		f := serve(t, kind, reply(502, "<html>Bad Gateway</html>"))
		if _, err := f.Open(t.Context(), "main", "topic", Content{Title: "a"}); err == nil || !strings.HasSuffix(err.Error(), "answered 502 Bad Gateway") {
			t.Errorf("%s: got %v", kind, err)
		}
		f.expectCalls(t, 0)
		if f.read(t.Context()) == nil {
			t.Errorf("%s: want an error", kind)
		}
		f.expectCalls(t, 0, 0, firstRetry, 3*firstRetry)
	}
}

func TestTheTokenIsReadEachTimeAndStaysAtItsOrigin(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if headers := fmt.Sprint(r.Header); strings.Contains(headers, token) {
			t.Errorf("another origin got %s", headers)
		}
		fine(w, r)
	}))
	defer elsewhere.Close()
	for _, kind := range everyKind {
		var got []string
		f := serve(t, kind, func(w http.ResponseWriter, r *http.Request) {
			got = append(got, r.Header.Get("Authorization"))
			http.Redirect(w, r, elsewhere.URL, http.StatusMovedPermanently)
		})
		must(t, f.read(t.Context()))
		must(t, os.WriteFile(f.tokenFile, []byte("rotated\n"), 0o600))
		if err := f.Comment(t.Context(), 1, "hello"); err == nil || !strings.Contains(err.Error(), "has moved") {
			t.Errorf("%s: a redirected write gave %v", kind, err)
		}
		if !slices.Equal(got, []string{"Bearer " + token, "Bearer rotated"}) {
			t.Errorf("%s got %q", kind, got)
		}
	}
}

func TestErrorsAreOneLineInTheForgesWords(t *testing.T) {
	for _, c := range []struct {
		kind    config.ForgeKind
		refusal http.HandlerFunc
		want    string
	}{
		{config.GitHub, reply(422, `{"message": "Validation Failed", "errors": [{"message": "too\nlong"}]}`), "GitHub answered 422 Unprocessable Entity: Validation Failed: too long"},
		{config.GitLab, reply(409, `{"message": ["one", "two"]}`), "GitLab answered 409 Conflict: one; two"},
		{config.GitLab, reply(403, `{"error": "insufficient_scope"}`), "GitLab answered 403 Forbidden: insufficient_scope (check that the token has the scope api, and a role that may push and merge)"},
		{config.Gitea, reply(401, `{"message": "no token `+token+`"}`), "Gitea answered 401 Unauthorized: no token (secret) (check that the forge's token is right and has not expired)"},
	} {
		if err := serve(t, c.kind, c.refusal).Comment(t.Context(), 1, "hello"); err == nil || err.Error() != "commenting: "+c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestAHiddenRepositoryIsNotADeletedRequest(t *testing.T) {
	for _, kind := range everyKind {
		if err := serve(t, kind, bySuffix(map[string]string{"/fleet": `{}`})).read(t.Context()); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s, deleted: got %v", kind, err)
		}
		if err := serve(t, kind, http.NotFound).read(t.Context()); err == nil || errors.Is(err, ErrNotFound) {
			t.Errorf("%s, hidden: got %v", kind, err)
		}
	}
}

func entry(kind config.ForgeKind, number, fromRepository int) string {
	return fmt.Sprintf(map[config.ForgeKind]string{
		config.GitHub: `{"number": %d, "head": {"ref": "topic", "repo": {"id": %d}}, "base": {"ref": "main", "repo": {"id": 1}}}`,
		config.GitLab: `{"id": 9, "iid": %d, "source_branch": "topic", "source_project_id": %d, "target_branch": "main", "target_project_id": 1}`,
		config.Gitea:  `{"number": %d, "head": {"label": "topic", "ref": "refs/pull/1/head", "repo_id": %d}, "base": {"label": "main", "repo_id": 1}}`,
	}[kind], number, fromRepository)
}

func TestListingFollowsShortPagesAndLeavesOutForks(t *testing.T) {
	for _, kind := range everyKind {
		pages := [][]string{{entry(kind, 1, 1), entry(kind, 2, 7)}, {entry(kind, 1, 1), entry(kind, 3, 1)}, {entry(kind, 4, 1)}, nil}
		f := serve(t, kind, func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.FormValue("page"))
			if page < 3 && kind != config.Gitea {
				w.Header().Set("Link", fmt.Sprintf(`<http://%s/?page=%d>; rel="next"`, r.Host, page+1))
				w.Header().Set("X-Next-Page", strconv.Itoa(page+1))
			}
			reply(200, "["+strings.Join(pages[page-1], ",")+"]")(w, r)
		})
		if got := f.numbers(t, Query{Base: "main", Limit: 2}); !slices.Equal(got, []int{1}) {
			t.Errorf("%s, limited: got %v", kind, got)
		}
		f.expectCalls(t, 0)
		if got := f.numbers(t, Query{Base: "main", Head: "topic"}); !slices.Equal(got, []int{1, 3, 4}) {
			t.Errorf("%s: got %v", kind, got)
		}
		if got := f.numbers(t, Query{Base: "main", Head: "other"}); got != nil {
			t.Errorf("%s, another head: got %v", kind, got)
		}
	}
}

func TestGitHubIsAskedConditionally(t *testing.T) {
	f := serve(t, config.GitHub, inTurn(reply(200, "["+entry(config.GitHub, 5, 1)+"]", "ETag", `"a"`), func(w http.ResponseWriter, r *http.Request) {
		// The next version of the API has no merge_commit_sha.
		if r.Header.Get("If-None-Match") != `"a"` || r.Header.Get("X-GitHub-Api-Version") != "2022-11-28" {
			t.Errorf("got %v", r.Header)
		}
		w.WriteHeader(http.StatusNotModified)
	}))
	for range 2 {
		if got := f.numbers(t, Query{Base: "main"}); !slices.Equal(got, []int{5}) {
			t.Errorf("got %v", got)
		}
	}
}

func TestAnswersAreBounded(t *testing.T) {
	kept := newAnswers()
	big := answer{status: 200, header: http.Header{"Etag": {"a"}}, body: make([]byte, maxAnswerBytes/2)}
	for _, address := range []string{"a", "b", "b", "c"} {
		kept.put(address, big)
	}
	if got := kept.byURL.Keys(); !slices.Equal(got, []string{"b", "c"}) || kept.bytes != maxAnswerBytes {
		t.Errorf("kept %v in %d bytes", got, kept.bytes)
	}
}

func TestGitHubIsNotAskedToMergeWhatItObjectsTo(t *testing.T) {
	for fields, isBehind := range map[string]bool{
		`"mergeable": true, "mergeable_state": "blocked"`:              false,
		`"mergeable": true, "mergeable_state": "clean", "draft": true`: false,
		`"mergeable": null, "mergeable_state": "unknown"`:              false,
		`"mergeable": true, "mergeable_state": "behind"`:               true,
		`"mergeable": false, "mergeable_state": "dirty"`:               true,
	} {
		f := serve(t, config.GitHub, bySuffix(map[string]string{"/fleet": `{}`, "/pulls/1": `{"head": {"sha": "abc"}, ` + fields + `}`, "/merge": `{"merged": true}`}))
		err := f.Merge(t.Context(), Request{Number: 1, Commit: "abc"})
		if refused, ok := errors.AsType[*UnmergeableError](err); !ok || refused.IsBehind != isBehind {
			t.Errorf("%s: got %#v", fields, err)
		}
	}
}

func TestChecks(t *testing.T) {
	const trial = `[{"id": 8, "sha": "trial", "ref": "refs/merge-requests/1/merge", "status": "failed"}]`
	for name, c := range map[string]struct {
		kind   config.ForgeKind
		bodies map[string]string
		want   []Check
	}{
		"runs that share a name": {config.GitHub, map[string]string{"/status": `{}`, "/check-runs": `{"check_runs": [
			{"id": 1, "name": "a", "conclusion": "cancelled"}, {"id": 2, "name": "a", "conclusion": "failure"}, {"id": 3, "name": "a", "conclusion": "skipped"}]}`,
		}, []Check{{"a", "", Failed}, {"a", "", Passed}}},
		"merged results": {config.GitLab, map[string]string{"/pipelines": trial, "/trial": `{"parent_ids": ["tip", "abc"]}`, "/abc/statuses": `[]`,
			"/trial/statuses": `[{"id": 1, "name": "a", "status": "failed"}, {"id": 2, "name": "b", "status": "manual", "allow_failure": true}]`,
		}, []Check{{"a", "", Failed}, {"b", "", Passed}}},
		"merged results of an older head": {config.GitLab, map[string]string{"/pipelines": trial, "/trial": `{"parent_ids": ["tip", "old"]}`, "/abc/statuses": `[]`}, nil},
		"a pipeline without jobs": {config.GitLab, map[string]string{"/pipelines": `[{"sha": "abc", "status": "failed"}]`, "/statuses": `[]`},
			[]Check{{"pipeline", "failed", Failed}}},
	} {
		got, err := serve(t, c.kind, bySuffix(c.bodies)).Checks(t.Context(), Request{Number: 1, Commit: "abc"})
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestGitLabFindsNoQuickActionInABody(t *testing.T) {
	const body = "/merge\na/b\n\r/approve\n\\/close"
	sent := *inert(body)
	if want := "\\/merge\na/b\n\\\r/approve\n\\\\/close"; sent != want {
		t.Errorf("sent %q, want %q", sent, want)
	}
	got, err := serve(t, config.GitLab, reply(200, fmt.Sprintf(`{"id": 1, "description": %q}`, sent))).Get(t.Context(), 1)
	if err != nil || got.Body != body {
		t.Errorf("read back %q, %v", got.Body, err)
	}
}
