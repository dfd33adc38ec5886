package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// settleTimeout bounds the wait for a control's effect. The control holds whether or not that is seen.
const settleTimeout = 2 * time.Minute

// order is what the flags of all controls come to.
type order struct {
	scope  *pawlv1.Scope
	author *pawlv1.Author
	// At most one of these is set.
	length time.Duration
	until  time.Time
}

func (o *order) addExpiry(command *cobra.Command, byDefault string) {
	command.Flags().Var(ui.Duration(&o.length), "for", "end it after this long, as 4h or 3d (default: "+byDefault+")")
	command.Flags().Var(ui.Time(&o.until), "until", "end it at this time, in RFC 3339")
}

func (o *order) expires() *timestamppb.Timestamp {
	if o.length > 0 {
		return timestamppb.New(time.Now().Add(o.length))
	}
	if o.until.IsZero() {
		return nil
	}
	return timestamppb.New(o.until)
}

func currentUser() string {
	if current, err := user.Current(); err == nil {
		return cmp.Or(os.Getenv("PAWL_USER"), current.Username)
	}
	return cmp.Or(os.Getenv("PAWL_USER"), os.Getenv("USER"))
}

// control completes a command whose first argument, if any, is a release.
func (a *app) control(command *cobra.Command, o *order, give func(ctx context.Context, s *session, args []string) (*pawlv1.Recorded, error)) *cobra.Command {
	o.scope = &pawlv1.Scope{}
	o.author = &pawlv1.Author{}
	command.Flags().StringVar(&o.scope.Cluster, "cluster", "", "only in this cluster")
	command.Flags().StringVarP(&o.author.Reason, "reason", "m", "", "why, for the record")
	command.Flags().StringVar(&o.author.Name, "by", "", "who, for the record (default: PAWL_USER, or your login name)")
	count := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		switch {
		case o.length > 0 && !o.until.IsZero():
			return errors.New("--for and --until cannot go together")
		// An unset variable in a script must not widen a control to everything.
		case len(args) > 0 && args[0] == "", command.Flags().Changed("cluster") && o.scope.GetCluster() == "":
			return errors.New("the name of a release or a cluster is empty")
		}
		return count(command, args)
	}
	return a.onInstallation(command, func(ctx context.Context, s *session, args []string) error {
		heads, err := s.repositories(ctx)
		if err != nil {
			return err
		}
		if s.repository != "" && len(heads) > 1 {
			return usageError{fmt.Errorf("--repo %s fits several branches; give the name of one", s.repository)}
		} else if s.repository != "" {
			o.scope.RepositoryId = heads[0].GetRepository().GetId()
		}
		o.scope.Release, o.author.Name = cmp.Or(args[:min(len(args), 1)]...), cmp.Or(o.author.GetName(), currentUser())
		recorded, err := give(ctx, s, args)
		if err != nil {
			return err
		}
		plan, unseen := s.effectOf(ctx, heads, recorded)
		result := report.NewControlled(recorded.GetControls(), plan, heads)
		s.progress.Clear()
		return cmp.Or(ui.Print(a.printer(), result), unseen, result.Failure())
	})
}

// effectOf waits for the rounds that take in a control.
func (s *session) effectOf(ctx context.Context, heads []*pawlv1.InventoryHead, recorded *pawlv1.Recorded) (*report.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	plan, err := s.settleAll(ctx, lists.Map(heads, (*pawlv1.InventoryHead).GetRepository), 0, recorded.GetControlsRevision())
	if err != nil {
		return report.NewPlan(), fmt.Errorf("it is recorded, but its effect was not seen; see pawl status: %w", plainly(err))
	}
	return plan, nil
}

func (a *app) suspendCommand() *cobra.Command {
	o := &order{}
	command := &cobra.Command{
		Use:   "suspend [RELEASE]",
		Short: "Stop updates of a release, a cluster or everything",
		Long: `Have an installation make no updates to a release and its images, to a cluster, or with neither
to anything. A pin that also feeds others stops too. Flux goes on applying what git has.

pawl apply refuses to write to the installation's branch, so it cannot bypass a suspension.`,
		Example: `  pawl suspend --reason "Incident in the data centre"
  pawl suspend --cluster prod-eu --for 4h -m "Node upgrades"
  pawl suspend web/shop --until 2027-01-11T08:00:00Z -m "Load test"`,
		Args: cobra.MaximumNArgs(1),
	}
	o.addExpiry(command, "until pawl resume")
	all := command.Flags().Bool("all", false, "everything, as with no release and no cluster")
	return a.control(command, o, func(ctx context.Context, s *session, _ []string) (*pawlv1.Recorded, error) {
		if *all && o.scope.GetRelease()+o.scope.GetCluster() != "" {
			return nil, errAllAndSome
		}
		response, err := s.Suspend(ctx, &pawlv1.SuspendRequest{Scope: o.scope, Author: o.author, Expires: o.expires()})
		return response.GetRecorded(), err
	})
}

