package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/timeline"
	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

const historyPageSize = 50

type historyOptions struct {
	repository string
	// names is empty, or has the name of the one release, chart or image to show.
	names []string
	limit uint
}

func (a *app) historyCommand() *cobra.Command {
	var options historyOptions
	command := &cobra.Command{
		Use:   "history [RELEASE|CHART|IMAGE]",
		Short: "Show past commits, blocked updates, failed writes and controls",
		Long: `Show an installation's events, newest first: commits, changes to pull requests, blocked updates,
failed writes, and controls (suspend, resume, approve and rollback).

With the name of a release, a chart or an image, show only the events about it. To tell apart
releases that share a name or a chart, write NAMESPACE/NAME.` + serverHelp,
		Example: `  pawl history
  pawl history web/shop
  pawl history traefik --limit 5 -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.names = args
			return a.runOnInstallation(command.Context(), options.repository, options.run)
		},
	}
	addRepoFilterFlag(command, &options.repository)
	command.Flags().UintVarP(&options.limit, "limit", "n", 20, "show at most this many events; 0 shows all")
	return command
}

func (o *historyOptions) run(ctx context.Context, s *session) error {
	id, err := s.selectedRepositoryID(ctx)
	if err != nil {
		return err
	}
	fleet, err := s.withMembers(ctx, []*pawlv1.Repository{{Id: id}})
	if err != nil {
		return err
	}
	// The API selects the events of one repository, and a fleet's members have events of their own.
	if len(fleet) > 1 {
		id = ""
	}
	listEvents := func(token string) (*pawlv1.ListEventsResponse, error) {
		request := &pawlv1.ListEventsRequest{RepositoryId: id, PageSize: historyPageSize, PageToken: token}
		return s.ListEvents(ctx, request)
	}
	history := report.NewHistory()
	for page, err := range client.Pages(listEvents) {
		if err != nil {
			return err
		}
		for _, event := range page.GetEvents() {
			if len(fleet) > 1 && !concernsAny(event, fleet) {
				continue
			}
			if len(o.names) > 0 {
				event = timeline.Narrow(event, timeline.Named(o.names[0]))
			}
			if event != nil {
				history.Add(event)
			}
			if o.limit > 0 && len(history.Events) == int(o.limit) {
				return s.print(history)
			}
		}
	}
	return s.print(history)
}
