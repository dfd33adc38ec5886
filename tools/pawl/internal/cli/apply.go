package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// drainTimeout bounds the wait for Slack, which may ask for a long one.
const drainTimeout = 2 * time.Minute

func (a *app) applyCommand() *cobra.Command {
	l := newOneShot()
	l.flags.BoolVar(&l.Push, "push", false, "in a checkout, push the commits too, and open pull requests")
	l.flags.BoolVar(&l.NoCommit, "no-commit", false, "in a checkout, edit the files and commit nothing")
	l.flags.BoolVar(&l.TakeOver, "take-over", false,
		"write although a running installation has claimed the branch, which then suspends itself")
	return l.addTo(&cobra.Command{
		Use:   "apply [REPO]",
		Short: "Make the updates that are due, once",
		Long: `Make one commit for each chart or image and version that is due. A chart and its
images share one. Open, update and merge the pull requests that policy asks for.

A URL or a bare repository is pushed to. In a checkout the last commit is judged, and
nothing is written if a decision rests on a file with uncommitted edits; --no-commit
judges the files as they are. A directory outside git is only edited.` + repoHelp,
		Example: `  pawl apply                   # commit in this checkout
  pawl apply --no-commit && git diff
  pawl apply git@git.example:platform/fleet.git --branch main`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.onRepository(command.Context(), l, args, func(ctx context.Context, s *session) error { return a.apply(ctx, s, nil) })
		},
	})
}

func (a *app) apply(ctx context.Context, s *session, sources []string) error {
	plan, err := s.scanAndSettle(ctx, sources)
	if err != nil {
		return err
	}
	s.progress.Clear()
	err = errors.Join(ui.Print(a.printer(), plan.Applied()), plan.Failure())
	if s.local {
		err = errors.Join(err, s.drain(ctx))
	}
	return err
}

// drain waits for notifications, which would otherwise end with the process.
func (s *session) drain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	s.progress.Show("Notifying")
	response, err := s.ListDestinations(ctx, &pawlv1.ListDestinationsRequest{Drain: true})
	if err != nil {
		return fmt.Errorf("notifications may not have been sent: %w", plainly(err))
	}
	for _, destination := range response.GetDestinations() {
		if why := cmp.Or(destination.GetError(), destination.GetPassedOverReason()); why != "" {
			err = errors.Join(err, fmt.Errorf("%s was not notified: %s", destination.GetName(), why))
		}
	}
	return err
}
