package cli

import (
	"context"

	"github.com/spf13/cobra"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

type rollbackOptions struct {
	controlOptions
	image string
	from  string
	force bool
}

func (a *app) rollbackCommand() *cobra.Command {
	var options rollbackOptions
	command := &cobra.Command{
		Use:   "rollback RELEASE",
		Short: "Commit a release's previous version, and quarantine the versions above it",
		Long: `Commit the version that a release had before its bad version. The commit is made at once,
regardless of windows and suspensions. The bad version is the highest version that any cluster
has, unless you give --from.

Every version above the previous version, up to the bad version, is then quarantined in all
clusters. If the same commit also updated the release's images or other members of its group,
those are rolled back too.

The rollback gets a preflight. It is refused if the previous version is no longer published, or
if it would fail or delete data. With --force it is made anyway, and the commit says so.` +
			releaseHelp + serverHelp,
		Example: `  pawl rollback web/shop -m "Checkout errors"
  pawl rollback shop --cluster staging --image api
  pawl rollback shop --force -m "The new volume holds only a cache"`,
		Args:              cobra.MatchAll(options.rejectEmptyNames, cobra.ExactArgs(1)),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.release = args[0]
			return a.runOnInstallation(command.Context(), options.repository, options.run)
		},
	}
	options.addFlagsTo(command)
	flags := command.Flags()
	flags.StringVar(&options.image, "image", "", "roll back this image of the release instead of its chart")
	flags.StringVar(&options.from, "from", "", "the bad `version` (default: the highest version that any cluster has)")
	flags.BoolVar(&options.force, "force", false, "roll back even if the preflight refuses the rollback")
	return command
}

func (o *rollbackOptions) run(ctx context.Context, s *session) error {
	return o.recordControl(ctx, s, func(scope *pawlv1.Scope, author *pawlv1.Author) (*pawlv1.Recorded, error) {
		// Read git again, because the bad version may have been committed since the last scan.
		if _, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: s.repository, InventoryOnly: true}); err != nil {
			return nil, err
		}
		response, err := s.Rollback(ctx, &pawlv1.RollbackRequest{
			Scope:  scope,
			Author: author,
			Image:  o.image,
			From:   o.from,
			Force:  o.force,
		})
		return response.GetRecorded(), err
	})
}
