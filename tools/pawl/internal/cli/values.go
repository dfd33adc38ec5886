package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type valuesOptions struct {
	repo        repoFlag
	release     string
	cluster     string
	all         bool
	origins     bool
	showSecrets bool
}

func (a *app) valuesCommand() *cobra.Command {
	var options valuesOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "values RELEASE",
		Short: "Print the values that a release is given",
		Long: `Print a release's values as helm get values would, but computed from git.

Values that come from Secrets are replaced by stand-ins. Inputs that are encrypted or are not in
git cannot be read, and are listed on standard error.` + releaseHelp,
		Example: `  pawl values shop --cluster staging --origins
  pawl values web/shop --repo ../fleet --all -o json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if options.showSecrets && a.server != "" {
				return usageErrorf("--show-secrets never works through --server or PAWL_SERVER; run it on a checkout")
			}
			options.release = args[0]
			mode := runMode{dryRun: true, command: runmode.Command{NoRounds: true, ShowSecrets: options.showSecrets}}
			return a.runOnRepository(command.Context(), local, mode, options.repo.asArgs(), options.run)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.cluster, "cluster", "",
		"the cluster to show; needed if the release is in several clusters")
	flags.BoolVarP(&options.all, "all", "a", false,
		"download the chart, and include its default values and valuesFiles")
	flags.BoolVar(&options.origins, "origins", false, "show the file and line that set each value")
	flags.BoolVar(&options.showSecrets, "show-secrets", false, "show the real values from Secrets instead of stand-ins")
	options.repo.addTo(command)
	local.addFlagsTo(command)
	return command
}

func (o *valuesOptions) run(ctx context.Context, s *session) error {
	s.progress.Show("Reading " + o.release)
	response, err := s.GetValues(ctx, &pawlv1.GetValuesRequest{
		Repository: s.repository,
		Release:    o.release,
		Cluster:    o.cluster,
		All:        o.all,
	})
	if status.Code(err) == codes.InvalidArgument {
		return usageError{stripGRPCStatus(err)}
	}
	if err != nil {
		return err
	}
	values, err := report.NewValues(response, o.origins)
	if err != nil {
		return err
	}
	err = s.printAndCheck(values)
	for _, note := range values.Notes(o.all) {
		_, _ = fmt.Fprintln(s.stderr, note)
	}
	return err
}
