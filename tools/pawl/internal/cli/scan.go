package cli

import (
	"context"

	"github.com/spf13/cobra"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type scanOptions struct {
	repository string
	sources    []string
	wait       bool
}

func (a *app) scanCommand() *cobra.Command {
	var options scanOptions
	command := &cobra.Command{
		Use:   "scan [SOURCE...]",
		Short: "Look for new versions now",
		Long: `Make an installation read git and scan its sources now, without waiting for its interval or for
the back-off of a failing source. It then commits any updates that are due.

SOURCE is the name of a chart or an image, or the URL of a source. The default is all sources.` + serverHelp,
		Example: `  pawl scan --wait
  pawl scan traefik oci://registry.example/charts`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.sources = args
			return a.runOnInstallation(command.Context(), options.repository, options.run)
		},
	}
	addRepoFilterFlag(command, &options.repository)
	command.Flags().BoolVar(&options.wait, "wait", false,
		"wait for the decisions and commits that follow, and show them")
	return command
}

func (o *scanOptions) run(ctx context.Context, s *session) error {
	if o.wait {
		return s.applyUpdates(ctx, o.sources)
	}
	scan, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: s.repository, Sources: o.sources})
	if err != nil {
		return err
	}
	return s.print(report.NewScan(scan))
}
