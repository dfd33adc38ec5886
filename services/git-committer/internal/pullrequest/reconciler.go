// Package pullrequest makes a repository's pull requests match the proposals of its latest round, and reports their
// state to the policy-engine.
//
// Reconciler.HandleJob is the entry point. A job has two steps:
//
//  1. Once in each scan generation it reads the forge and stores a listing, which the policy-engine decides on
//     (listing.go).
//  2. If the latest round was decided on that listing, it runs one task for each of the round's proposals (round.go,
//     task.go). A task opens, updates, merges or withdraws one pull request (open.go, update.go, merge.go,
//     withdraw.go), and sets its commit status (status.go). The commits of a merge queue follow that status
//     (queue.go).
//
// Release notes that come later are added to the bodies at the end of a job (notes.go).
//
// Pawl never replaces or deletes a branch that has a person's commits (branch.go, edited.go).
package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/internal/server"
)

const (
	jobTimeout      = 30 * time.Minute
	firstRetryDelay = 5 * time.Second
	// maxRetryDelay is short, because a commit status must not lag far behind the window that it reports.
	maxRetryDelay   = 5 * time.Minute
	maxReasonLength = 1000
	branchCacheSize = 5000
)

// Reconciler handles the jobs of the bus.ReconcilePullRequests queue.
type Reconciler struct {
	bus      *bus.Bus
	clock    clockwork.Clock
	log      *slog.Logger
	config   *config.Config
	targets  []config.Target
	opener   open.Opener
	template *commitmsg.Template
	checker  precondition.Checker

	// storeMark is the store id for commit trailers and markers.
	storeMark string
	// dryRun makes a job read the forge without announcing anything.
	dryRun bool
	// servesCheckouts is true if a local checkout may use the forge of its upstream.
	servesCheckouts bool
	// failuresToAnnounce is how many attempts in a row must fail before people are notified.
	failuresToAnnounce int32

	// branchTips caches the tips of pull request branches, by commit hash.
	branchTips *lru.Cache[string, bare.BranchTip]

	forgesMutex sync.Mutex
	// forges is keyed by repository id and URL. A Forge outlives its job, because it remembers rate limits.
	forges map[string]forge.Forge
}

// NewReconciler returns a reconciler for the given repositories. It calls no forge until a job needs to.
func NewReconciler(
	env server.Env,
	targets []config.Target,
	opener open.Opener,
	messageTemplate *commitmsg.Template,
	checker precondition.Checker,
) *Reconciler {
	branchTips, _ := lru.New[string, bare.BranchTip](branchCacheSize) // it fails only for a size below 1
	r := &Reconciler{
		bus:                env.Bus,
		clock:              env.Clock,
		log:                env.Log,
		config:             env.Config,
		targets:            targets,
		opener:             opener,
		template:           messageTemplate,
		checker:            checker,
		storeMark:          env.StoreMark(),
		dryRun:             env.Mode.DryRun,
		servesCheckouts:    env.Mode.PushesCheckout() || env.Mode.DryRun,
		failuresToAnnounce: 3,
		branchTips:         branchTips,
		forges:             map[string]forge.Forge{},
	}
	if env.Mode.Once {
		r.failuresToAnnounce = 1 // a single command has no later attempt
	}
	return r
}

// job is the state of one job for one repository.
type job struct {
	*Reconciler
	target config.Target
	// head is the job's own copy of the repository's record, which was loaded or last saved at headRevision.
	head         *pawlv1.PullRequestsHead
	headRevision uint64
	// known has Pawl's pull requests as they were last seen, by number.
	known map[int32]*pawlv1.PullRequest
	// others has the other open pull requests into the base branch. It is set only in a job that makes a listing.
	others []*pawlv1.OtherPullRequest
	// statuses has the commit status that this job has given, or has tried to give, to each pull request, by number.
	statuses map[int32]forge.Check
	// remote and clone are nil until they are needed.
	remote *remote
	clone  *bare.Clone
}

