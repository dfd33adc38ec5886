package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type checkOptions struct {
	base    string
	strict  bool
	comment bool
	// pullRequest is 0 to take the number from the CI job.
	pullRequest int32
}

func (a *app) checkCommand() *cobra.Command {
	var options checkOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "check [REPO] --base REF",
		Short: "Show what a change does to each cluster, and what it would break",
		Long: `Compare what each cluster gets with what it gets at the commit REF: the manifests as Flux or
Argo CD builds them, the clusters and releases that come or go, and the rendered charts. Each
release whose version or values differ gets a preflight. Use it in CI, to check changes that
people or other tools have made. The releases need no policy.

The command exits 1 if there is a blocking finding or a new error. With --comment it also keeps
the result in one comment on the pull request. If that fails, it only prints a warning.` + repoHelp,
		Example: `  pawl check --base origin/main
  pawl check --base "$(git merge-base origin/main HEAD)" --strict --comment
  pawl check --base origin/main --pull-request 12 --config pawl-config.yaml`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			if options.base == "" {
				return usageErrorf("--base is needed: the branch, tag or commit to compare with")
			}
			if command.Flags().Changed("pull-request") {
				if options.pullRequest <= 0 {
					return usageErrorf("--pull-request needs the number of a pull request, such as 12")
				}
				options.comment = true
			}
			// Those who read a comment may not be allowed to read the clusters.
			settings := runmode.Command{NoRounds: true, Comment: options.comment, Unobserved: options.comment}
			mode := runMode{dryRun: true, command: settings}
			return a.runOnRepository(command.Context(), local, mode, args, options.run)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.base, "base", "", "compare with `REF`, which is a branch, tag or commit (required)")
	flags.BoolVar(&options.strict, "strict", false,
		"also exit 1 if a release or another change could not be fully verified")
	local.flags.BoolVar(&options.comment, "comment", false,
		"keep the result in a comment on the pull request that this CI job is for")
	local.flags.Int32Var(&options.pullRequest, "pull-request", 0,
		"keep the result in a comment on the pull request with this `number`")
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
	// In a fleet of several repositories, REPO need not be the root. It comes first among the selected ones.
	heads, err := s.inventoryHeads(ctx)
	if err != nil {
		return err
	}
	id := heads[0].GetRepository().GetId()

	base, found, err := o.compare(ctx, s, id, generation)
	if err != nil {
		// An earlier comment must not go on saying that the pull request passes.
		found = &pawlv1.HeadCheckResult{Error: text.Line(stripGRPCStatus(err).Error())}
	} else {
		err = s.printAndCheck(report.NewChecked(base, found, o.strict))
	}
	if o.comment {
		s.progress.Clear()
		o.writeComment(ctx, s, id, found)
	}
	return err
}

// compare returns the commit that o.base names, and how the repository differs from that commit.
func (o *checkOptions) compare(
	ctx context.Context, s *session, repositoryID string, generation uint64,
) (string, *pawlv1.HeadCheckResult, error) {
	s.progress.Show("Reading " + o.base)
	base, err := s.ReadRevision(ctx, &pawlv1.ReadRevisionRequest{
		RepositoryId:     repositoryID,
		Ref:              o.base,
		CompareManifests: true,
	})
	if err != nil {
		return "", nil, err
	}

	s.progress.Show("Rendering what has changed")
	stream, err := s.Check(ctx, &pawlv1.CheckRequest{
		RepositoryId:  repositoryID,
		Sweep:         generation,
		BaseBlob:      base.GetInventoryBlob(),
		ManifestsBlob: base.GetManifestsBlob(),
	})
	if err != nil {
		return "", nil, err
	}
	found := &pawlv1.HeadCheckResult{}
	err = receiveAll(stream, func(response *pawlv1.CheckResponse) {
		switch {
		case response.GetProblem() != nil:
			found.Problems = append(found.Problems, response.GetProblem())
		case response.GetManifests() != nil:
			found.Manifests = response.GetManifests()
		default:
			found.Comparisons = append(found.Comparisons, response.GetComparison())
		}
	})
	return base.GetRevision(), found, err
}
