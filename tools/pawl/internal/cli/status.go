package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type statusOptions struct {
	repository string
	filter     matrix.Filter
	wide       bool
}

func (a *app) statusCommand() *cobra.Command {
	var options statusOptions
	command := &cobra.Command{
		Use:   "status [TEXT...]",
		Short: "Show what runs where, what is stuck, and what is failing",
		Long: `Show the state of an installation:
  - a matrix of releases by cluster, in wave order, as on the dashboard
  - the reason for each release that is not current
  - open pull requests, and the suspensions and approvals in force
  - failing clusters, sources, pushes and notifications
  - parked work, which kept failing and waits for a later retry

If a service does not answer, show what the other services know, name that service, and exit 1.

With TEXT, show only the releases that have every word in their name, chart, images, versions
or cluster.` + serverHelp,
		Example: `  pawl status
  pawl status --state stuck
  pawl status shop --wave prod --wide
  pawl status --server 127.0.0.1:7500 -o json`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.filter.Text = strings.Join(args, " ")
			if err := options.filter.Check(); err != nil {
				return usageError{err}
			}
			return a.runOnInstallation(command.Context(), options.repository, options.run)
		},
	}
	addRepoFilterFlag(command, &options.repository)
	addFilterFlags(command, &options.filter)
	flags := command.Flags()
	flags.BoolVar(&options.wide, "wide", false, fmt.Sprintf(
		"always show a column for each cluster; otherwise more than %d clusters get a column for each wave",
		report.MaxClusterColumns))
	return command
}

func (o *statusOptions) run(ctx context.Context, s *session) error {
	result, err := queryStatus(ctx, s)
	if err != nil {
		return err
	}
	// Look for failures before filtering, so that a filter cannot hide one from the exit code.
	failure := result.Failure()
	if err := result.BuildMatrix(o.filter); err != nil {
		return usageError{err}
	}
	result.Wide = o.wide
	if err := s.print(result); err != nil {
		return err
	}
	return failure
}
