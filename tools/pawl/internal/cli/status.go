package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

const serverHelp = "\n\nThe installation is the one at --server, by default " + defaultServer + "."

// onInstallation completes a command that asks a running installation.
func (a *app) onInstallation(command *cobra.Command, act func(context.Context, *session, []string) error) *cobra.Command {
	repository := command.Flags().String("repo", "", "only this repository, by name or URL")
	command.Long += serverHelp
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.remotely(command.Context(), *repository, func(ctx context.Context, s *session) error { return act(ctx, s, args) })
	}
	return command
}

func (a *app) statusCommand() *cobra.Command {
	var filter matrix.Filter
	command := &cobra.Command{
		Use:   "status [TEXT...]",
		Short: "Show what runs where, what is stuck, and whatever is failing",
		Long: `Show the dashboard's matrix of releases by cluster in wave order, why each release that is not
current is not, the open pull requests, the suspensions and approvals in force, any cluster,
source, push or notification that is failing, and any work that is parked. If a service
does not answer, it shows what the others know, names that one and exits 1.

TEXT keeps to the releases that have it in their name, chart, images, versions or cluster.`,
		Example: `  pawl status
  pawl status --state stuck
  pawl status shop --wave prod --wide
  pawl status --server 127.0.0.1:7500 -o json`,
		PreRunE: func(_ *cobra.Command, args []string) error {
			filter.Text = strings.Join(args, " ")
			if err := filter.Check(); err != nil {
				return usageError{err}
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&filter.State, "state", "", "only these `states`, joined by commas; also stuck, unhealthy and pull-request")
	flags.StringVar(&filter.Cluster, "cluster", "", "only the clusters that fit these `globs`")
	flags.StringVar(&filter.Wave, "wave", "", "only the waves that fit these `globs`")
	flags.StringVar(&filter.Namespace, "namespace", "", "only the namespaces that fit these `globs`")
	flags.StringVar(&filter.Label, "label", "", "only the clusters that have all these `labels`, as KEY=VALUE or KEY")
	wide := flags.Bool("wide", false, fmt.Sprintf("a column for each cluster; otherwise more than %d are counted by wave", report.ManyClusters))
	return a.onInstallation(command, func(ctx context.Context, s *session, _ []string) error { return a.status(ctx, s, filter, *wide) })
}

func (a *app) status(ctx context.Context, s *session, filter matrix.Filter, wide bool) error {
	status := report.NewStatus(report.NewPlan())
	if err := (survey{s, status}).take(ctx); err != nil {
		return err
	}
	s.progress.Clear()
	// A filter narrows what is shown, and not what has failed.
	failure := status.Failure()
	status.Select(filter)
	status.Wide = wide
	return cmp.Or(ui.Print(a.printer(), status), failure)
}
