package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type lintOptions struct {
	strict bool
}

func (a *app) lintCommand() *cobra.Command {
	var options lintOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "lint [REPO]",
		Short: "Find mistakes in annotations and pawl.yaml",
		Long: `Check the pawl.dev annotations and pawl.yaml. Report each setting that is misspelt, matches
nothing or has no effect, and say how to fix it. The command exits 1 if there is an error.

A chart is downloaded only if an image that has a policy depends on the chart's default values.` + repoHelp,
		Example: `  pawl lint
  pawl lint -o github          # in GitHub Actions, annotate the pull request`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			mode := runMode{
				dryRun:  true,
				command: runmode.Command{NoRounds: true, ReadsDefaults: true, Unobserved: true},
			}
			return a.runOnRepository(command.Context(), local, mode, args, options.run)
		},
	}
	command.Flags().BoolVar(&options.strict, "strict", false, "also exit 1 if there is a warning")
	local.addFlagsTo(command)
	return command
}

func (o *lintOptions) run(ctx context.Context, s *session) error {
	repositories, generation, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	result := report.NewLinted(o.strict)
	for _, repository := range repositories {
		id := repository.GetId()
		s.progress.Show("Reading " + repository.GetName())
		// Only the page's revision and error are needed, and not its releases.
		page, err := s.ListReleases(ctx, &pawlv1.ListReleasesRequest{RepositoryId: id, Sweep: generation, PageSize: 1})
		if err != nil {
			return err
		}
		result.AddRepository(repository, page.GetRevision(), page.GetError())
		if page.GetError() != "" {
			continue
		}
		stream, err := s.Lint(ctx, &pawlv1.LintRequest{RepositoryId: id, Sweep: generation})
		if err != nil {
			return err
		}
		if err := receiveAll(stream, result.Add); err != nil {
			return err
		}
	}
	return s.printAndCheck(result)
}
