// Package tracking keeps the tracking issue: one issue in the forge for each repository and branch, which lists the
// updates that are blocked, quarantined, waiting or declined.
//
// The issue has a queue and forge clients of its own, so that no commit or pull request ever waits for it. A failure is
// recorded in bus.OptionalWrites, and fails nothing else.
package tracking

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/internal/server"
)

const (
	// failureSubject names the issue among the failing optional calls.
	failureSubject = "the tracking issue"
	// recheckInterval is how soon the forge is asked again although nothing has changed, in case a person has deleted
	// or edited the issue. It is also the longest back-off.
	recheckInterval = time.Hour
	firstRetryDelay = time.Minute
)

// Keeper keeps the tracking issues of the configured repositories.
type Keeper struct {
	bus     *bus.Bus
	clock   clockwork.Clock
	config  *config.Config
	network *httpclient.Network
	mode    runmode.Mode
	targets []config.Target
	// storeMark is the store id that this writer's commits have. It is empty for most single commands.
	storeMark string

	mutex sync.Mutex
	// clients is keyed by repository id and URL. A client outlives its job, because it remembers rate limits.
	clients map[string]forge.Issues
}

// NewKeeper returns a Keeper. It calls no forge until a job needs to.
func NewKeeper(env server.Env, targets []config.Target, network *httpclient.Network) *Keeper {
	return &Keeper{
		bus:       env.Bus,
		clock:     env.Clock,
		config:    env.Config,
		network:   network,
		mode:      env.Mode,
		targets:   targets,
		storeMark: env.StoreMark(),
		clients:   map[string]forge.Issues{},
	}
}

// isEnabled reports whether this run of Pawl may write any issue.
func (k *Keeper) isEnabled() bool {
	return k.config.Issue.Enabled && k.config.HasForge() && k.mode.Commits()
}

// Update makes a repository's issue match the latest round. It fails only if the bus fails or ctx ends.
func (k *Keeper) Update(ctx context.Context, repositoryID string) error {
	i := slices.IndexFunc(k.targets, func(t config.Target) bool { return t.Repository.GetId() == repositoryID })
	if i < 0 || !k.isEnabled() {
		return nil
	}
	round, err := k.roundToShow(ctx, repositoryID)
	if err != nil || round == nil {
		return err
	}
	place, err := k.locate(ctx, k.targets[i])
	if place == nil {
		bus.OptionalWrites.Record(ctx, k.bus, repositoryID, failureSubject, err)
		return nil
	}
	listed, err := k.loadListing(ctx, round)
	if err != nil || listed == nil {
		return err
	}
	record, revision, err := bus.Issues.GetRevision(ctx, k.bus, repositoryID)
	if err != nil {
		return err
	}
	wanted := content{
		text:      listed.render(place.issues.BodyLimit()),
		isNeeded:  listed.needsIssue(),
		store:     k.storeMark,
		takesOver: k.storeMark != "" || len(round.GetClaims()) > 0,
	}
	if !k.isDue(record, round, wanted) {
		return nil
	}
	issue, writeErr := place.write(ctx, wanted, int(record.GetNumber()))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	bus.OptionalWrites.Record(ctx, k.bus, repositoryID, failureSubject, writeErr)
	next := k.nextRecord(record, issue, writeErr)
	next.Content = text.HashID(wanted.text)
	next.Forced = round.GetForced()
	_, err = bus.Issues.Swap(ctx, k.bus, repositoryID, next, revision)
	return err
}

// roundToShow returns the latest round, or nil if that is incomplete or if another Pawl is the branch's writer.
func (k *Keeper) roundToShow(ctx context.Context, repositoryID string) (*pawlv1.Round, error) {
	round, err := bus.Rounds.Get(ctx, k.bus, repositoryID)
	if err != nil {
		return nil, err
	}
	if round.GetJudgementBlob() == "" || round.GetError() != "" || round.GetAwaitsFixes() {
		return nil, nil
	}
	ownStore := cmp.Or(k.storeMark, claim.NoStore)
	isForeign := func(c *pawlv1.Claim) bool { return c.GetStore() != ownStore }
	if slices.ContainsFunc(round.GetClaims(), isForeign) && !k.mode.TakeOver {
		return nil, nil
	}
	if k.mode.Once {
		return round, nil
	}
	controls, err := bus.Controls.Get(ctx, k.bus, bus.ControlsKey)
	if err != nil {
		return nil, err
	}
	yieldsBranch := func(control *pawlv1.Control) bool {
		scope := control.GetScope().GetRepositoryId()
		return control.GetLostStore() && (scope == "" || scope == repositoryID || scope == round.GetRoot().GetId())
	}
	hasLookedForWriters := slices.Contains(controls.GetCheckedRepositories(), repositoryID)
	isCurrent := controls.GetRevision() == round.GetControlsRevision()
	if !hasLookedForWriters || !isCurrent || slices.ContainsFunc(controls.GetControls(), yieldsBranch) {
		return nil, nil
	}
	return round, nil
}

