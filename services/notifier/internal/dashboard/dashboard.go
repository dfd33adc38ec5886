// Package dashboard serves read-only web pages that show what runs where, and what is stuck.
//
// Each page has a Go file with its handler and its data, and a template of the same name in templates/. The
// templates refer to exported fields and methods by name, so only the tests notice when a rename misses a template.
package dashboard

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// Notifier is the part of the notifier's own API that the pages read.
type Notifier interface {
	ListEvents(context.Context, *pawlv1.ListEventsRequest) (*pawlv1.ListEventsResponse, error)
	ListDestinations(context.Context, *pawlv1.ListDestinationsRequest) (*pawlv1.ListDestinationsResponse, error)
}

// maxEngineQueries is how many release pages may query the policy-engine at once. It keeps the dashboard's readers
// from starving the policy-engine's rounds.
const maxEngineQueries = 2

type dashboard struct {
	// readSnapshot returns the installation as it is now, and a channel that is closed when it may have changed.
	readSnapshot  func(context.Context) (*snapshot, <-chan struct{})
	policy        pawlv1.PolicyServiceClient
	notifier      Notifier
	engineQueries *semaphore.Weighted
	clock         clockwork.Clock
	log           *slog.Logger
}

// Mount adds the pages to env.Routes. They work until ctx ends. The caller must then call closeConns, which closes
// the connections to the other services.
func Mount(ctx context.Context, env server.Env, notifier Notifier) (closeConns func(), err error) {
	scanner, scannerErr := env.Dial(server.Scanner)
	engine, engineErr := env.Dial(server.PolicyEngine)
	committer, committerErr := env.Dial(server.GitCommitter)
	closeConns = func() {
		for _, conn := range []*grpc.ClientConn{scanner, engine, committer} {
			if conn != nil {
				_ = conn.Close()
			}
		}
	}
	view, watchErr := env.Bus.Watch(ctx)
	if err := errors.Join(scannerErr, engineErr, committerErr, watchErr); err != nil {
		closeConns()
		return nil, err
	}
	reader := &snapshotReader{
		bus:       env.Bus,
		view:      view,
		clock:     env.Clock,
		scanner:   pawlv1.NewScannerServiceClient(scanner),
		policy:    pawlv1.NewPolicyServiceClient(engine),
		committer: pawlv1.NewCommitterServiceClient(committer),
		notifier:  notifier,
	}
	d := &dashboard{
		readSnapshot:  reader.read,
		policy:        reader.policy,
		notifier:      notifier,
		engineQueries: semaphore.NewWeighted(maxEngineQueries),
		clock:         env.Clock,
		log:           env.Log,
	}
	d.addRoutes(env.Routes)
	return closeConns, nil
}

// addRoutes registers no pattern for a whole subtree, because the scanner's routes may be on the same mux.
func (d *dashboard) addRoutes(routes *http.ServeMux) {
	for pattern, handler := range map[string]http.HandlerFunc{
		"/{$}":                         d.serveFleet,
		"/releases/{namespace}/{name}": d.serveRelease,
		"/schedule":                    d.serveSchedule,
		"/history":                     d.serveHistory,
		"/system":                      d.serveSystem,
		"/live":                        d.serveLive,
		"/assets/{file}":               serveAsset,
	} {
		routes.HandleFunc("GET "+pattern, withSecurityHeaders(handler))
	}
}

// contentSecurityPolicy allows the dashboard's own files and nothing inline, so injected markup would do nothing.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func withSecurityHeaders(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "private, no-cache")
		handler(w, r)
	}
}
