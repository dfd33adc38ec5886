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

const kubeconfigFormat = `{current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority: cert}}], users: [{name: c, user: {%s}}]}`

func TestARefusedObserverComesBackWithRotatedFiles(t *testing.T) {
	for name, user := range map[string]string{
		"a token in place": "token: NAME",
		"a token file":     "tokenFile: token",
		"a certificate":    "client-certificate: cert, client-key: key",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var admitted atomic.Value
			apiServer := mounttest.Serve(t, admitOnly(&admitted))
			mount := mounttest.New(t)
			clock := clockwork.NewFakeClock()
			reports := make(chan *pawlv1.Observation, 100)
			rotate := func(name string) {
				cert, key := apiServer.Renew(name)
				kubeconfig := fmt.Sprintf(kubeconfigFormat, apiServer.URL, strings.ReplaceAll(user, "NAME", name))
				mount.Swap(map[string]string{"cert": cert, "key": key, "token": name, "kubeconfig": kubeconfig})
				admitted.Store(name)
			}
			expectReport := func(want string) {
				t.Helper()
				if got := <-reports; !strings.Contains(got.String(), want) {
					t.Fatalf("got %v, want %s", got, want)
				}
			}
			rotate("first")
			observer := &cluster.Observer{
				Cluster: config.Cluster{Name: "prod", Kubeconfig: mount.Path("kubeconfig")},
				Timeout: time.Minute,
				Clock:   clock,
				Log:     slog.New(slog.DiscardHandler),
				Report: func(_ context.Context, observed *pawlv1.Observation) (time.Duration, error) {
					reports <- observed
					return time.Second, nil
				},
			}
			go observer.Run(t.Context())
			expectReport("v1.33.0-first")
			rotate("second")
			for _, want := range []string{"error", "v1.33.0-second"} {
				advanceUntil(clock, func() bool { return len(reports) > 0 })
				expectReport(want)
			}
		})
	}
}

// admitOnly returns an API server that admits one client name or token. It puts that name in its Kubernetes version.
func admitOnly(admitted *atomic.Value) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		caller := mounttest.ClientName(r) + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch {
		case caller != admitted.Load():
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/customresourcedefinitions"):
			w.WriteHeader(http.StatusForbidden)
		default:
			_, _ = fmt.Fprintf(w, `{"gitVersion": "v1.33.0-%s"}`, caller)
		}
	}
}

// advanceUntil keeps the clock going, because the observer sets its timer only after it has reported.
func advanceUntil(clock *clockwork.FakeClock, isDone func() bool) {
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for !isDone() {
		clock.Advance(100 * time.Millisecond)
		<-ticker.C
	}
}