// locate returns where a repository's issue is. It returns nil, and no error, for a repository that has no issue.
func (k *Keeper) locate(ctx context.Context, target config.Target) (*place, error) {
	upstream := open.Upstream{Target: target}
	if target.Directory != "" {
		if !k.mode.PushesCheckout() {
			return nil, nil
		}
		var err error
		upstream, err = open.FindUpstream(ctx, target.Directory)
		if _, isMissing := errors.AsType[open.NoUpstreamError](err); isMissing {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
	}
	repository := upstream.Target.Repository
	project, hasForge := k.config.ProjectAt(repository.GetUrl())
	if !hasForge {
		return nil, nil
	}
	issues, err := k.clientFor(target.Repository.GetId()+repository.GetUrl(), project)
	if err != nil {
		return nil, err
	}
	return &place{issues: issues, branch: repository.GetBranch(), folder: upstream.Folder}, nil
}

func (k *Keeper) clientFor(key string, project config.Project) (forge.Issues, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if issues, exists := k.clients[key]; exists {
		return issues, nil
	}
	client, err := forge.New(project, forge.Options{Config: k.config, Network: k.network, Clock: k.clock})
	if err != nil {
		return forge.Issues{}, err
	}
	issues, err := forge.IssuesOf(client)
	if err == nil {
		k.clients[key] = issues
	}
	return issues, err
}

// loadListing returns nil for a round that does not say which of its text is private.
func (k *Keeper) loadListing(ctx context.Context, round *pawlv1.Round) (*listing, error) {
	decisions, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, k.bus, round.GetJudgementBlob())
	if err != nil || decisions.GetPrivateText() == nil {
		return nil, err
	}
	head, err := bus.PullRequests.Get(ctx, k.bus, round.GetRepository().GetId())
	if err != nil {
		return nil, err
	}
	known, err := bus.GetBlob[*pawlv1.PullRequests](ctx, k.bus, head.GetKnownBlob())
	if err != nil {
		return nil, err
	}
	return newListing(forReaders(round, decisions), known.GetRequests(), k.mode.Once), nil
}

// isDue reports whether the forge is to be asked now. A scan that a person has asked for ends a back-off.
func (k *Keeper) isDue(record *pawlv1.TrackingIssue, round *pawlv1.Round, wanted content) bool {
	if record.GetFailures() > 0 {
		return round.GetForced() > record.GetForced() || !k.clock.Now().Before(record.GetRetryAt().AsTime())
	}
	hasChanged := record.GetContent() != text.HashID(wanted.text)
	return hasChanged || k.clock.Since(record.GetCheckedAt().AsTime()) >= recheckInterval
}

// nextRecord returns the record after an attempt, without its content.
func (k *Keeper) nextRecord(last *pawlv1.TrackingIssue, issue forge.Issue, writeErr error) *pawlv1.TrackingIssue {
	now := k.clock.Now()
	next := &pawlv1.TrackingIssue{Number: int32(issue.Number), CheckedAt: timestamppb.New(now)}
	if !issue.IsClosed {
		next.Url = issue.URL
	}
	if writeErr == nil {
		return next
	}
	if issue.Number == 0 {
		next.Number = last.GetNumber()
		next.Url = last.GetUrl()
	}
	next.Failures = last.GetFailures() + 1
	retryAt := now.Add(retry.BackOff(int(next.GetFailures()), firstRetryDelay, recheckInterval))
	if limit, isLimited := errors.AsType[*forge.RateLimitError](writeErr); isLimited {
		retryAt = limit.Until
	} else if forge.IsRefusal(writeErr) || errors.Is(writeErr, errNoIssues) {
		retryAt = now.Add(recheckInterval)
	}
	next.RetryAt = timestamppb.New(retryAt)
	return next
}
