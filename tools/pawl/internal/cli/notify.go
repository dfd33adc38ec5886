package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) notifyCommand() *cobra.Command {
	l := newQuestion()
	l.Unobserved = true
	test := &cobra.Command{
		Use:   "test [DESTINATION]",
		Short: "Send a test message to each destination, or to one",
		Long: `Send one message, whatever the destination's match and events, and say whether it was taken.
The destinations are those of --config or PAWL_SLACK_WEBHOOK. With --server they are the
installation's, and the call needs the admin role.`,
		Example: `  pawl notify test --config pawl-config.yaml
  pawl notify test on-call --server 127.0.0.1:7420`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			return a.onRepository(command.Context(), l, nil, func(ctx context.Context, s *session) error {
				response, err := s.TestDestinations(ctx, &pawlv1.TestDestinationsRequest{Name: strings.Join(args, "")})
				if err != nil {
					return err
				}
				tested := report.NewTested(response.GetTests())
				return errors.Join(ui.Print(a.printer(), tested), tested.Failure())
			})
		},
	}
	for _, name := range []string{"config", "timeout", "verbose"} {
		test.Flags().AddFlag(l.flags.Lookup(name))
	}
	// Cobra checks the arguments only of a command that runs.
	notify := &cobra.Command{
		Use: "notify", Short: "Try out notifications", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	notify.AddCommand(test)
	return notify
}
