package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

type planOptions struct {
	at       time.Time
	exitCode bool
	all      bool
	filter   matrix.Filter
}

func (a *app) planCommand() *cobra.Command {
	var options planOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "plan [REPO]",
		Short: "Show what is due and what needs a person; write nothing",
		Long: `Scan the sources, and show for each pin the update that pawl apply would commit, or the reason
why there is no update. Nothing is written.

On a terminal, what is due and what needs a person come first. The same update in several
clusters is one row, pins that are current or unmanaged are only counted, and a repeated warning
is printed once. --all, a pipe and the other formats show every pin and every warning.

The filters are those of pawl status, and --match takes the place of its TEXT.

With --server, show the installation's latest decisions without scanning.` + repoHelp,
		Example: `  pawl plan
  pawl plan --policy minor     # allow minor updates of the charts that have no policy
  pawl plan --state stuck --cluster 'prod-*'
  pawl plan --match shop --all
  pawl plan --exit-code -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			if err := options.filter.Check(); err != nil {
				return usageError{err}
			}
			mode := runMode{dryRun: true, at: options.at}
			return a.runOnRepository(command.Context(), local, mode, args, options.run)
		},
	}
	command.Flags().BoolVar(&options.exitCode, "exit-code", false, "exit 3 if an update is due")
	command.Flags().BoolVar(&options.all, "all", false, "on a terminal too, show every pin and every warning")
	command.Flags().StringVar(&options.filter.Text, "match", "",
		"show only releases that have all these `words` in their name, chart, images, versions or cluster")
	addFilterFlags(command, &options.filter)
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
	// Look for failures before filtering, so that a filter cannot hide one from the exit code.
	failure := plan.Failure()
	if err := plan.Select(o.filter); err != nil {
		return usageError{err}
	}
	var result ui.Result = report.PlanSummary{Plan: plan}
	if o.all {
		result = plan
	}
	if err := cmp.Or(s.print(result), failure); err != nil {
		return err
	}
	if o.exitCode && plan.HasUpdates() {
		return errUpdateDue
	}
	return nil
}
