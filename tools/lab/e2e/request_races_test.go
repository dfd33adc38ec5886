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

// landUnmarked puts the request's version on main while the forge still has it as open, as in the midst of a merge.
func (r *review) landUnmarked(message string) {
	updated := world.HelmRelease("shop", "1.4.9", "chart=~1.4")
	r.CommitTo("main", message, world.Files{"clusters/prod/shop.yaml": updated, "clusters/staging/shop.yaml": updated})
}

func (r *review) isMergedWith(body string) {
	r.t.Helper()
	r.has("merged 1.4.9 success")
	if r.last().Body != body || !strings.Contains(r.output(), "merged  ") {
		r.t.Errorf("its body is:\n%s\nPawl said:\n%s", r.last().Body, r.output())
	}
}

func TestARequestIsNotClosedInTheMidstOfItsMerge(t *testing.T) {
	for name, message := range map[string]func(*review) string{
		"a squash": func(*review) string { return "Update shop chart to 1.4.9 (#1)" },
		"a rebase": func(r *review) string { return r.Git("log", "-1", "--format=%B", r.last().Head) },
	} {
		t.Run(name, func(t *testing.T) {
			r, github := onGitHub(t, byRequest)
			r.apply(0)
			body := r.last().Body
			r.landUnmarked(message(r))
			var reads atomic.Int32
			github.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
				if request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "/pulls/1") && reads.Add(1) == 3 {
					r.Merge(1, world.BySquash)
				}
				next.ServeHTTP(w, request)
			})
			r.apply(0)
			r.isMergedWith(body)
		})
	}
}

func TestARequestThatOnlyLooksMergedIsClosed(t *testing.T) {
	r, _ := onGitHub(t, byRequest)
	r.apply(0)
	r.landUnmarked("Do by hand what #1 proposes")
	r.apply(0)
	r.has("closed 1.4.9 success")
}

func TestAMergeThatOvertakesTheClosingCounts(t *testing.T) {
	for name, isRefused := range map[string]bool{"the forge refuses to close": true, "the forge says nothing": false} {
		t.Run(name, func(t *testing.T) {
			r, github := onGitHub(t, byRequest)
			r.apply(0)
			body := r.last().Body
			r.landUnmarked("Take the new shop")
			var once sync.Once
			github.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
				if request.Method == http.MethodPatch {
					once.Do(func() {
						r.Merge(1, world.BySquash)
						if isRefused {
							w.WriteHeader(http.StatusPreconditionFailed)
							w = httptest.NewRecorder()
						}
					})
				}
				next.ServeHTTP(w, request)
			})
			r.apply(0)
			r.isMergedWith(body)
		})
	}
}
