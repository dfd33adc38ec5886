package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

func (a *app) quarantinesCommand() *cobra.Command {
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:     "quarantines [REPO]",
		Aliases: []string{"quarantine"},
		Short:   "List the versions that are barred because they were reverted or failed",
		Long: `List the versions that Pawl will not update to, and why. Going back from version B to version A
quarantines every version above A up to B. So does an upgrade from A to B that fails in an
observed cluster.

A quarantine is listed as long as any cluster has one of its versions, or a lower version.` + repoHelp,
		Example: `  pawl quarantines
  pawl quarantines --server 127.0.0.1:7420 -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			mode := runMode{dryRun: true, command: runmode.Command{NoRounds: true, ReadsDefaults: true}}
			return a.runOnRepository(command.Context(), local, mode, args, runQuarantines)
		},
	}
	local.addFlagsTo(command)
	return command
}

func runQuarantines(ctx context.Context, s *session) error {
	repositories, err := s.selectedRepositories(ctx)
	if err != nil {
		return err
	}
	var generation uint64
	if s.isLocal {
		scan, err := s.Scan(ctx, &pawlv1.ScanRequest{})
		if err != nil {
			return err
		}
		generation = scan.GetSweep()
	}
	repositories, err = s.fleetsOf(ctx, repositories, generation)
	if err != nil {
		return err
	}
	result := report.NewQuarantines()
	for _, repository := range repositories {
		s.progress.Show("Reading the history of " + repository.GetName())
		request := &pawlv1.ListQuarantinesRequest{RepositoryId: repository.GetId(), Sweep: generation}
		stream, err := s.ListQuarantines(ctx, request)
		if err != nil {
			return err
		}
		err = receiveAll(stream, func(response *pawlv1.ListQuarantinesResponse) {
			result.Add(response, repository.GetName())
		})
		if err != nil {
			return err
		}
	}
	return s.print(result)
}
