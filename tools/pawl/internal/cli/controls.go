package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// controlTimeout limits the wait for a control to take effect. The control stays in force if the wait times out.
const controlTimeout = 2 * time.Minute

// controlOptions has the flags and the argument that suspend, resume, approve and rollback share.
type controlOptions struct {
	repository string
	release    string
	cluster    string
	reason     string
	author     string
}

func (o *controlOptions) addFlagsTo(command *cobra.Command) {
	addRepoFilterFlag(command, &o.repository)
	flags := command.Flags()
	flags.StringVar(&o.cluster, "cluster", "", "limit the command to this cluster")
	flags.StringVarP(&o.reason, "reason", "m", "", "the reason to record, which pawl status and pawl history show")
	flags.StringVar(&o.author, "by", "", "the name to record as the author (default: PAWL_USER, or your login name)")
}

// rejectEmptyNames keeps an unset variable in a script from widening a control to every release or cluster.
func (o *controlOptions) rejectEmptyNames(command *cobra.Command, args []string) error {
	isReleaseEmpty := len(args) > 0 && args[0] == ""
	isClusterEmpty := command.Flags().Changed("cluster") && o.cluster == ""
	if isReleaseEmpty || isClusterEmpty {
		return errors.New("the name of a release or a cluster is empty")
	}
	return nil
}

// checkAllFlag returns an error if --all is combined with a release or a cluster.
func (o *controlOptions) checkAllFlag(all bool) error {
	namesSomething := o.release != "" || o.cluster != ""
	if all && namesSomething {
		return usageErrorf("--all cannot go with a release or a cluster")
	}
	return nil
}

// sendControlFunc makes the API call that records one kind of control.
type sendControlFunc func(*pawlv1.Scope, *pawlv1.Author) (*pawlv1.Recorded, error)

// recordControl calls send, waits for the first rounds that are decided with the control, and prints their result.
func (o *controlOptions) recordControl(ctx context.Context, s *session, send sendControlFunc) error {
	repositories, err := s.selectedRepositories(ctx)
	if err != nil {
		return err
	}
	repositoryID, err := onlyRepositoryID(s.repository, repositories)
	if err != nil {
		return err
	}
	scope := &pawlv1.Scope{RepositoryId: repositoryID, Release: o.release, Cluster: o.cluster}
	// The API refuses invalid UTF-8, which a terminal with another encoding gives. That must not stop a suspension.
	author := &pawlv1.Author{
		Name:   strings.ToValidUTF8(cmp.Or(o.author, currentUser()), "?"),
		Reason: strings.ToValidUTF8(o.reason, "?"),
	}
	recorded, err := send(scope, author)
	if err != nil {
		return err
	}

	plan, waitErr := s.awaitControl(ctx, repositories, recorded)
	result := report.NewControlResult(recorded.GetControls(), plan, repositories)
	if err := s.print(result); err != nil {
		return err
	}
	if waitErr != nil {
		return waitErr
	}
	return result.Failure()
}

// awaitControl returns the plan of the first rounds that are decided with a control. With an error it returns an empty
// plan, so that the control itself can still be printed.
func (s *session) awaitControl(
	ctx context.Context, repositories []*pawlv1.Repository, recorded *pawlv1.Recorded,
) (*report.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, controlTimeout)
	defer cancel()
	plan, err := s.awaitRounds(ctx, repositories, roundCondition{controlsRevision: recorded.GetControlsRevision()})
	if err != nil {
		return report.NewPlan(), fmt.Errorf(
			"the control is recorded, but this command did not see it take effect; see pawl status: %w",
			stripGRPCStatus(err))
	}
	return plan, nil
}

func currentUser() string {
	if name := os.Getenv("PAWL_USER"); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}

// expiryOptions has the flags that say when a control ends. At most one of them may be set.
type expiryOptions struct {
	duration time.Duration
	until    time.Time
}

// addFlagsTo defines --for and --until. defaultHelp says how long the control lasts without them.
func (o *expiryOptions) addFlagsTo(command *cobra.Command, control, defaultHelp string) {
	command.Flags().Var(ui.DurationFlag(&o.duration), "for",
		"end the "+control+" after this long, such as 4h or 3d (default: "+defaultHelp+")")
	command.Flags().Var(ui.TimeFlag(&o.until), "until", "end the "+control+" at this time, given in RFC 3339")
}

// rejectBothFlags is a cobra.PositionalArgs, so that it runs with the other checks of the command line.
func (o *expiryOptions) rejectBothFlags(*cobra.Command, []string) error {
	if o.duration > 0 && !o.until.IsZero() {
		return errors.New("--for and --until cannot go together")
	}
	return nil
}

// expiresAt returns nil if neither flag is set.
func (o *expiryOptions) expiresAt() *timestamppb.Timestamp {
	switch {
	case o.duration > 0:
		return timestamppb.New(time.Now().Add(o.duration))
	case !o.until.IsZero():
		return timestamppb.New(o.until)
	default:
		return nil
	}
}
