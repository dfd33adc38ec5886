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

// Site is what --http serves.
type Site struct {
	Gate      *auth.Gate
	Telemetry *telemetry.Process
	// Routes is complete once Started is closed.
	Routes  *http.ServeMux
	Started <-chan struct{}
	// Fault returns why a process that has started is not ready, or nil.
	Fault func() error
}

// errNotConnected is why a process that has yet to start is not ready.
var errNotConnected = errors.New("not connected to the bus")

func (s Site) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	fault := errNotConnected
	select {
	case <-s.Started:
		fault = s.Fault()
	default:
	}
	if fault != nil {
		http.Error(w, fault.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// handler answers probes and scrapes even while the bus is away. Other requests wait for their routes to be there.
func (s Site) handler() http.Handler {
	own := http.NewServeMux()
	own.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	own.HandleFunc("GET /readyz", s.serveReadiness)
	own.Handle(auth.MetricsRoute, s.Telemetry.Handler())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := own.Handler(r); pattern != "" {
			s.Gate.Guard(own).ServeHTTP(w, r)
			return
		}
		select {
		case <-s.Started:
			s.Gate.Guard(s.Routes).ServeHTTP(w, r)
		case <-time.After(startTimeout):
			http.Error(w, "still starting", http.StatusServiceUnavailable)
		}
	})
}

const startTimeout = 5 * time.Second

// Serve serves it until ctx ends.
func (s Site) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	stopped := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		defer close(stopped)
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), callGrace)
		defer cancel()
		_ = server.Shutdown(grace)
		_ = server.Close() // what has not ended by then is cut off
	})()
	if err := server.Serve(s.Gate.Secure(listener)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	<-stopped
	return nil
}
