package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// maxMessage leaves room for a page of decisions whose pins each feed many clusters.
const maxMessage = 64 << 20

// Listen opens a port. The APIs check no credential, so any address but loopback
// has to be asked for in so many words.
func Listen(ctx context.Context, address string, allowUnauthenticated bool) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not an address such as 127.0.0.1:7420", address)
	}
	if !weburl.IsLoopback(host) && !allowUnauthenticated {
		return nil, fmt.Errorf("%s can be reached from other machines, and Pawl checks no credential there; use 127.0.0.1, or pass --allow-unauthenticated", address)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

// Dial connects to a service's API.
func Dial(address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient(address, append(options, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))...)
}

// ServeHTTP serves routes. It adds /healthz, which answers while the process runs, and /readyz, while ready says so.
func ServeHTTP(ctx context.Context, listener net.Listener, routes *http.ServeMux, ready func() bool) error {
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "not connected to the bus", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
