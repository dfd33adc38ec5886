package cli

import (
	"context"

	"github.com/spf13/cobra"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

type resumeOptions struct {
	controlOptions
	all bool
}

func (a *app) resumeCommand() *cobra.Command {
	var options resumeOptions
	command := &cobra.Command{
		Use:   "resume [RELEASE]",
		Short: "End a suspension",
		Long: `End the suspension of a release or of a cluster. With neither RELEASE nor --cluster, end the
suspension that covers everything. Other suspensions stay in force unless you give --all.

An installation suspends itself when it has lost its store, or when it finds another writer
on its branch. In that case resume ends only that suspension, and the installation takes over
the branch.` + releaseHelp + serverHelp,
		Example: `  pawl resume -m "The incident is over"
  pawl resume web/shop
  pawl resume --all`,
		Args:              cobra.MatchAll(options.rejectEmptyNames, cobra.MaximumNArgs(1)),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.release = optionalArg(args)
			return a.runOnInstallation(command.Context(), options.repository, options.run)
		},
	}
	options.addFlagsTo(command)
	command.Flags().BoolVar(&options.all, "all", false, "end every suspension")
	return command
}

func (o *resumeOptions) run(ctx context.Context, s *session) error {
	return o.recordControl(ctx, s, func(scope *pawlv1.Scope, author *pawlv1.Author) (*pawlv1.Recorded, error) {
		if err := o.checkAllFlag(o.all); err != nil {
			return nil, err
		}
		response, err := s.Resume(ctx, &pawlv1.ResumeRequest{Scope: scope, Author: author, All: o.all})
		return response.GetRecorded(), err
	})
}
