package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/runmode"
)

type adoptOptions struct {
	dryRun bool
}

func (a *app) adoptCommand() *cobra.Command {
	var options adoptOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "adopt [REPO]",
		Short: "Turn version ranges into a policy and an exact version",
		Long: `Pawl only updates exact versions. For each chart whose version is a range or is missing,
adopt writes the version that a cluster would choose now, and moves the range into the
annotation pawl.dev/chart. From then on Pawl can update the chart within that range.

REPO is a directory (the default is .). Its files are edited, and nothing is committed.`,
		Example: `  pawl adopt --dry-run
  pawl adopt && git diff`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			if a.server != "" {
				return usageErrorf("adopt edits files on this machine, " +
					"so it does not work through --server or PAWL_SERVER")
			}
			mode := runMode{dryRun: options.dryRun, command: runmode.Command{Adopt: true}}
			return a.runLocally(command.Context(), local, mode, args, runAdopt)
		},
	}
	local.flags.BoolVar(&options.dryRun, "dry-run", false, "show what would be written, and edit nothing")
	local.addFlagsTo(command)
	return command
}

func runAdopt(ctx context.Context, s *session) error {
	plan, err := s.scanAndAwaitRounds(ctx, nil)
	if err != nil {
		return err
	}
	return s.printAndCheck(plan.Adopted())
}
