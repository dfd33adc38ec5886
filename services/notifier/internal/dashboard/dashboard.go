// Package dashboard serves read-only pages that say what runs where, and what is stuck.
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

// maxQuestions keeps people who read releases' pages from starving rounds of the policy-engine.
const maxQuestions = 2

type dashboard struct {
	// read returns the installation as it is now, and a channel that is closed when it may have changed.
	read      func(context.Context) (*snapshot, <-chan struct{})
	policy    pawlv1.PolicyServiceClient
	notifier  Notifier
	questions *semaphore.Weighted
	clock     clockwork.Clock
	log       *slog.Logger
}

// Mount adds the pages to env.Routes. They work until ctx ends; stop then frees what they hold.
func Mount(ctx context.Context, env server.Env, notifier Notifier) (stop func(), err error) {
	scanner, scannerErr := env.Dial(server.Scanner)
	engine, engineErr := env.Dial(server.PolicyEngine)
	committer, committerErr := env.Dial(server.GitCommitter)
	stop = func() {
		for _, conn := range []*grpc.ClientConn{scanner, engine, committer} {
			if conn != nil {
				_ = conn.Close()
			}
		}
	}
	view, err := env.Bus.Watch(ctx)
	if err := errors.Join(scannerErr, engineErr, committerErr, err); err != nil {
		stop()
		return nil, err
	}
	r := &reader{
		bus: env.Bus, view: view, clock: env.Clock, notifier: notifier,
		scanner: pawlv1.NewScannerServiceClient(scanner), policy: pawlv1.NewPolicyServiceClient(engine), committer: pawlv1.NewCommitterServiceClient(committer),
	}
	d := &dashboard{read: r.read, policy: r.policy, notifier: notifier, questions: semaphore.NewWeighted(maxQuestions), clock: env.Clock, log: env.Log}
	d.mount(env.Routes)
	return stop, nil
}

// contentPolicy allows the dashboard's own files and nothing inline, so markup that slipped through would do nothing.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// mount claims no subtree, as the scanner's routes may be on the same mux.
func (d *dashboard) mount(routes *http.ServeMux) {
	for pattern, handle := range map[string]http.HandlerFunc{
		"/{$}":                         d.serveFleet,
		"/releases/{namespace}/{name}": d.serveRelease,
		"/schedule":                    d.serveSchedule,
		"/history":                     d.serveHistory,
		"/system":                      d.serveSystem,
		"/live":                        d.serveLive,
		"/assets/{file}":               serveAsset,
	} {
		routes.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", contentPolicy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Referrer-Policy", "no-referrer")
			w.Header().Set("Cache-Control", "private, no-cache")
			handle(w, r)
		})
	}
}
