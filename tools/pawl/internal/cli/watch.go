package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) watchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "watch",
		Short: "Print commits, blocked updates and controls as they happen",
		Long:  "Print each event of an installation as it happens, until interrupted. With -o json, each is one line.",
		Example: `  pawl watch
  pawl watch --since 1h -o json`,
		Args: cobra.NoArgs,
	}
	var since time.Duration
	command.Flags().Var(ui.Duration(&since), "since", "start with the events of this long ago")
	count := command.Flags().Uint("count", 0, "end after this many events")
	return a.onInstallation(command, func(ctx context.Context, s *session, _ []string) (err error) {
		request := &pawlv1.WatchEventsRequest{}
		if request.RepositoryId, err = s.repositoryID(ctx); err != nil {
			return err
		}
		if since > 0 {
			request.Since = timestamppb.New(time.Now().Add(-since))
		}
		// An interrupt is how it is meant to end.
		if err = a.watch(ctx, s, request, *count); ctx.Err() != nil {
			return nil
		}
		return err
	})
}

func (a *app) watch(ctx context.Context, s *session, request *pawlv1.WatchEventsRequest, count uint) error {
	stream, err := s.WatchEvents(ctx, request)
	for seen := uint(0); err == nil && (count == 0 || seen < count); {
		var response *pawlv1.WatchEventsResponse
		if response, err = stream.Recv(); err != nil {
			return fmt.Errorf("the installation has gone: %w", plainly(err))
		}
		if response.GetEvent() == nil {
			_, _ = fmt.Fprintln(a.stderr, "Watching; press Ctrl-C to stop.")
		} else {
			seen, err = seen+1, ui.Print(a.printer().Streaming(), report.NewEvent(response.GetEvent()))
		}
	}
	return err
}