// HandleJob reads the forge if a new scan generation has begun since the last listing, and then carries out the
// proposals that were decided on the latest listing. A failure of git or of the forge is recorded on the bus.
// HandleJob itself fails only if the bus fails or ctx ends.
func (r *Reconciler) HandleJob(ctx context.Context, repositoryID string) error {
	i := slices.IndexFunc(r.targets, func(target config.Target) bool {
		return target.Repository.GetId() == repositoryID
	})
	if i < 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	inventory, err := bus.Inventories.Get(ctx, r.bus, repositoryID)
	if err != nil {
		return err
	}
	// A member's rounds have the scan generation of its fleet's root.
	if rootID := inventory.GetRootId(); rootID != "" {
		inventory, err = bus.Inventories.Get(ctx, r.bus, rootID)
		if err != nil {
			return err
		}
	}
	j, err := r.loadJob(ctx, r.targets[i])
	if err != nil {
		return err
	}
	defer j.close()
	if err := j.refreshListingIfOutdated(ctx, inventory); err != nil {
		return err
	}
	if err := j.reconcileLatestRound(ctx); err != nil {
		return err
	}
	return j.showNotes(ctx)
}

func (r *Reconciler) loadJob(ctx context.Context, target config.Target) (*job, error) {
	stored, revision, err := bus.PullRequests.GetRevision(ctx, r.bus, target.Repository.GetId())
	if err != nil {
		return nil, err
	}
	known, err := bus.GetBlob[*pawlv1.PullRequests](ctx, r.bus, stored.GetKnownBlob())
	if err != nil {
		return nil, err
	}
	j := &job{
		Reconciler:   r,
		target:       target,
		head:         cmp.Or(proto.CloneOf(stored), &pawlv1.PullRequestsHead{}),
		headRevision: revision,
		known:        map[int32]*pawlv1.PullRequest{},
		statuses:     map[int32]forge.Check{},
	}
	for _, pull := range known.GetRequests() {
		j.known[pull.GetNumber()] = pull
	}
	return j, nil
}

func (j *job) repositoryID() string { return j.target.Repository.GetId() }

func (j *job) isBackingOff() bool { return j.clock.Now().Before(j.head.GetRetryAt().AsTime()) }

func (j *job) close() {
	if j.clone != nil {
		_ = j.clone.Close() // the clone is only a cache
	}
}

// save stores the head and the known pull requests. It fails if another replica has changed the head meanwhile.
func (j *job) save(ctx context.Context) error {
	known := j.relevantPulls()
	j.head.AnyOpen = slices.ContainsFunc(known, isOpen)
	for number := range j.head.GetStatuses() {
		if !isOpen(j.known[number]) {
			delete(j.head.Statuses, number)
		}
	}
	var err error
	j.head.KnownBlob, err = j.bus.PutBlob(ctx, &pawlv1.PullRequests{Requests: known})
	if err != nil {
		return err
	}
	j.headRevision, err = bus.PullRequests.Swap(ctx, j.bus, j.repositoryID(), j.head, j.headRevision)
	return err
}

// recordAttempt records in the head how an attempt to read or write pull requests ended. A failure starts or extends
// the back-off, and a success ends it. recordAttempt itself fails only if the bus has failed or ctx has ended.
func (j *job) recordAttempt(ctx context.Context, attemptErr error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if precondition.IsBusError(attemptErr) {
		return attemptErr
	}
	head := j.head
	if attemptErr == nil {
		head.Error = ""
		head.Failures = 0
		head.FailingSince = nil
		head.RetryAt = nil
		return nil
	}

	now := j.clock.Now()
	head.Error = text.Cut(text.Line(attemptErr.Error()), maxReasonLength)
	head.Failures++
	head.FailingSince = cmp.Or(head.GetFailingSince(), timestamppb.New(now))
	retryAt := now.Add(retry.BackOff(int(head.GetFailures()), firstRetryDelay, maxRetryDelay))
	if limit, isLimited := errors.AsType[*forge.RateLimitError](attemptErr); isLimited {
		retryAt = limit.Until
	}
	head.RetryAt = timestamppb.New(retryAt)

	j.log.WarnContext(ctx, "cannot read or update the pull requests",
		"repository", j.target.Repository.GetName(), "error", head.GetError())
	if head.GetFailures() < j.failuresToAnnounce {
		return nil
	}
	return j.announceFailure(ctx)
}
