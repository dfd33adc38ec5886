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
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "history [CHART|IMAGE]",
		Short: "Show commits made, updates blocked, writes that failed and controls given",
		Long:  "Show what an installation has committed, failed to, and been told, newest first.",
		Example: `  pawl history
  pawl history traefik --limit 5 -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	limit := command.Flags().UintP("limit", "n", 20, "how many rounds to show; 0 for all")
	return a.onInstallation(command, func(ctx context.Context, s *session, charts []string) error {
		history, err := s.history(ctx, charts, int(*limit))
		if err != nil {
			return err
		}
		return ui.Print(a.printer(), history)
	})
}

func (s *session) history(ctx context.Context, charts []string, limit int) (*report.History, error) {
	id, err := s.repositoryID(ctx)
	if err != nil {
		return nil, err
	}
	history := report.NewHistory()
	isAsked := func(name string) bool { return strings.HasSuffix("/"+name, "/"+charts[0]) }
	for page, err := range client.Pages(func(token string) (*pawlv1.ListEventsResponse, error) {
		return s.ListEvents(ctx, &pawlv1.ListEventsRequest{RepositoryId: id, PageSize: 50, PageToken: token})
	}) {
		if err != nil {
			return nil, err
		}
		for _, event := range page.GetEvents() {
			if len(charts) > 0 {
				event.Commits = slices.DeleteFunc(event.GetCommits(), func(c *pawlv1.Commit) bool {
					return !slices.ContainsFunc(slices.Concat([]string{c.GetName()}, c.GetCharts(), c.GetImages()), isAsked)
				})
				event.Blocked = slices.DeleteFunc(event.GetBlocked(), func(b *pawlv1.BlockedUpdate) bool { return !isAsked(b.GetName()) })
				event.Deeds = slices.DeleteFunc(event.GetDeeds(), func(d *pawlv1.Deed) bool {
					return !slices.ContainsFunc(lists.Map(d.GetRequest().GetMarker().GetVersions(), (*pawlv1.Proposed).GetName), isAsked)
				})
			}
			if len(charts) == 0 || len(event.GetCommits())+len(event.GetBlocked())+len(event.GetDeeds()) > 0 || isAsked(event.GetControl().GetScope().GetRelease()) {
				history.Add(event)
			}
			if limit > 0 && len(history.Events) == limit {
				return history, nil
			}
		}
	}
	return history, nil
}
