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

type watchOptions struct {
	repository string
	since      time.Duration
	count      uint
}

func (a *app) watchCommand() *cobra.Command {
	var options watchOptions
	command := &cobra.Command{
		Use:   "watch",
		Short: "Print commits, blocked updates and controls as they happen",
		Long: `Print each event of an installation as it happens, until the command is interrupted. If the
installation restarts, the command reconnects and misses no event.

With -o json, each event is one line.` + serverHelp,
		Example: `  pawl watch
  pawl watch --since 1h -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.runOnInstallation(command.Context(), options.repository, options.run)
		},
	}
	addRepoFilterFlag(command, &options.repository)
	command.Flags().Var(ui.DurationFlag(&options.since), "since",
		"first print the past events of this period, such as 1h")
	command.Flags().UintVar(&options.count, "count", 0, "exit after this many events (default: no limit)")
	return command
}

func (o *watchOptions) run(ctx context.Context, s *session) error {
	id, err := s.selectedRepositoryID(ctx)
	if err != nil {
		return err
	}
	subscription := events.Options{
		RepositoryID: id,
		OnConnect:    func() { _, _ = fmt.Fprintln(s.stderr, "Watching; press Ctrl-C to stop.") },
	}
	if o.since > 0 {
		subscription.Since = time.Now().Add(-o.since)
	}
	var printed uint
	for event, err := range events.Subscribe(ctx, s, subscription) {
		if err != nil {
			return err
		}
		if err := ui.NewPrinter(s.stdout, s.format).Streaming().Print(report.NewEvent(event.Event)); err != nil {
			return err
		}
		printed++
		if printed == o.count {
			return nil
		}
	}
	// The context has ended. An interrupt is the normal way to stop watching, so only a deadline is an error.
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return ctx.Err()
	}
	return nil
}
