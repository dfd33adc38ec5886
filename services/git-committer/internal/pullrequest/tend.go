// Package pullrequest keeps a repository's pull requests as its latest round would have them, and reports how they stand.
package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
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
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/server"
)

const (
	jobTimeout = 30 * time.Minute
	firstDelay = 5 * time.Second
	// maxDelay is short, as a commit status must not lag far behind its window.
	maxDelay           = 5 * time.Minute
	failuresToAnnounce = 3
	maxReason          = 1000
)

// Tender does the jobs of the TendRequests queue.
type Tender struct {
	server.Env
	targets  []config.Target
	opener   open.Opener
	template *commitmsg.Template
	grounds  precondition.Checker
	// sides is by commit.
	sides *lru.Cache[string, bare.Side]

	mutex  sync.Mutex
	forges map[string]forge.Forge
}

// New returns a tender. It reaches no forge until a round needs one.
func New(env server.Env, targets []config.Target, opener open.Opener, template *commitmsg.Template, grounds precondition.Checker) *Tender {
	sides, _ := lru.New[string, bare.Side](5000) // it fails only for a size below 1
	return &Tender{Env: env, targets: targets, opener: opener, template: template, grounds: grounds, sides: sides, forges: map[string]forge.Forge{}}
}

// job is one look at one repository.
type job struct {
	*Tender
	target config.Target
	head   *pawlv1.PullRequestsHead
	// known is by number.
	known map[int32]*pawlv1.PullRequest
	// site and clone are nil until they are needed.
	site  *site
	clone *bare.Clone
}

// Look reads the forge if a sweep has come since it was last read, and then carries out the round that was judged on that.
func (t *Tender) Look(ctx context.Context, id string) error {
	i := slices.IndexFunc(t.targets, func(target config.Target) bool { return target.Repository.GetId() == id })
	if i < 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	inventory, inventoryErr := bus.Inventories.Get(ctx, t.Bus, id)
	stored, revision, err := bus.PullRequests.GetRevision(ctx, t.Bus, id)
	known, knownErr := bus.GetBlob[*pawlv1.PullRequests](ctx, t.Bus, stored.GetKnownBlob())
	if err := errors.Join(inventoryErr, err, knownErr); err != nil {
		return err
	}
	j := &job{Tender: t, target: t.targets[i], head: cmp.Or(proto.CloneOf(stored), &pawlv1.PullRequestsHead{}), known: map[int32]*pawlv1.PullRequest{}}
	defer j.close()
	for _, request := range known.GetRequests() {
		j.known[request.GetNumber()] = request
	}
	if stored.GetSweep() < inventory.GetSweep() {
		j.head.Sweep = inventory.GetSweep()
		if !j.isResting() || inventory.GetForced() > stored.GetSweep() {
			err = j.survey(ctx)
		}
		if err == nil {
			revision, err = j.save(ctx, revision)
		}
	}
	if err != nil {
		return err
	}
	return j.tendLatest(ctx, revision)
}

func (j *job) isResting() bool { return j.Clock.Now().Before(j.head.GetRetryAt().AsTime()) }

func (j *job) close() {
	if j.clone != nil {
		_ = j.clone.Close() // it is only a cache
	}
}

func (j *job) id() string { return j.target.Repository.GetId() }

// reach finds the forge, and with needsClone fetches the base branch.
func (j *job) reach(ctx context.Context, needsClone bool) (err error) {
	if j.site == nil {
		j.site, err = j.locate(ctx, j.target)
	}
	if err == nil && j.clone == nil && (needsClone || j.site.base == "") {
		j.clone, err = j.openClone(ctx, j.site, j.target.Repository)
	}
	return err
}

func (j *job) save(ctx context.Context, revision uint64) (_ uint64, err error) {
	known := j.listing()
	j.head.AnyOpen = slices.ContainsFunc(known.GetRequests(), isOpen)
	for number := range j.head.GetStatuses() {
		if !isOpen(j.known[number]) {
			delete(j.head.Statuses, number)
		}
	}
	j.head.KnownBlob, err = j.Bus.PutBlob(ctx, known)
	if err != nil {
		return 0, err
	}
	return bus.PullRequests.Swap(ctx, j.Bus, j.id(), j.head, revision)
}

// tendLatest leaves a round that a newer one is about to replace, or whose change has yet to be written.
func (j *job) tendLatest(ctx context.Context, revision uint64) error {
	round, roundErr := bus.Rounds.Get(ctx, j.Bus, j.id())
	outcome, outcomeErr := bus.Outcomes.Get(ctx, j.Bus, j.id())
	proposals, err := bus.GetBlob[*pawlv1.Proposals](ctx, j.Bus, round.GetProposalsBlob())
	isWritten := round.GetChangeBlob() == "" || outcome.GetRound().GetId() == round.GetId() && outcome.GetResult() != pawlv1.Result_RESULT_STALE
	if err := errors.Join(roundErr, outcomeErr, err); err != nil || proposals == nil || !isWritten ||
		proposals.GetListingBlob() != j.head.GetListingBlob() || j.head.GetReconciliation().GetRound().GetId() == round.GetId() {
		return err
	}
	if last := j.head.GetReconciliation().GetRound(); j.isResting() && round.GetForced() <= last.GetForced() && round.GetProposalsBlob() == last.GetProposalsBlob() {
		j.head.Reconciliation = &pawlv1.Tending{Round: round, Error: j.head.GetError()}
	} else if err := j.tend(ctx, round, proposals); err != nil {
		return err
	}
	_, err = j.save(ctx, revision)
	return err
}

// noteFault records how an attempt went. Its own error is the bus's or the context's.
func (j *job) noteFault(ctx context.Context, fault error) error {
	if _, onBus := errors.AsType[precondition.BusError](fault); onBus || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), fault)
	}
	head := j.head
	now := j.Clock.Now()
	if fault == nil {
		head.Error = ""
		head.Failures = 0
		head.FailingSince = nil
		head.RetryAt = nil
		return nil
	}
	head.Error, head.Failures = text.Cut(text.Line(fault.Error()), maxReason), head.GetFailures()+1
	head.FailingSince = cmp.Or(head.GetFailingSince(), timestamppb.New(now))
	head.RetryAt = timestamppb.New(now.Add(httpclient.BackOff(int(head.GetFailures()), firstDelay, maxDelay)))
	if limited, isLimited := errors.AsType[*forge.LimitedError](fault); isLimited {
		head.RetryAt = timestamppb.New(limited.Until)
	}
	j.Log.WarnContext(ctx, "cannot see to the pull requests", "repository", j.target.Repository.GetName(), "error", head.GetError())
	if j.Mode.DryRun || head.GetFailures() < failuresToAnnounce && !j.Mode.Once {
		return nil
	}
	return j.publish(ctx, &pawlv1.Event{
		Id:   text.HashID(j.Bus.StoreID, j.id(), "requests", fmt.Sprint(head.GetFailingSince().AsTime())),
		Kind: pawlv1.EventKind_EVENT_KIND_WRITE_FAILED, Reason: "pull requests: " + head.GetError(),
	})
}
