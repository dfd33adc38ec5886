package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// notificationTimeout limits the wait for notifications, because Slack can ask for a long delay before a retry.
const notificationTimeout = 2 * time.Minute

type applyOptions struct {
	push     bool
	noCommit bool
	takeOver bool
}

func (a *app) applyCommand() *cobra.Command {
	var options applyOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "apply [REPO]",
		Short: "Make the updates that are due, once",
		Long: `Scan the sources and commit the updates that are due. There is one commit for each application
in each wave, with its chart and its images. Where the policy asks for pull requests, open,
update and merge those instead.

What is written depends on REPO:
  a URL or a bare repository   The commits are pushed.
  a git checkout               The commits are made in the checkout, and pushed with --push.
                               Pawl decides on the last commit, and writes nothing if a decision
                               depends on a file with uncommitted edits. With --no-commit it
                               decides on the files as they are, and only edits them.
  a directory outside git      The files are edited.` + repoHelp,
		Example: `  pawl apply                   # commit in this checkout
  pawl apply --no-commit && git diff
  pawl apply git@git.example:platform/fleet.git --branch main`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			mode := runMode{
				push:     options.push,
				noCommit: options.noCommit,
				command:  runmode.Command{TakeOver: options.takeOver},
			}
			return a.runOnRepository(command.Context(), local, mode, args, runApply)
		},
	}
	local.addPushFlag(&options.push)
	local.flags.BoolVar(&options.noCommit, "no-commit", false, "in a checkout, edit the files and commit nothing")
	local.flags.BoolVar(&options.takeOver, "take-over", false,
		"write even if a running installation has claimed the branch; that installation then suspends itself")
	local.addFlagsTo(command)
	return command
}

func runApply(ctx context.Context, s *session) error { return s.applyUpdates(ctx, nil) }

// applyUpdates scans the given sources, or all sources if there are none, and prints what the following rounds write.
func (s *session) applyUpdates(ctx context.Context, sources []string) error {
	plan, err := s.scanAndAwaitRounds(ctx, sources)
	if err != nil {
		return err
	}
	if s.isLocal {
		s.awaitReleaseNotes(ctx)
	}
	// A run that has scanned only some sources does not know all that the issue must list.
	s.addOptionalCalls(ctx, plan, s.isLocal && len(sources) == 0)
	printErr := s.print(plan.Applied())
	var notifyErr error
	if s.isLocal {
		notifyErr = s.awaitNotifications(ctx)
	}
	return errors.Join(printErr, plan.Failure(), notifyErr)
}

// awaitReleaseNotes gives local services a few seconds to add release notes to the pull requests before they stop.
// The updates are written by now, so no failure here fails the command.
func (s *session) awaitReleaseNotes(ctx context.Context) {
	repositories, _ := s.selectedRepositories(ctx)
	var waits sync.WaitGroup
	for _, repository := range repositories {
		waits.Go(func() {
			request := &pawlv1.ListPullRequestsRequest{RepositoryId: repository.GetId(), AwaitNotes: true}
			_, _ = s.ListPullRequests(ctx, request)
		})
	}
	waits.Wait()
}

// awaitNotifications waits until local services have sent their notifications, which would be lost when they stop.
func (s *session) awaitNotifications(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, notificationTimeout)
	defer cancel()
	s.progress.Show("Notifying")
	response, err := s.ListDestinations(ctx, &pawlv1.ListDestinationsRequest{Drain: true})
	if err != nil {
		return fmt.Errorf("notifications may not have been sent: %w", stripGRPCStatus(err))
	}
	var errs []error
	for _, destination := range response.GetDestinations() {
		if reason := cmp.Or(destination.GetError(), destination.GetPassedOverReason()); reason != "" {
			errs = append(errs, fmt.Errorf("%s was not notified: %s", destination.GetName(), reason))
		}
	}
	return errors.Join(errs...)
}
