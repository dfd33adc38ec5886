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

// siblings holds a connection for each API that another service serves.
type siblings map[string]sibling

type sibling struct {
	name server.Name
	conn *grpc.ClientConn
}

func dialSiblings(env server.Env) (siblings, error) {
	dialed := siblings{}
	for api, name := range server.APIs {
		if name == server.Notifier {
			continue
		}
		conn, err := env.Dial(name)
		if err != nil {
			dialed.close()
			return nil, err
		}
		dialed["/"+api] = sibling{name, conn}
	}
	return dialed, nil
}

func (s siblings) close() {
	for _, sibling := range s {
		_ = sibling.conn.Close()
	}
}

// forward relays one request and all its replies. An Empty keeps every field as an
// unknown one, so the notifier need not be as new as its siblings.
func (s siblings) forward(caller grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(caller)
	to, known := s[path.Dir(method)]
	if !known {
		return status.Errorf(codes.Unimplemented, "unknown method %s", method)
	}
	request := &emptypb.Empty{}
	if err := caller.RecvMsg(request); err != nil {
		return err
	}
	callee, err := to.conn.NewStream(auth.PassOn(caller.Context()), &grpc.StreamDesc{ServerStreams: true}, method)
	if err == nil {
		// A failure to send shows as the error of the next receive.
		_ = callee.SendMsg(request)
		_ = callee.CloseSend()
	}
	for err == nil {
		reply := &emptypb.Empty{}
		err = callee.RecvMsg(reply)
		if err == nil {
			err = caller.SendMsg(reply)
		}
	}
	if code := status.Code(err); code == codes.Unauthenticated || code == codes.PermissionDenied {
		return status.Errorf(codes.Unavailable, "%s refuses the notifier; see services.token: %s", to.name, status.Convert(err).Message())
	}
	if status.Code(err) == codes.Unavailable {
		return status.Errorf(codes.Unavailable, "%s: %s", to.name, status.Convert(err).Message())
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
