package server

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/config"
)

type panickingScanner struct {
	pawlv1.UnimplementedScannerServiceServer
}

func (panickingScanner) ListSources(
	context.Context, *pawlv1.ListSourcesRequest,
) (*pawlv1.ListSourcesResponse, error) {
	panic("out of range")
}

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	settings, err := config.Load("")
	if err != nil {
		t.Fatal(err)
	}
	env := Env{Clock: clockwork.NewRealClock(), Log: log, Authorizer: auth.New(settings, auth.Options{Log: log})}
	server := env.NewServer()
	pawlv1.RegisterScannerServiceServer(server, panickingScanner{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	client := pawlv1.NewScannerServiceClient(conn)
	for range 2 {
		_, err := client.ListSources(t.Context(), &pawlv1.ListSourcesRequest{})
		if err == nil || !strings.Contains(err.Error(), "a bug in Pawl: out of range") {
			t.Errorf("got %v", err)
		}
	}
}
