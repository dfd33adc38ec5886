package service

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/pawl-dev/pawl/services/internal/access"
)

// ServeHTTP serves routes. It adds /healthz, which answers while the process runs, and /readyz, while ready says so.
func ServeHTTP(ctx context.Context, gate *access.Gate, listener net.Listener, routes *http.ServeMux, ready func() bool) error {
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "not connected to the bus", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	server := &http.Server{Handler: gate.Guard(routes), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	stopped := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		defer close(stopped)
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), callGrace)
		defer cancel()
		_, _ = server.Shutdown(grace), server.Close() // what has not ended by then is cut off
	})()
	if err := server.Serve(gate.Secure(listener)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	<-stopped
	return nil
}
