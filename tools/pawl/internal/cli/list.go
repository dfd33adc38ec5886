package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type listOptions struct {
	images bool
}

func (a *app) listCommand() *cobra.Command {
	var options listOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "list [REPO]",
		Short: "List releases by cluster, with version and pin",
		Long: `List each cluster's releases, with the version of each release and the file and line that set it.
No chart repository or registry is contacted.` + repoHelp,
		Example: `  pawl list
  pawl list --images
  pawl list https://git.example/platform/fleet.git -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			mode := runMode{dryRun: true, command: runmode.Command{NoRounds: true, Unobserved: true}}
			return a.runOnRepository(command.Context(), local, mode, args, options.run)
		},
	}
	command.Flags().BoolVar(&options.images, "images", false,
		"list the images of releases and workloads instead of the releases; JSON and YAML always have both")
	local.addFlagsTo(command)
	return command
}

func (o *listOptions) run(ctx context.Context, s *session) error {
	repositories, generation, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	list := report.NewList()
	list.ShowsImages = o.images
	for _, repository := range repositories {
		s.progress.Show("Reading " + repository.GetName())
		if err := s.addToList(ctx, list, repository, generation); err != nil {
			return err
		}
	}
	return s.printAndCheck(list)
}

// addToList adds a repository to the list, with its releases and images.
func (s *session) addToList(
	ctx context.Context, list *report.List, repository *pawlv1.Repository, generation uint64,
) error {
	isFirstPage := true
	releasesRequest := &pawlv1.ListReleasesRequest{RepositoryId: repository.GetId(), Sweep: generation}
	err := grpcclient.EachPage(ctx, s.ListReleases, releasesRequest, func(page *pawlv1.ListReleasesResponse) {
		if isFirstPage {
			list.AddRepository(repository, page.GetRevision(), page.GetError())
			isFirstPage = false
		}
		list.AddReleases(page)
	})
	if err != nil {
		return err
	}
	imagesRequest := &pawlv1.ListImagesRequest{RepositoryId: repository.GetId(), Sweep: generation}
	return grpcclient.EachPage(ctx, s.ListImages, imagesRequest, list.AddImages)
}
