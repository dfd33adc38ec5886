package cli

import (
	"context"

	"github.com/spf13/cobra"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) scanCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "scan [SOURCE...]",
		Short: "Look for new versions now",
		Long: `Have an installation read git and scan now, without waiting for its interval or
for any back-off. SOURCE is the name of a chart or an image, or a source's URL; the default is all.`,
		Example: `  pawl scan --wait
  pawl scan traefik oci://registry.example/charts`,
	}
	wait := command.Flags().Bool("wait", false, "wait until the round has settled, and show it")
	return a.onInstallation(command, func(ctx context.Context, s *session, sources []string) error {
		if *wait {
			return a.apply(ctx, s, sources)
		}
		scan, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: s.repository, Sources: sources})
		if err != nil {
			return err
		}
		return ui.Print(a.printer(), report.NewScan(scan))
	})
}
