package forge

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/config"
)

func TestAHiddenRepositoryIsNotADeletedPullRequest(t *testing.T) {
	for _, kind := range allKinds {
		visible := serve(t, kind, bySuffix(map[string]string{"/fleet": `{}`}))
		if err := visible.getFirst(t.Context()); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s, deleted: got %v", kind, err)
		}
		hidden := serve(t, kind, http.NotFound)
		if err := hidden.getFirst(t.Context()); err == nil || errors.Is(err, ErrNotFound) {
			t.Errorf("%s, hidden: got %v", kind, err)
		}
	}
}

// pullJSON returns a forge's JSON for a pull request from topic into main. The base repository has the id 1.
func pullJSON(kind config.ForgeKind, number, headRepositoryID int) string {
	formats := map[config.ForgeKind]string{
		config.GitHub: `{"number": %d, "head": {"ref": "topic", "repo": {"id": %d}},
			"base": {"ref": "main", "repo": {"id": 1}}}`,
		config.GitLab: `{"id": 9, "iid": %d, "source_branch": "topic", "source_project_id": %d,
			"target_branch": "main", "target_project_id": 1}`,
		config.Gitea: `{"number": %d, "head": {"label": "topic", "ref": "refs/pull/1/head", "repo_id": %d},
			"base": {"label": "main", "repo_id": 1}}`,
	}
	return fmt.Sprintf(formats[kind], number, headRepositoryID)
}

func TestListingFollowsShortPagesAndLeavesOutForks(t *testing.T) {
	for _, kind := range allKinds {
		const base, fork = 1, 7
		pages := [][]string{
			{pullJSON(kind, 1, base), pullJSON(kind, 2, fork)},
			{pullJSON(kind, 1, base), pullJSON(kind, 3, base)},
			{pullJSON(kind, 4, base)},
			nil,
		}
		f := serve(t, kind, func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.FormValue("page"))
			if page < 3 && kind != config.Gitea {
				w.Header().Set("Link", fmt.Sprintf(`<http://%s/?page=%d>; rel="next"`, r.Host, page+1))
				w.Header().Set("X-Next-Page", strconv.Itoa(page+1))
			}
			reply(200, "["+strings.Join(pages[page-1], ",")+"]")(w, r)
		})
		if got := f.listNumbers(t, Query{Base: "main", Limit: 2}); !slices.Equal(got, []int{1}) {
			t.Errorf("%s, limited: got %v", kind, got)
		}
		f.expectCalls(t, 0)
		if got := f.listNumbers(t, Query{Base: "main", Head: "topic"}); !slices.Equal(got, []int{1, 3, 4}) {
			t.Errorf("%s: got %v", kind, got)
		}
		if got := f.listNumbers(t, Query{Base: "main", Head: "other"}); got != nil {
			t.Errorf("%s, another head: got %v", kind, got)
		}
	}
}

func TestGitHubIsAskedConditionally(t *testing.T) {
	first := reply(200, "["+pullJSON(config.GitHub, 5, 1)+"]", "ETag", `"a"`)
	notModified := func(w http.ResponseWriter, r *http.Request) {
		// The API version is checked too, because the next version has no merge_commit_sha.
		if r.Header.Get("If-None-Match") != `"a"` || r.Header.Get("X-GitHub-Api-Version") != "2022-11-28" {
			t.Errorf("got %v", r.Header)
		}
		w.WriteHeader(http.StatusNotModified)
	}
	f := serve(t, config.GitHub, inTurn(first, notModified))
	for range 2 {
		if got := f.listNumbers(t, Query{Base: "main"}); !slices.Equal(got, []int{5}) {
			t.Errorf("got %v", got)
		}
	}
}

func TestTheETagCacheIsBounded(t *testing.T) {
	cache := newETagCache()
	big := response{status: 200, header: http.Header{"Etag": {"a"}}, body: make([]byte, maxCachedBytes/2)}
	for _, address := range []string{"a", "b", "b", "c"} {
		cache.put(address, big)
	}
	if got := cache.byURL.Keys(); !slices.Equal(got, []string{"b", "c"}) || cache.size != maxCachedBytes {
		t.Errorf("kept %v in %d bytes", got, cache.size)
	}
}