var errAllAndSome = usageError{errors.New("--all cannot go with a release or a cluster")}

func (a *app) resumeCommand() *cobra.Command {
	o := &order{}
	command := &cobra.Command{
		Use:   "resume [RELEASE]",
		Short: "End a suspension",
		Long: `End the suspension of a release, of a cluster, or with neither that of everything.
Other suspensions stay.

Pawl suspends itself when it has lost its store, or finds another writer on its branch. Resume
then ends only that suspension, and takes over the branch.`,
		Example: `  pawl resume -m "The incident is over"
  pawl resume web/shop
  pawl resume --all`,
		Args: cobra.MaximumNArgs(1),
	}
	all := command.Flags().Bool("all", false, "end every suspension")
	return a.control(command, o, func(ctx context.Context, s *session, _ []string) (*pawlv1.Recorded, error) {
		if *all && o.scope.GetRelease()+o.scope.GetCluster() != "" {
			return nil, errAllAndSome
		}
		response, err := s.Resume(ctx, &pawlv1.ResumeRequest{Scope: o.scope, Author: o.author, All: *all})
		return response.GetRecorded(), err
	})
}

func (a *app) approveCommand() *cobra.Command {
	o := &order{}
	request := &pawlv1.ApproveRequest{}
	command := &cobra.Command{
		Use:   "approve RELEASE VERSION --gate GATE",
		Short: "Let one version past a gate",
		Long: `Let one version of a release's chart, or one tag of its images, past the gates that you name.
Its policy, preflight and the other gates still count.`,
		Example: `  pawl approve web/shop 1.4.9 --gate window -m "Security fix"
  pawl approve shop 1.4.9 --cluster prod-eu --gate wave,min-age --for 1h
  pawl approve shop 1.4.9 --revoke`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 2 && request.GetRevoke() == (len(request.GetGates()) > 0) {
				return fmt.Errorf("give either --revoke, or --gate with some of %s", text.FormatGates(text.ApprovableGates))
			}
			return cobra.ExactArgs(2)(command, args)
		},
	}
	o.addExpiry(command, "a week")
	command.Flags().Var(ui.Gates(&request.Gates), "gate", "one or more of "+text.FormatGates(text.ApprovableGates))
	command.Flags().BoolVar(&request.Revoke, "revoke", false, "end the version's approvals instead")
	completeFrom(command, "gate", lists.Map(text.ApprovableGates, text.FormatGate)...)
	return a.control(command, o, func(ctx context.Context, s *session, args []string) (*pawlv1.Recorded, error) {
		request.Scope = o.scope
		request.Author = o.author
		request.Version = args[1]
		request.Expires = o.expires()
		response, err := s.Approve(ctx, request)
		return response.GetRecorded(), err
	})
}

func (a *app) rollbackCommand() *cobra.Command {
	o := &order{}
	request := &pawlv1.RollbackRequest{}
	command := &cobra.Command{
		Use:   "rollback RELEASE",
		Short: "Commit a release's previous version, and quarantine those above it",
		Long: `Commit the version that a release had before, at once, whatever the windows and suspensions.
The bad version is the highest that any cluster has. Every version above the previous one, up to
the bad one, is then barred in all clusters. Images and members of its group that came in the same
commit go back with it.

The way back is preflighted. It is refused if the previous version is no longer published, or if
going back would fail or delete data. --force goes back all the same, and the commit says so.`,
		Example: `  pawl rollback web/shop -m "Checkout errors"
  pawl rollback shop --cluster staging --image api
  pawl rollback shop --force -m "The new volume holds only a cache"`,
		Args: cobra.ExactArgs(1),
	}
	command.Flags().StringVar(&request.Image, "image", "", "this image of it, rather than its chart")
	command.Flags().StringVar(&request.From, "from", "", "the bad `version`, if it is not the highest")
	command.Flags().BoolVar(&request.Force, "force", false, "go back even if preflight objects")
	return a.control(command, o, func(ctx context.Context, s *session, _ []string) (*pawlv1.Recorded, error) {
		// The bad version may have been committed since the last scan.
		if _, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: s.repository, InventoryOnly: true}); err != nil {
			return nil, err
		}
		request.Scope = o.scope
		request.Author = o.author
		response, err := s.Rollback(ctx, request)
		return response.GetRecorded(), err
	})
}
