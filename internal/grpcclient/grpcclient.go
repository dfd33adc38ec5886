// Package grpcclient is the client side of Pawl's gRPC APIs, for the CLI, the public client and the notifier alike.
// New connects with TLS and a token, and EachPage reads a paged list.
package grpcclient

import (
	"net/netip"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"
)

// maxMessageBytes leaves room for a page of decisions whose pins each feed many clusters.
const maxMessageBytes = 64 << 20

// KeepaliveTime is how long a connection may be idle before the client pings the server.
const KeepaliveTime = 30 * time.Second

// New returns a client connection, which connects when it is first used.
func New(address string, login Login, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	transportCredentials, err := login.transportCredentials()
	if err != nil {
		return nil, err
	}
	// gRPC's default back-off would leave a restarted server unreachable for up to two minutes.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay = 100 * time.Millisecond
	reconnect.MaxDelay = 2 * time.Second
	options = append(options,
		grpc.WithPerRPCCredentials(login.callCredentials()),
		grpc.WithNoProxy(),
		grpc.WithTransportCredentials(transportCredentials),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 10 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: KeepaliveTime}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)),
	)
	return grpc.NewClient(address, options...)
}

// IsLoopback reports whether host is "localhost" or a loopback address.
func IsLoopback(host string) bool {
	if strings.EqualFold(host, "localhost") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}
