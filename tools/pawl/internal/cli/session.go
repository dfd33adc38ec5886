package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/pkg/client"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// session is what a command's run function works with: a client of Pawl's services, and the command's output.
type session struct {
	*client.Client
	// repository is the name or URL that selects among an installation's repositories. Empty selects all of them.
	repository string
	// isLocal is true if the services were started in this process, for this command.
	isLocal bool

	stdout, stderr io.Writer
	format         ui.Format
	progress       *ui.Progress
}

// runFunc does the work of a command.
type runFunc func(context.Context, *session) error

func (a *app) newSession(pawl *client.Client) *session {
	return &session{
		Client:   pawl,
		stdout:   a.stdout,
		stderr:   a.stderr,
		format:   a.format,
		progress: ui.NewProgress(a.stderr),
	}
}

// runSession calls run, and applies --deadline to it.
func (a *app) runSession(ctx context.Context, s *session, run runFunc) error {
	defer s.progress.Clear()
	if a.deadline == 0 {
		return run(ctx, s)
	}
	ctx, cancel := context.WithTimeout(ctx, a.deadline)
	defer cancel()
	err := run(ctx, s)
	isExpired := ctx.Err() != nil || status.Code(err) == codes.DeadlineExceeded
	if err != nil && isExpired {
		return fmt.Errorf("the command had not ended after %s (--deadline); work that it requested may still be done",
			a.deadline)
	}
	return err
}

// print erases the progress line and prints a result.
func (s *session) print(result ui.Result) error {
	s.progress.Clear()
	return ui.NewPrinter(s.stdout, s.format).Print(result)
}

// fallibleResult is a result that can describe a failure, such as a pin in the error state.
type fallibleResult interface {
	ui.Result
	Failure() error
}

// printAndCheck prints a result, and returns the failure that it describes, if any.
func (s *session) printAndCheck(result fallibleResult) error {
	if err := s.print(result); err != nil {
		return err
	}
	return result.Failure()
}

// stripGRPCStatus removes the "rpc error: code = ..." prefix from a gRPC error. It returns other errors unchanged.
func stripGRPCStatus(err error) error {
	if err == nil {
		return nil
	}
	if grpcStatus, isGRPC := status.FromError(err); isGRPC {
		return errors.New(grpcStatus.Message())
	}
	return err
}

// receiveAll passes each message of a stream to handle, until the stream ends.
func receiveAll[Response any](stream grpc.ServerStreamingClient[Response], handle func(*Response)) error {
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		handle(response)
	}
}