func TestGitHubIsNotAskedToMergeWhatItReportsAsNotReady(t *testing.T) {
	isBehindByFields := map[string]bool{
		`"mergeable": true, "mergeable_state": "blocked"`:              false,
		`"mergeable": true, "mergeable_state": "clean", "draft": true`: false,
		`"mergeable": null, "mergeable_state": "unknown"`:              false,
		`"mergeable": true, "mergeable_state": "behind"`:               true,
		`"mergeable": false, "mergeable_state": "dirty"`:               true,
	}
	for fields, isBehind := range isBehindByFields {
		f := serve(t, config.GitHub, bySuffix(map[string]string{
			"/fleet":   `{}`,
			"/pulls/1": `{"head": {"sha": "abc"}, ` + fields + `}`,
			"/merge":   `{"merged": true}`,
		}))
		err := f.Merge(t.Context(), PullRequest{Number: 1, Commit: "abc"})
		if refused, ok := errors.AsType[*UnmergeableError](err); !ok || refused.IsBehind != isBehind {
			t.Errorf("%s: got %#v", fields, err)
		}
	}
}

func TestChecks(t *testing.T) {
	const mergedResults = `[{"id": 8, "sha": "trial", "ref": "refs/merge-requests/1/merge", "status": "failed"}]`
	tests := map[string]struct {
		kind   config.ForgeKind
		bodies map[string]string
		want   []Check
	}{
		"runs that share a name": {
			kind: config.GitHub,
			bodies: map[string]string{
				"/status":       `{}`,
				"/check-suites": `{}`,
				"/check-runs": `{"check_runs": [
					{"id": 1, "name": "a", "conclusion": "cancelled"},
					{"id": 2, "name": "a", "conclusion": "failure"},
					{"id": 3, "name": "a", "conclusion": "skipped"}]}`,
			},
			want: []Check{{Name: "a", Result: Failed}, {Name: "a", Result: Passed}},
		},
		"merged results": {
			kind: config.GitLab,
			bodies: map[string]string{
				"/pipelines":    mergedResults,
				"/trial":        `{"parent_ids": ["tip", "abc"]}`,
				"/abc/statuses": `[]`,
				"/trial/statuses": `[
					{"id": 1, "name": "a", "status": "failed"},
					{"id": 2, "name": "b", "status": "manual", "allow_failure": true}]`,
			},
			want: []Check{{Name: "a", Result: Failed}, {Name: "b", Result: Passed}},
		},
		"merged results of an older head": {
			kind: config.GitLab,
			bodies: map[string]string{
				"/pipelines":    mergedResults,
				"/trial":        `{"parent_ids": ["tip", "old"]}`,
				"/abc/statuses": `[]`,
			},
		},
		"a pipeline without jobs": {
			kind:   config.GitLab,
			bodies: map[string]string{"/pipelines": `[{"sha": "abc", "status": "failed"}]`, "/statuses": `[]`},
			want:   []Check{{Name: "pipeline", Description: "failed", Result: Failed}},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := serve(t, test.kind, bySuffix(test.bodies))
			got, err := f.Checks(t.Context(), PullRequest{Number: 1, Commit: "abc"})
			if err != nil || !slices.Equal(got, test.want) {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}

func TestGitLabFindsNoQuickActionInABody(t *testing.T) {
	const body = "/merge\na/b\n\r/approve\n\\/close"
	sent := escapeQuickActions(body)
	if want := "\\/merge\na/b\n\\\r/approve\n\\\\/close"; sent != want {
		t.Errorf("sent %q, want %q", sent, want)
	}
	f := serve(t, config.GitLab, reply(200, fmt.Sprintf(`{"id": 1, "description": %q}`, sent)))
	got, err := f.Get(t.Context(), 1)
	if err != nil || got.Body != body {
		t.Errorf("read back %q, %v", got.Body, err)
	}
}
