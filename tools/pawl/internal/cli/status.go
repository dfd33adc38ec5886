package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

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
	return a.onInstallation(&cobra.Command{
		Use:   "status",
		Short: "Show the latest decisions, and whatever is failing",
		Long:  "Show each repository's latest round, every pin's decision beside what its clusters run, the suspensions\nand approvals in force, and any cluster, source, push or notification that is failing.",
		Example: `  pawl status
  pawl status --server 127.0.0.1:7500 -o json`,
		Args: cobra.NoArgs,
	}, a.status)
}

func (a *app) status(ctx context.Context, s *session, _ []string) error {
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
	return cmp.Or(ui.Print(a.printer(), status), plan.Failure())
}
