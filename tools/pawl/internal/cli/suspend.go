package cli

import (
	"context"

	"github.com/spf13/cobra"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

type suspendOptions struct {
	controlOptions
	expiry expiryOptions
	all    bool
}

func (a *app) suspendCommand() *cobra.Command {
	var options suspendOptions
	command := &cobra.Command{
		Use:   "suspend [RELEASE]",
		Short: "Stop updates of a release, a cluster or everything",
		Long: `Stop an installation from updating a release and its images, or a cluster. With neither
RELEASE nor --cluster, stop all updates. A pin that feeds a suspended release is not updated,
even if it also feeds other releases. The clusters keep applying what is in git.

pawl apply refuses to write to the installation's branch, so it cannot bypass a suspension.` +
			releaseHelp + serverHelp,
		Example: `  pawl suspend --reason "Incident in the data centre"
  pawl suspend --cluster prod-eu --for 4h -m "Node upgrades"
  pawl suspend web/shop --until 2027-01-11T08:00:00Z -m "Load test"`,
		Args: cobra.MatchAll(
			options.expiry.rejectBothFlags,
			options.rejectEmptyNames,
			cobra.MaximumNArgs(1),
		),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.release = optionalArg(args)
			return a.runOnInstallation(command.Context(), options.repository, options.run)
		},
	}
	options.addFlagsTo(command)
	options.expiry.addFlagsTo(command, "suspension", "until pawl resume")
	command.Flags().BoolVar(&options.all, "all", false,
		"suspend everything; the same as giving no release and no cluster")
	return command
}

func (o *suspendOptions) run(ctx context.Context, s *session) error {
	return o.recordControl(ctx, s, func(scope *pawlv1.Scope, author *pawlv1.Author) (*pawlv1.Recorded, error) {
		if err := o.checkAllFlag(o.all); err != nil {
			return nil, err
		}
		request := &pawlv1.SuspendRequest{Scope: scope, Author: author, Expires: o.expiry.expiresAt()}
		response, err := s.Suspend(ctx, request)
		return response.GetRecorded(), err
	})
}
