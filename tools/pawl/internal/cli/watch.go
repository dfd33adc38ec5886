package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/pkg/events"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) watchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "watch",
		Short: "Print commits, blocked updates and controls as they happen",
		Long:  "Print each event of an installation as it happens, until interrupted. It outlasts the installation's restarts.\nWith -o json, each is one line.",
		Example: `  pawl watch
  pawl watch --since 1h -o json`,
		Args: cobra.NoArgs,
	}
	var since time.Duration
	command.Flags().Var(ui.Duration(&since), "since", "start with the events of this long ago")
	count := command.Flags().Uint("count", 0, "end after this many events")
	return a.onInstallation(command, func(ctx context.Context, s *session, _ []string) (err error) {
		options := events.Options{OnConnect: func() { _, _ = fmt.Fprintln(a.stderr, "Watching; press Ctrl-C to stop.") }}
		options.RepositoryID, err = s.repositoryID(ctx)
		if err != nil {
			return err
		}
		if since > 0 {
			options.Since = time.Now().Add(-since)
		}
		var seen uint
		for event, err := range events.Subscribe(ctx, s, options) {
			if err == nil {
				err = ui.Print(a.printer().Streaming(), report.NewEvent(event.Event))
			}
			seen++
			if err != nil || seen == *count {
				return err
			}
		}
		// An interrupt is how it is meant to end.
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return ctx.Err()
		}
		return nil
	})
}
