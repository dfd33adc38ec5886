package auth

import (
	"context"
	"crypto/tls"
	"fmt"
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

// callerMetadataKey is the metadata in which the notifier names the original caller of a call that it forwards.
const callerMetadataKey = "pawl-caller-bin"

// callerNameKey is the context key of the caller's name.
type callerNameKey struct{}

// CallerName returns the name of the caller of the call that ctx belongs to, or "" if the configuration
// has no credential.
func CallerName(ctx context.Context) string {
	name, _ := ctx.Value(callerNameKey{}).(string)
	return name
}

// ForwardCaller returns a context for forwarding the current call to another service, which names the original caller.
func ForwardCaller(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, callerMetadataKey, CallerName(ctx))
}

// ServerOptions returns the options that make a gRPC server authorize each call, and give the call a deadline.
func (a *Authorizer) ServerOptions() []grpc.ServerOption {
	transport := insecure.NewCredentials()
	if a.servesTLS() {
		transport = credentials.NewTLS(a.serverTLS("h2"))
	}
	return append(interceptor.With(a.interceptCall),
		grpc.Creds(inProcessCredentials{TransportCredentials: transport}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: grpcclient.KeepaliveTime / 2}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * grpcclient.KeepaliveTime}),
	)
}

// interceptCall handles a call if the caller has the role that the method needs. It applies api.timeout, except to
// watches and to calls from within the process.
func (a *Authorizer) interceptCall(ctx context.Context, method string, handle func(context.Context) error) error {
	client, _ := peer.FromContext(ctx)
	caller, err := a.authenticateCall(ctx, client.AuthInfo)
	if err != nil {
		return status.Error(codes.Unauthenticated, err.Error())
	}
	methodName := path.Base(method)
	if needed := requiredRole(method); !caller.hasRole(needed) {
		return status.Error(codes.PermissionDenied, a.denialMessage(methodName, caller, needed))
	}
	// Only a relay is trusted to name another caller.
	originalCallers := metadata.ValueFromIncomingContext(ctx, callerMetadataKey)
	if caller.role == config.Relay && len(originalCallers) > 0 {
		caller.name = originalCallers[0]
	}
	ctx = context.WithValue(ctx, callerNameKey{}, caller.name)

	if isInProcess(client.AuthInfo) || strings.HasPrefix(methodName, "Watch") {
		return handle(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, a.config.API.Timeout.Std())
	defer cancel()
	err = handle(ctx)
	if err != nil && ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	return err
}

// authenticateCall identifies the caller of a gRPC call. A caller within the process is trusted as a relay.
func (a *Authorizer) authenticateCall(ctx context.Context, connection credentials.AuthInfo) (identity, error) {
	if isInProcess(connection) {
		return identity{role: config.Relay}, nil
	}
	var state *tls.ConnectionState
	if info, isTLS := connection.(credentials.TLSInfo); isTLS {
		state = &info.State
	}
	header := strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), "")
	return a.authenticate(bearerToken(header), state)
}

// denialMessage says why a caller may not call a method. If the generated token is needed, it says how to get it.
func (a *Authorizer) denialMessage(method string, caller identity, needed config.Role) string {
	if a.hasCredentials() {
		return fmt.Sprintf("%s needs the role %s, and %s is a %s", method, needed, caller.name, caller.role)
	}
	advice := "run the command as the user who started Pawl, with no other token set"
	if a.options.TokenFile != "" {
		advice += ", or with --token-file " + a.options.TokenFile
	}
	return fmt.Sprintf("refused: %s needs this installation's token; %s. To let others in, configure api.tokens",
		method, advice)
}

// requiredRole returns the role that a method needs. That is admin unless the method's proto declares that it has no
// side effects, so a new or unknown method is closed to viewers.
func requiredRole(method string) config.Role {
	if strings.HasPrefix(method, "/grpc.health.") || strings.HasPrefix(method, "/grpc.reflection.") {
		return config.Viewer
	}
	descriptor := interceptor.MethodDescriptor(method)
	if descriptor == nil {
		return config.Admin
	}
	options, _ := descriptor.Options().(*descriptorpb.MethodOptions)
	if options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS {
		return config.Viewer
	}
	return config.Admin
}

// inProcessCredentials skips the handshake for a connection from within the process, and marks that connection with
// inProcessInfo. Other connections use the embedded credentials.
type inProcessCredentials struct {
	credentials.TransportCredentials
}

func (c inProcessCredentials) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if conn.LocalAddr().Network() == "bufconn" {
		return conn, inProcessInfo{}, nil
	}
	return c.TransportCredentials.ServerHandshake(conn)
}

func (c inProcessCredentials) Clone() credentials.TransportCredentials {
	return inProcessCredentials{TransportCredentials: c.TransportCredentials.Clone()}
}

// inProcessInfo is the credentials.AuthInfo of a connection from within the process.
type inProcessInfo struct{}

func (inProcessInfo) AuthType() string { return "pipe" }

func isInProcess(connection credentials.AuthInfo) bool {
	_, isMarked := connection.(inProcessInfo)
	return isMarked
}
