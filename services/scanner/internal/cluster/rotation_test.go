package cluster_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/testutil/mounttest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster"
)

func TestARefusedObserverComesBackWithRotatedFiles(t *testing.T) {
	for name, user := range map[string]string{"a token in place": "token: NAME", "a token file": "tokenFile: token", "a certificate": "client-certificate: cert, client-key: key"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var admitted atomic.Value
			server := mounttest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				switch shown := mounttest.ClientName(r) + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
				case shown != admitted.Load():
					w.WriteHeader(http.StatusUnauthorized)
				case strings.HasSuffix(r.URL.Path, "/customresourcedefinitions"):
					w.WriteHeader(http.StatusForbidden)
				default:
					_, _ = fmt.Fprintf(w, `{"gitVersion": "v1.33.0-%s"}`, shown)
				}
			})
			mount := mounttest.New(t)
			clock := clockwork.NewFakeClock()
			reports := make(chan *pawlv1.Observation, 100)
			rotate := func(name string) {
				cert, key := server.Renew(name)
				mount.Swap(map[string]string{"cert": cert, "key": key, "token": name, "kubeconfig": fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority: cert}}], users: [{name: c, user: {%s}}]}`, server.URL, strings.ReplaceAll(user, "NAME", name))})
				admitted.Store(name)
			}
			expect := func(want string) {
				t.Helper()
				if got := <-reports; !strings.Contains(got.String(), want) {
					t.Fatalf("got %v, want %s", got, want)
				}
			}
			rotate("first")
			observer := &cluster.Observer{
				Cluster: config.Cluster{Name: "prod", Kubeconfig: mount.Path("kubeconfig")}, Timeout: time.Minute, Clock: clock, Log: slog.New(slog.DiscardHandler),
				Report: func(_ context.Context, o *pawlv1.Observation) (time.Duration, error) {
					reports <- o
					return time.Second, nil
				},
			}
			go observer.Run(t.Context())
			expect("v1.33.0-first")
			rotate("second")
			for _, want := range []string{"error", "v1.33.0-second"} {
				advanceUntil(t, clock, func() bool { return len(reports) > 0 })
				expect(want)
			}
		})
	}
}

// advanceUntil keeps the clock going, as the observer sets its timer only after it has reported.
func advanceUntil(t *testing.T, clock *clockwork.FakeClock, isDone func() bool) {
	t.Helper()
	for ticker := time.NewTicker(10 * time.Millisecond); !isDone(); <-ticker.C {
		clock.Advance(100 * time.Millisecond)
	}
}
