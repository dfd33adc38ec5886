package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type checkOptions struct {
	base   string
	strict bool
}

func (a *app) checkCommand() *cobra.Command {
	var options checkOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "check [REPO] --base REF",
		Short: "Preflight the versions and values that differ from another commit",
		Long: `Run a preflight for each release whose version or values differ from the commit REF: render
the release before and after the change, and report what would break. Use it in CI, to check
changes that people or other tools have made. The releases need no policy.

The command exits 1 if there is a blocking finding. The output of -o markdown is short enough
for a pull request comment.` + repoHelp,
		Example: `  pawl check --base origin/main
  pawl check --base "$(git merge-base origin/main HEAD)" --strict -o markdown > comment.md`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			if options.base == "" {
				return usageErrorf("--base is needed: the branch, tag or commit to compare with")
			}
			mode := runMode{dryRun: true, command: runmode.Command{NoRounds: true}}
			return a.runOnRepository(command.Context(), local, mode, args, options.run)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.base, "base", "", "compare with `REF`, which is a branch, tag or commit (required)")
	flags.BoolVar(&options.strict, "strict", false, "also exit 1 if a release could not be fully verified")
	local.addFlagsTo(command)
	return command
}

func (o *checkOptions) run(ctx context.Context, s *session) error {
	repositories, generation, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	if len(repositories) != 1 {
		return usageErrorf("there are several repositories; name the one to check as REPO")
	}
	id := repositories[0].GetId()

	s.progress.Show("Reading " + o.base)
	base, err := s.ReadRevision(ctx, &pawlv1.ReadRevisionRequest{RepositoryId: id, Ref: o.base})
	if err != nil {
		return err
	}

	s.progress.Show("Rendering what has changed")
	stream, err := s.Check(ctx, &pawlv1.CheckRequest{
		RepositoryId: id,
		Sweep:        generation,
		BaseBlob:     base.GetInventoryBlob(),
	})
	if err != nil {
		return err
	}
	result := report.NewChecked(base.GetRevision(), o.strict)
	if err := receiveAll(stream, result.Add); err != nil {
		return err
	}
	return s.printAndCheck(result)
}
