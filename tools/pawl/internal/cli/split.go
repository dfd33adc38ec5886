package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type splitOptions struct {
	repo     repoFlag
	releases []string
	clusters []string
	with     []string
	all      bool
	dryRun   bool
}

func (a *app) splitCommand() *cobra.Command {
	var options splitOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "split RELEASE...",
		Short: "Give each wave its own pin for a release, at the present version",
		Long: `Waves can take a version one after the other only if they do not share a pin. This command gives
each wave its own pin for a release's chart, and for each of its images that has a policy. It adds a
variable, a parameter or a patch, in the style that the fleet uses, and proves by building that
every cluster gets the same objects as before.

The files are edited as they are on disk, and nothing is committed. If any of the pins cannot be
split, the command changes nothing, says why, and exits 1.` + releaseHelp,
		Example: `  pawl split shop --dry-run
  pawl split --all && git diff
  pawl split shop cart --cluster canary --repo ../fleet`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if a.server != "" {
				return usageErrorf("split edits files on this machine, " +
					"so it does not work through --server or PAWL_SERVER")
			}
			if options.all == (len(args) > 0) {
				return usageErrorf("name the releases to split, or give --all, but not both")
			}
			options.releases = args
			options.with = local.services.With
			mode := runMode{
				dryRun:  options.dryRun,
				command: runmode.Command{NoRounds: true, ReadsDefaults: true, Fix: true},
			}
			return a.runLocally(command.Context(), local, mode, options.repo.asArgs(), options.run)
		},
	}
	flags := command.Flags()
	flags.StringVar((*string)(&options.repo), "repo", "", "the `directory` to edit (default .)")
	cobra.CheckErr(command.MarkFlagDirname("repo"))
	flags.StringSliceVar(&options.clusters, "cluster", nil,
		"give this `cluster` its own pin, instead of each wave; may be repeated")
	flags.BoolVar(&options.all, "all", false, "split every shared pin that has a policy")
	flags.BoolVar(&options.dryRun, "dry-run", false, "show what would be written, and edit nothing")
	local.addFlagsTo(command)
	return command
}

func (o *splitOptions) run(ctx context.Context, s *session) error {
	repositories, err := s.selectedRepositories(ctx)
	if err != nil {
		return err
	}
	if len(repositories) > 1+len(o.with) {
		return usageErrorf("there are several repositories; name the one to edit with --repo")
	}
	id := repositories[0].GetId()

	s.progress.Show("Building the clusters with each new pin")
	request := &pawlv1.PlanSplitRequest{RepositoryId: id, Releases: o.releases, Clusters: o.clusters}
	plan, err := s.PlanSplit(ctx, request)
	if err != nil {
		return err
	}
	result := report.NewSplit(plan)
	if o.dryRun {
		result.WouldEdit = editedFiles(plan.GetChange())
	} else if plan.GetChange() != nil {
		edited, err := s.EditCheckout(ctx, &pawlv1.EditCheckoutRequest{RepositoryId: id, Change: plan.GetChange()})
		if err != nil {
			return err
		}
		result.Edited = append(result.Edited, edited.GetFiles()...)
	}
	return s.printAndCheck(result)
}
