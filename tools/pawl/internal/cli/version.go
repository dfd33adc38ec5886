package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print Pawl's version",
		Long:              "Print Pawl's version, and the Go version and platform that it was built with.",
		Example:           "  pawl version -o json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			return ui.NewPrinter(a.stdout, a.format).Print(report.Version{
				Version:  buildinfo.Version(),
				Go:       runtime.Version(),
				Platform: runtime.GOOS + "/" + runtime.GOARCH,
			})
		},
	}
}
