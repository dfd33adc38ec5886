//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// commitUpdateToMain puts the pull request's version on main while the forge still reports the pull request as open,
// as happens in the middle of a merge.
func (f *forgeFixture) commitUpdateToMain(message string) {
	updated := world.HelmRelease("shop", "1.4.9", "chart=~1.4")
	f.CommitTo("main", message, world.Files{"clusters/prod/shop.yaml": updated, "clusters/staging/shop.yaml": updated})
}

// expectMergedWithBody checks that the pull request is merged, that Pawl reported the merge, and that the pull
// request still has the given body.
func (f *forgeFixture) expectMergedWithBody(body string) {
	f.t.Helper()
	f.expectSummary("merged 1.4.9 success")
	if f.latest().Body != body || !strings.Contains(f.output(), "merged  ") {
		f.t.Errorf("the pull request's body is:\n%s\nPawl printed:\n%s", f.latest().Body, f.output())
	}
}

func TestAPullRequestIsNotClosedDuringItsMerge(t *testing.T) {
	for name, message := range map[string]func(*forgeFixture) string{
		"a squash": func(*forgeFixture) string { return "Update shop chart to 1.4.9 (#1)" },
		"a rebase": func(f *forgeFixture) string { return f.Git("log", "-1", "--format=%B", f.latest().Head) },
	} {
		t.Run(name, func(t *testing.T) {
			f, github := newGitHubFixture(t, pullRequestPolicy)
			f.apply(0)
			body := f.latest().Body
			f.commitUpdateToMain(message(f))
			var reads atomic.Int32
			github.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
				isRead := request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "/pulls/1")
				if isRead && reads.Add(1) == 3 {
					f.Merge(1, world.BySquash)
				}
				next.ServeHTTP(w, request)
			})
			f.apply(0)
			f.expectMergedWithBody(body)
		})
	}
}

func TestAPullRequestThatOnlyLooksMergedIsClosed(t *testing.T) {
	f, _ := newGitHubFixture(t, pullRequestPolicy)
	f.apply(0)
	f.commitUpdateToMain("Do by hand what #1 proposes")
	f.apply(0)
	f.expectSummary("closed 1.4.9 success")
}

func TestAMergeThatOvertakesTheClosingCounts(t *testing.T) {
	for name, isRefused := range map[string]bool{"the forge refuses to close": true, "the forge says nothing": false} {
		t.Run(name, func(t *testing.T) {
			f, github := newGitHubFixture(t, pullRequestPolicy)
			f.apply(0)
			body := f.latest().Body
			f.commitUpdateToMain("Take the new shop")
			var once sync.Once
			github.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
				if request.Method == http.MethodPatch {
					once.Do(func() {
						f.Merge(1, world.BySquash)
						if isRefused {
							w.WriteHeader(http.StatusPreconditionFailed)
							w = httptest.NewRecorder()
						}
					})
				}
				next.ServeHTTP(w, request)
			})
			f.apply(0)
			f.expectMergedWithBody(body)
		})
	}
}
