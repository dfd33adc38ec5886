package server

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// startTimeout is how long an HTTP request waits for the services to add their routes.
const startTimeout = 5 * time.Second

var errNotConnected = errors.New("not connected to the bus")

// HTTPServer serves the port that --http names: the probes, the metrics and the services' own routes.
type HTTPServer struct {
	Authorizer *auth.Authorizer
	Telemetry  *telemetry.Process
	// Routes holds the services' own routes. It is complete once Started is closed.
	Routes  *http.ServeMux
	Started <-chan struct{}
	// CheckReady returns the reason why a process that has started is not ready, or nil if it is ready.
	CheckReady func() error
}

// Serve serves HTTP on listener until ctx ends.
func (s HTTPServer) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           s.handler(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	stopped := make(chan struct{})
	cancelShutdown := context.AfterFunc(ctx, func() {
		defer close(stopped)
		graceCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callGrace)
		defer cancel()
		_ = server.Shutdown(graceCtx)
		_ = server.Close() // cuts off the requests that have outlasted the grace period
	})
	defer cancelShutdown()
	if err := server.Serve(s.Authorizer.WrapTLS(listener)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	<-stopped
	return nil
}

// handler answers probes and scrapes at once, even without a connection to the bus. Any other request waits until the
// services have added their routes.
func (s HTTPServer) handler() http.Handler {
	builtIn := http.NewServeMux()
	builtIn.HandleFunc("GET /healthz", serveOK)
	builtIn.HandleFunc("GET /readyz", s.serveReadiness)
	builtIn.Handle(auth.MetricsRoute, s.Telemetry.Handler())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := builtIn.Handler(r); pattern != "" {
			s.Authorizer.Middleware(builtIn).ServeHTTP(w, r)
			return
		}
		select {
		case <-s.Started:
			s.Authorizer.Middleware(s.Routes).ServeHTTP(w, r)
		case <-time.After(startTimeout):
			http.Error(w, "still starting", http.StatusServiceUnavailable)
		}
	})
}

func (s HTTPServer) serveReadiness(w http.ResponseWriter, r *http.Request) {
	var err error
	select {
	case <-s.Started:
		err = s.CheckReady()
	default:
		err = errNotConnected
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	serveOK(w, r)
}

func serveOK(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok\n")
}
