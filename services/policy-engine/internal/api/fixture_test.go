package api

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/enginetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// fixture is a Server on a bus of its own. No controller runs, so a test publishes the rounds that it needs.
type fixture struct {
	*enginetest.Fixture
	t      *testing.T
	server *Server
}

// newFixture starts with scan generation 1 complete, in which the source offers 1.4.9.
func newFixture(t *testing.T, mode runmode.Mode) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Fixture: enginetest.New(t, mode), t: t}
	reader, err := inputs.NewReader(f.Env, f.View)
	enginetest.Must(t, err)
	f.server = New(f.Env, f.View, reader, dispatch.NewRunner(f.Env, f.View))
	f.PublishInventory(1)
	f.PublishScan(1, "1.4.9")
	return f
}

func expectStatus(t *testing.T, err error, code codes.Code, messagePart string) {
	t.Helper()
	if got := status.Convert(err); got.Code() != code || !strings.Contains(got.Message(), messagePart) {
		t.Fatalf("got the error %v, want %s with %q", err, code, messagePart)
	}
}

// stream is the server's end of a streaming call. It passes each response to onSend.
type stream[T any] struct {
	ctx    context.Context
	onSend func(*T)
}

func (s stream[T]) Send(response *T) error {
	s.onSend(response)
	return nil
}

func (s stream[T]) Context() context.Context   { return s.ctx }
func (stream[T]) SetHeader(metadata.MD) error  { return nil }
func (stream[T]) SendHeader(metadata.MD) error { return nil }
func (stream[T]) SetTrailer(metadata.MD)       {}
func (stream[T]) SendMsg(any) error            { return nil }
func (stream[T]) RecvMsg(any) error            { return nil }
