package api

import (
	"errors"
	"io"
	"path"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/pawl-dev/pawl/services/internal/auth"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// Proxy forwards gRPC calls to the other Pawl services.
type Proxy struct {
	// backends is keyed by "/" plus the gRPC service's full name, which is how a method's name starts.
	backends map[string]backend
}

// backend is the connection to another Pawl service.
type backend struct {
	name server.Name
	conn *grpc.ClientConn
}

// NewProxy opens a connection for each API that another service serves.
func NewProxy(env server.Env) (*Proxy, error) {
	proxy := &Proxy{backends: map[string]backend{}}
	for api, name := range server.APIs {
		if name == server.Notifier {
			continue
		}
		conn, err := env.Dial(name)
		if err != nil {
			proxy.Close()
			return nil, err
		}
		proxy.backends["/"+api] = backend{name: name, conn: conn}
	}
	return proxy, nil
}

// Close closes the proxy's connections.
func (p *Proxy) Close() {
	for _, target := range p.backends {
		_ = target.conn.Close()
	}
}

// forward is a grpc.StreamHandler that relays one request and all its replies. Messages are decoded as Empty,
// which keeps every field as an unknown field, so the notifier may be older than the other services.
func (p *Proxy) forward(_ any, caller grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(caller)
	target, known := p.backends[path.Dir(method)]
	if !known {
		return status.Errorf(codes.Unimplemented, "unknown method %s", method)
	}
	request := &emptypb.Empty{}
	if err := caller.RecvMsg(request); err != nil {
		return err
	}
	return target.errorForCaller(target.relay(caller, method, request))
}

// relay calls a method and copies its replies to caller. It returns io.EOF if the call succeeds.
func (b backend) relay(caller grpc.ServerStream, method string, request *emptypb.Empty) error {
	callee, err := b.conn.NewStream(auth.ForwardCaller(caller.Context()), &grpc.StreamDesc{ServerStreams: true}, method)
	if err != nil {
		return err
	}
	// A failure to send shows as the error of the next receive.
	_ = callee.SendMsg(request)
	_ = callee.CloseSend()
	for {
		reply := &emptypb.Empty{}
		if err := callee.RecvMsg(reply); err != nil {
			return err
		}
		if err := caller.SendMsg(reply); err != nil {
			return err
		}
	}
}

// errorForCaller converts the result of relay. If the backend rejects the notifier's token, the caller gets
// Unavailable, because the caller's own credentials are not the cause.
func (b backend) errorForCaller(err error) error {
	code := status.Code(err)
	message := status.Convert(err).Message()
	switch {
	case code == codes.Unauthenticated, code == codes.PermissionDenied:
		return status.Errorf(codes.Unavailable, "%s refuses the notifier; see services.token: %s", b.name, message)
	case code == codes.Unavailable:
		return status.Errorf(codes.Unavailable, "%s: %s", b.name, message)
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}
