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

const repoHelp = `

REPO is a directory, read as it stands (the default is .), a bare repository or a git
URL. With --server it is the name or URL of one of the installation's repositories.`

func (a *app) listCommand() *cobra.Command {
	l := newQuestion()
	return l.addTo(&cobra.Command{
		Use:   "list [REPO]",
		Short: "List releases by cluster, with version and pin",
		Long:  "List each release with its version and the line that sets it. No source is contacted." + repoHelp,
		Example: `  pawl list
  pawl list https://git.example/platform/fleet.git -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.onRepository(command.Context(), l, args, a.list)
		},
	})
}

func (a *app) list(ctx context.Context, s *session) error {
	heads, sweep, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	list := report.NewList()
	for _, head := range heads {
		repository := head.GetRepository()
		s.progress.Show("Reading " + repository.GetName())
		first := true
		for page, err := range client.Pages(func(token string) (*pawlv1.ListReleasesResponse, error) {
			return s.ListReleases(ctx, &pawlv1.ListReleasesRequest{RepositoryId: repository.GetId(), Sweep: sweep, PageToken: token})
		}) {
			if err != nil {
				return err
			}
			if first {
				list.AddRepository(repository, page.GetRevision(), page.GetError())
			}
			list.AddReleases(page.GetReleases(), page.GetProblems())
			first = false
		}
	}
	s.progress.Clear()
	return cmp.Or(ui.Print(a.printer(), list), list.Failure())
}
