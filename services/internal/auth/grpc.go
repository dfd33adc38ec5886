package auth

import (
	"context"
	"crypto/tls"
	"net"
	"path"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server/interceptor"
)

// callerKey is the metadata in which the notifier says whose call it is passing on.
const callerKey = "pawl-caller-bin"

type contextKey struct{}

// NameOf returns who has made a call, or "" if the configuration has no credential.
func NameOf(ctx context.Context) string {
	name, _ := ctx.Value(contextKey{}).(string)
	return name
}

// PassOn has a call to a sibling name the caller of the one in hand.
func PassOn(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, callerKey, NameOf(ctx))
}

// ServerOptions has a gRPC server check each call, and give it a deadline.
func (g *Gate) ServerOptions() []grpc.ServerOption {
	security := insecure.NewCredentials()
	if config := g.serverTLS("h2"); config != nil {
		security = credentials.NewTLS(config)
	}
	return append(interceptor.With(g.admit),
		grpc.Creds(pipeOr{security}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: grpcclient.PingAfter / 2}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * grpcclient.PingAfter}),
	)
}

func (g *Gate) admit(ctx context.Context, method string, handle func(context.Context) error) error {
	from, _ := peer.FromContext(ctx)
	_, isPiped := from.AuthInfo.(pipe)
	caller := Caller{Role: config.Relay}
	if !isPiped {
		var state *tls.ConnectionState
		if info, isTLS := from.AuthInfo.(credentials.TLSInfo); isTLS {
			state = &info.State
		}
		var err error
		caller, err = g.identify(bearerToken(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), "")), state)
		if err != nil {
			return status.Error(codes.Unauthenticated, err.Error())
		}
	}
	if needed := roleFor(method); !caller.may(needed) {
		return status.Error(codes.PermissionDenied, g.refusal(path.Base(method), caller, needed))
	}
	if relayed := metadata.ValueFromIncomingContext(ctx, callerKey); caller.Role == config.Relay && len(relayed) > 0 {
		caller.Name = relayed[0]
	}
	ctx = context.WithValue(ctx, contextKey{}, caller.Name)
	if isPiped || strings.HasPrefix(path.Base(method), "Watch") {
		return handle(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, g.config.API.Timeout.Std())
	defer cancel()
	err := handle(ctx)
	if err != nil && ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	return err
}

// bearerToken returns all of a header of another scheme, which is then a wrong token rather than none.
func bearerToken(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return header
}

// roleFor is admin unless the proto says that the method has no side effects, so a new or unknown one is closed to viewers.
func roleFor(method string) config.Role {
	if strings.HasPrefix(method, "/grpc.health.") || strings.HasPrefix(method, "/grpc.reflection.") {
		return config.Viewer
	}
	if found := interceptor.Describe(method); found != nil {
		if options, _ := found.Options().(*descriptorpb.MethodOptions); options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS {
			return config.Viewer
		}
	}
	return config.Admin
}

// pipeOr lets connections within the process go without a handshake, and marks them.
type pipeOr struct {
	credentials.TransportCredentials
}

type pipe struct{}

func (pipe) AuthType() string { return "pipe" }

func (p pipeOr) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if conn.LocalAddr().Network() == "bufconn" {
		return conn, pipe{}, nil
	}
	return p.TransportCredentials.ServerHandshake(conn)
}

func (p pipeOr) Clone() credentials.TransportCredentials {
	return pipeOr{p.TransportCredentials.Clone()}
}
