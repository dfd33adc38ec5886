package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

const repoHelp = `

REPO is a directory (the default is .), a bare repository or a git URL.
With --server it is the name or URL of one of the installation's repositories.`

func (a *app) listCommand() *cobra.Command {
	l := newQuestion()
	l.Unobserved = true
	var showsImages bool
	command := &cobra.Command{
		Use:   "list [REPO]",
		Short: "List releases by cluster, with version and pin",
		Long:  "List each release with its version and the line that sets it. No source is contacted." + repoHelp,
		Example: `  pawl list
  pawl list --images
  pawl list https://git.example/platform/fleet.git -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.onRepository(command.Context(), l, args, func(ctx context.Context, s *session) error { return a.list(ctx, s, showsImages) })
		},
	}
	command.Flags().BoolVar(&showsImages, "images", false, "list the images of releases and workloads instead; JSON always has both")
	return l.addTo(command)
}

func (a *app) list(ctx context.Context, s *session, showsImages bool) error {
	heads, sweep, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	list := report.NewList()
	list.ShowsImages = showsImages
	for _, head := range heads {
		repository := head.GetRepository()
		s.progress.Show("Reading " + repository.GetName())
		first := true
		if err := grpcclient.EachPage(ctx, s.ListReleases, &pawlv1.ListReleasesRequest{RepositoryId: repository.GetId(), Sweep: sweep}, func(page *pawlv1.ListReleasesResponse) {
			if first {
				list.AddRepository(repository, page.GetRevision(), page.GetError())
			}
			list.AddReleases(page.GetReleases(), page.GetProblems())
			first = false
		}); err != nil {
			return err
		}
		if err := grpcclient.EachPage(ctx, s.ListImages, &pawlv1.ListImagesRequest{RepositoryId: repository.GetId(), Sweep: sweep}, func(page *pawlv1.ListImagesResponse) {
			list.AddImages(page.GetImages())
		}); err != nil {
			return err
		}
	}
	s.progress.Clear()
	return cmp.Or(ui.Print(a.printer(), list), list.Failure())
}
