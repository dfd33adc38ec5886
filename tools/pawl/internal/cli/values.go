package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) valuesCommand() *cobra.Command {
	l := newQuestion()
	var withOrigins bool
	request := &pawlv1.GetValuesRequest{}
	command := &cobra.Command{
		Use:   "values RELEASE",
		Short: "Print the values that a release is given",
		Long: `Print what helm get values would, worked out from git. RELEASE is NAME or NAMESPACE/NAME.

Values from Secrets are stand-ins. Inputs that git does not hold in the clear are named on
standard error.`,
		Example: `  pawl values shop --cluster staging --origins
  pawl values web/shop --repo ../fleet --all -o json`,
		Args: cobra.ExactArgs(1),
	}
	flags := command.Flags()
	flags.StringVar(&request.Cluster, "cluster", "", "the cluster, if the release is in several")
	flags.BoolVarP(&request.All, "all", "a", false, "fetch the chart, and include its defaults and valuesFiles")
	flags.BoolVar(&withOrigins, "origins", false, "show the file and line that set each value")
	flags.BoolVar(&l.ShowSecrets, "show-secrets", false, "show values from Secrets as they are")
	return a.onRelease(command, l, func(ctx context.Context, s *session, release string) error {
		request.Release = release
		return a.values(ctx, s, request, withOrigins)
	})
}

func (a *app) values(ctx context.Context, s *session, request *pawlv1.GetValuesRequest, withOrigins bool) error {
	request.Repository = s.repository
	s.progress.Show("Reading " + request.GetRelease())
	response, err := s.GetValues(ctx, request)
	s.progress.Clear()
	if status.Code(err) == codes.InvalidArgument {
		return usageError{plainly(err)}
	} else if err != nil {
		return err
	}
	values, err := report.NewValues(response, withOrigins)
	if err != nil {
		return err
	}
	err = ui.Print(a.printer(), values)
	for _, note := range values.Notes(request.GetAll()) {
		_, _ = fmt.Fprintln(a.stderr, note)
	}
	return cmp.Or(err, values.Failure())
}
