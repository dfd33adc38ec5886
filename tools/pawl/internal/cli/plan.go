package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type planOptions struct {
	at       time.Time
	exitCode bool
}

func (a *app) planCommand() *cobra.Command {
	var options planOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "plan [REPO]",
		Short: "Show every pin's decision; write nothing",
		Long: `Scan the sources, and show for each pin the update that pawl apply would commit, or the reason
why there is no update. Nothing is written.

With --server, show the installation's latest decisions without scanning.` + repoHelp,
		Example: `  pawl plan
  pawl plan --policy minor     # allow minor updates of the charts that have no policy
  pawl plan --exit-code -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			mode := runMode{dryRun: true, at: options.at}
			return a.runOnRepository(command.Context(), local, mode, args, options.run)
		},
	}
	command.Flags().BoolVar(&options.exitCode, "exit-code", false, "exit 3 if an update is due")
	local.addAtFlag(&options.at)
	local.addFlagsTo(command)
	return command
}

func (o *planOptions) run(ctx context.Context, s *session) error {
	var plan *report.Plan
	var err error
	if s.isLocal {
		plan, err = s.scanAndAwaitRounds(ctx, nil)
	} else {
		// Do not request a scan, because that could make the installation write.
		plan, err = s.latestPlan(ctx)
	}
	if err != nil {
		return err
	}
	if err := s.printAndCheck(plan); err != nil {
		return err
	}
	if o.exitCode && plan.HasUpdates() {
		return errUpdateDue
	}
	return nil
}
