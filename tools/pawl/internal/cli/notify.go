package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

func (a *app) notifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "notify",
		Short:   "Try out notifications",
		Example: "  pawl notify test --config pawl-config.yaml",
		Args:    cobra.NoArgs,
		// Cobra checks the arguments only of a command that has a run function.
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.notifyTestCommand())
	return command
}

type notifyTestOptions struct {
	// destination is empty to test all destinations.
	destination string
}

func (a *app) notifyTestCommand() *cobra.Command {
	var options notifyTestOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "test [DESTINATION]",
		Short: "Send a test message to one destination, or to all",
		Long: `Send a test message to the named notification destination, or to every destination, and show
whether each accepted it. A destination's match and events settings are ignored.

The destinations come from --config or PAWL_SLACK_WEBHOOK. With --server they are the
installation's destinations, and the call needs the admin role.`,
		Example: `  pawl notify test --config pawl-config.yaml
  pawl notify test on-call --server 127.0.0.1:7420`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.destination = optionalArg(args)
			mode := runMode{dryRun: true, command: runmode.Command{NoRounds: true, Unobserved: true}}
			return a.runOnRepository(command.Context(), local, mode, nil, options.run)
		},
	}
	// The other local flags are about repositories and sources, which this command does not read.
	for _, name := range []string{"config", "timeout", "verbose"} {
		command.Flags().AddFlag(local.flags.Lookup(name))
	}
	return command
}

func (o *notifyTestOptions) run(ctx context.Context, s *session) error {
	response, err := s.TestDestinations(ctx, &pawlv1.TestDestinationsRequest{Name: o.destination})
	if err != nil {
		return err
	}
	result := report.NewNotifyTest(response.GetTests())
	printErr := s.print(result)
	return errors.Join(printErr, result.Failure())
}
