package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) planCommand() *cobra.Command {
	l := newOneShot()
	l.DryRun = true
	l.flags.Var(ui.Time(&l.At), "at", "the time to assume, in RFC 3339")
	var exitCode bool
	command := &cobra.Command{
		Use:   "plan [REPO]",
		Short: "Show every pin's decision; write nothing",
		Long:  "Scan the sources, and show for each pin what would be committed or why nothing would." + repoHelp,
		Example: `  pawl plan
  pawl plan --policy minor     # minor updates wherever there is no policy
  pawl plan --exit-code -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.onRepository(command.Context(), l, args, func(ctx context.Context, s *session) error { return a.plan(ctx, s, exitCode) })
		},
	}
	command.Flags().BoolVar(&exitCode, "exit-code", false, "exit 3 when an update is due")
	return l.addTo(command)
}

func (a *app) plan(ctx context.Context, s *session, exitCode bool) (err error) {
	var plan *report.Plan
	if s.local {
		plan, err = s.scanAndSettle(ctx, nil)
	} else {
		// A scan would make the installation write.
		plan, err = s.latestRounds(ctx)
	}
	if err != nil {
		return err
	}
	s.progress.Clear()
	if err := cmp.Or(ui.Print(a.printer(), plan), plan.Failure()); err != nil || !exitCode || !plan.HasUpdates() {
		return err
	}
	return errUpdateDue
}
