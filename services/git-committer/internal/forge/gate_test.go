package forge

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/internal/config"
)

func TestFitDescription(t *testing.T) {
	for description, want := range map[string]string{
		"Suspended: 🔥 Incident":   "Suspended: Incident",
		"Störung ⚠\ufe0f 障害 𠀋":    "Störung ⚠ 障害",
		"a\xff\x00b\r\nc":         "ab c",
		strings.Repeat("é🔥", 200): strings.Repeat("é", 139) + "…",
	} {
		ct.Equal(t, "description", FitDescription(description), want)
	}
}

func TestAStatusIsSetWithoutADescriptionThatGitHubRefuses(t *testing.T) {
	var sent []byte
	f := serve(t, config.GitHub, inTurn(reply(422, `{}`), func(w http.ResponseWriter, r *http.Request) {
		sent, _ = io.ReadAll(r.Body)
		replyOK(w, r)
	}))
	check := Check{Name: "pawl", Description: "Frozen", Result: Failed}
	ct.Must(t, f.SetCheck(t.Context(), PullRequest{Commit: "abc"}, check))
	ct.Equal(t, "sent", strings.TrimSpace(string(sent)), `{"state":"failure","context":"pawl"}`)
}

func TestWorkflowsWithoutCheckRuns(t *testing.T) {
	suite := func(id int, app, status, conclusion string) string {
		const format = `{"id": %d, "app": {"slug": %q}, "status": %q, "conclusion": %q}`
		return fmt.Sprintf(format, id, app, status, conclusion)
	}
	const passedRun = `{"name": "a", "conclusion": "success", "check_suite": {"id": 1}}`
	cancelled := suite(1, actionsApp, "completed", "cancelled")
	tests := map[string]struct{ suites, runs, want string }{
		"queued": {suite(1, actionsApp, "queued", ""), "", "[{a workflow (queued)  0}]"},
		"between two jobs": {
			suite(1, actionsApp, "in_progress", ""), passedRun, "[{a  1} {a workflow (in progress)  0}]",
		},
		"an invalid file": {
			suite(1, actionsApp, "completed", "startup_failure"), "", "[{a workflow (startup failure)  2}]",
		},
		"cancelled":             {cancelled, "", "[{a workflow (cancelled)  2}]"},
		"replaced by a new run": {cancelled + "," + suite(2, actionsApp, "completed", "success"), "", "[]"},
		"another app":           {suite(1, "idle", "queued", ""), "", "[]"},
	}
	for name, test := range tests {
		f := serve(t, config.GitHub, bySuffix(map[string]string{
			"/status":       `{}`,
			"/check-suites": `{"check_suites": [` + test.suites + `]}`,
			"/check-runs":   `{"check_runs": [` + test.runs + `]}`,
		}))
		checks, err := f.Checks(t.Context(), PullRequest{Commit: "abc"})
		ct.Must(t, err)
		ct.Equal(t, name, fmt.Sprint(checks), test.want)
	}
}

func TestAStatusAlsoGoesToAHeadPipelineThatIsNotTheNewest(t *testing.T) {
	var writes []string
	reads := bySuffix(map[string]string{
		"/pipelines":        `[{"id": 8, "sha": "abc", "ref": "refs/merge-requests/1/head"}]`,
		"/merge_requests/1": `{"id": 1, "head_pipeline": {"id": 7, "sha": "abc", "ref": "topic"}}`,
		"/statuses":         `[{"id": 1, "name": "pawl", "status": "failed", "pipeline_id": 8}]`,
	})
	f := serve(t, config.GitLab, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			reads(w, r)
			return
		}
		sent, _ := io.ReadAll(r.Body)
		writes = append(writes, string(sent))
		replyOK(w, r)
	})
	ct.Must(t, f.SetCheck(t.Context(), PullRequest{Number: 1, Commit: "abc"}, Check{Name: "pawl", Result: Failed}))
	if len(writes) != 1 || !strings.Contains(writes[0], `"pipeline_id":7`) {
		t.Errorf("got the writes %q", writes)
	}
}

func TestGiteaIsSearchedForOldDeclines(t *testing.T) {
	const (
		merged   = `{"number": 1, "state": "closed", "pull_request": {"merged": true}}`
		declined = `{"number": 2, "state": "closed", "pull_request": {"merged": false}}`
		pull     = `{"number": 2, "state": "closed", "head": {"label": "topic"}, "base": {"label": "main"}}`
	)
	tests := map[string]struct {
		bodies map[string]string
		// want has the numbers, and how many pages of the whole list were read.
		want string
	}{
		"a new branch":  {map[string]string{"/version": `{"version": "1.25.5"}`}, "[] 0"},
		"an old server": {map[string]string{"/version": `{"version": "1.21.11+0"}`}, "[2] 60"},
		"a decline after a merge": {
			map[string]string{"/topic": merged, "/issues": "[" + declined + "," + merged + "]", "/2": pull}, "[2] 0",
		},
		"an empty search index": {map[string]string{"/topic": merged, "/issues": "[]"}, "[2] 60"},
	}
	for name, test := range tests {
		pages := 0
		f := serve(t, config.Gitea, func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/pulls") {
				w.Header().Set("X-Total-Count", "2")
				bySuffix(test.bodies)(w, r)
				return
			}
			pages++
			reply(200, "["+strings.Repeat("{},", 49)+pull+"]", "X-Total-Count", "3000")(w, r)
		})
		got := f.listNumbers(t, Query{Base: "main", Head: "topic", Closed: true, Word: "shop"})
		ct.Equal(t, name, fmt.Sprint(got, pages), test.want)
	}
}
