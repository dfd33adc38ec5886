package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) adoptCommand() *cobra.Command {
	l := newOneShot()
	l.Adopt = true
	l.flags.BoolVar(&l.DryRun, "dry-run", false, "say what would be written, and edit nothing")
	return l.addTo(&cobra.Command{
		Use:   "adopt [REPO]",
		Short: "Turn version ranges into a policy and an exact version",
		Long: `Where a version field holds a range or nothing, write the version that Flux would choose
now, and move the range into the annotation pawl.dev/chart. Pawl can move it from then on.

REPO is a directory (the default is .). Its files are edited, and nothing is committed.`,
		Example: `  pawl adopt --dry-run
  pawl adopt && git diff`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if a.server != "" {
				return usageError{errors.New("adopt edits files on this machine, so it does not work through --server or PAWL_SERVER")}
			}
			return a.onRepository(command.Context(), l, args, func(ctx context.Context, s *session) error {
				plan, err := s.scanAndSettle(ctx, nil)
				if err != nil {
					return err
				}
				s.progress.Clear()
				return cmp.Or(ui.Print(a.printer(), plan.Adopted()), plan.Failure())
			})
		},
	})
}
