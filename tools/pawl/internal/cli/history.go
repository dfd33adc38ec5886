package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

const historyPageSize = 50

type historyOptions struct {
	repository string
	// names is empty, or has the name of the one chart or image to show.
	names []string
	limit uint
}

func (a *app) historyCommand() *cobra.Command {
	var options historyOptions
	command := &cobra.Command{
		Use:   "history [CHART|IMAGE]",
		Short: "Show past commits, blocked updates, failed writes and controls",
		Long: `Show an installation's events, newest first: commits, changes to pull requests, blocked updates,
failed writes, and controls (suspend, resume, approve and rollback).

With the name of a chart or an image, show only the events about it.` + serverHelp,
		Example: `  pawl history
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
			if len(o.names) == 0 || narrowEvent(event, o.names[0]) {
				history.Add(event)
			}
			if o.limit > 0 && len(history.Events) == int(o.limit) {
				return s.print(history)
			}
		}
	}
	return s.print(history)
}

// narrowEvent removes the parts of an event that are not about the named chart or image, and reports whether the event
// is still about it. The name may be just the last path elements of a full name.
func narrowEvent(event *pawlv1.Event, name string) bool {
	matches := func(fullName string) bool { return strings.HasSuffix("/"+fullName, "/"+name) }
	event.Commits = slices.DeleteFunc(event.GetCommits(), func(commit *pawlv1.Commit) bool {
		names := slices.Concat([]string{commit.GetName()}, commit.GetCharts(), commit.GetImages())
		return !slices.ContainsFunc(names, matches)
	})
	event.Blocked = slices.DeleteFunc(event.GetBlocked(), func(update *pawlv1.BlockedUpdate) bool {
		return !matches(update.GetName())
	})
	event.Deeds = slices.DeleteFunc(event.GetDeeds(), func(pullRequestEvent *pawlv1.Deed) bool {
		names := lists.Map(pullRequestEvent.GetRequest().GetMarker().GetVersions(), (*pawlv1.Proposed).GetName)
		return !slices.ContainsFunc(names, matches)
	})
	hasParts := len(event.GetCommits()) > 0 || len(event.GetBlocked()) > 0 || len(event.GetDeeds()) > 0
	return hasParts || matches(event.GetControl().GetScope().GetRelease())
}
