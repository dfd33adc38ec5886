package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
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
source, push or notification that is failing, and any work that is parked.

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
	plan, err := s.latestRounds(ctx)
	if err != nil {
		return err
	}
	for _, id := range plan.Writing() {
		response, err := s.GetOutcome(ctx, &pawlv1.GetOutcomeRequest{RepositoryId: id})
		if err != nil {
			return err
		}
		plan.AddFailure(response.GetOutcome())
	}
	status := report.NewStatus(plan)
	for _, repository := range plan.Repositories {
		for page, err := range client.Pages(func(token string) (*pawlv1.ListPullRequestsResponse, error) {
			return s.ListPullRequests(ctx, &pawlv1.ListPullRequestsRequest{RepositoryId: repository.ID(), PageToken: token})
		}) {
			if err != nil {
				return err
			}
			status.AddRequests(repository, page.GetDeeds(), page.GetError())
		}
	}
	for page, err := range client.Pages(func(token string) (*pawlv1.ListSourcesResponse, error) {
		return s.ListSources(ctx, &pawlv1.ListSourcesRequest{PageToken: token})
	}) {
		if err != nil {
			return err
		}
		status.AddSources(page.GetSources())
	}
	for page, err := range client.Pages(func(token string) (*pawlv1.ListClustersResponse, error) {
		return s.ListClusters(ctx, &pawlv1.ListClustersRequest{PageToken: token})
	}) {
		if err != nil {
			return err
		}
		status.AddClusters(page.GetClusters())
	}
	for page, err := range client.Pages(func(token string) (*pawlv1.ListParkedResponse, error) {
		return s.ListParked(ctx, &pawlv1.ListParkedRequest{PageToken: token})
	}) {
		if err != nil {
			return err
		}
		status.AddParked(page.GetParked())
	}
	destinations, err := s.ListDestinations(ctx, &pawlv1.ListDestinationsRequest{})
	if err != nil {
		return err
	}
	status.AddDestinations(destinations.GetDestinations())
	inForce, err := s.ListControls(ctx, &pawlv1.ListControlsRequest{})
	if err != nil {
		return err
	}
	status.AddControls(inForce.GetControls())
	s.progress.Clear()
	// A filter narrows what is shown, and not what has failed.
	failure := plan.Failure()
	status.Select(filter)
	status.Wide = wide
	return cmp.Or(ui.Print(a.printer(), status), failure)
}
