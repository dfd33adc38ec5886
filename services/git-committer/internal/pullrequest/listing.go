package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

const (
	// recentClosedLimit is how many closed pull requests a first listing looks through. An older decline is found when
	// its branch is about to be used.
	recentClosedLimit = 300
	// maxMergedKept is how many merged pull requests are remembered. A merge matters only until its soak is over.
	maxMergedKept = 1000
)

func isOpen(pull *pawlv1.PullRequest) bool {
	return pull.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN
}

// refreshListingIfOutdated answers a new scan generation with a new listing. During a back-off it answers with the old
// listing, unless a person has asked for the scan.
func (j *job) refreshListingIfOutdated(ctx context.Context, inventory *pawlv1.InventoryHead) error {
	listedGeneration := j.head.GetSweep()
	if listedGeneration >= inventory.GetSweep() {
		return nil
	}
	j.head.Sweep = inventory.GetSweep()
	isForced := inventory.GetForced() > listedGeneration
	if isForced || !j.isBackingOff() {
		if err := j.refreshListing(ctx); err != nil {
			return err
		}
	}
	return j.save(ctx)
}

// refreshListing reads the forge and stores the listing that rounds are decided on. If the forge cannot be read, the
// listing has the error and the pull requests that were last known.
func (j *job) refreshListing(ctx context.Context) error {
	previous, err := bus.GetBlob[*pawlv1.PullRequests](ctx, j.bus, j.head.GetListingBlob())
	if err != nil {
		return err
	}
	j.others = previous.GetOthers()
	readErr := j.connectForge(ctx)
	obstacle, hasObstacle := errors.AsType[obstacleError](readErr)
	switch {
	case hasObstacle:
		readErr = nil
	case readErr == nil:
		hasGap := previous == nil || previous.GetError() != "" || previous.GetObstacle() != ""
		readErr = j.readForge(ctx, hasGap)
		if readErr == nil && !j.dryRun {
			j.passOthers(ctx)
		}
	}
	// A successful read must not reset the count of failures while the writes between the reads keep failing.
	if readErr != nil || !j.hasFailingProposals(ctx) {
		if err := j.recordAttempt(ctx, readErr); err != nil {
			return err
		}
	}

	listing := &pawlv1.PullRequests{Requests: j.relevantPulls(), Limit: int32(j.config.PullRequests.Limit)}
	listing.Others = j.others
	switch {
	case readErr != nil:
		listing.Error = j.head.GetError()
		listing.Forbidden = forge.IsRefusal(readErr)
	case j.dryRun:
		listing.Caveat = string(obstacle)
	default:
		listing.Obstacle = string(obstacle)
	}
	j.head.ListingBlob, err = j.bus.PutBlob(ctx, listing)
	return err
}

// hasFailingProposals reports whether the last reconciliation failed, and the latest round may still have proposals.
func (j *job) hasFailingProposals(ctx context.Context) bool {
	if j.head.GetReconciliation().GetError() == "" {
		return false
	}
	round, err := bus.Rounds.Get(ctx, j.bus, j.repositoryID())
	return err != nil || round.GetProposalsBlob() != ""
}

// readForge brings j.known up to date, and announces the pull requests that have been opened or closed. It usually
// lists only the open pull requests. hasGap means that the previous listing is missing or did not come from the forge,
// so recently closed pull requests are listed too.
func (j *job) readForge(ctx context.Context, hasGap bool) error {
	found, err := j.listOpenPulls(ctx)
	if err != nil {
		return err
	}
	if hasGap {
		closed, err := j.listOwnPulls(ctx, forge.Query{Base: j.remote.base, Closed: true, Limit: recentClosedLimit})
		if err != nil {
			return err
		}
		maps.Copy(found, closed)
	}
	if err := j.lookUpMissingPulls(ctx, found); err != nil {
		return err
	}

	var events []*pawlv1.Deed
	for _, number := range slices.Sorted(maps.Keys(found)) {
		before := j.known[number]
		current := found[number]
		// A pull request that is first seen after a gap may be old, so it is not announced.
		if before == nil && hasGap {
			continue
		}
		if isOpen(before) != isOpen(current) {
			events = append(events, &pawlv1.Deed{Kind: eventKindForState(current.GetState()), Request: current})
		}
	}
	if err := j.announce(ctx, events...); err != nil {
		return err
	}
	maps.Copy(j.known, found)
	return nil
}

// lookUpMissingPulls fetches each pull request that is known as open but is not in found, and adds it to found.
// It forgets a pull request that has been deleted or pointed at another base branch.
func (j *job) lookUpMissingPulls(ctx context.Context, found map[int32]*pawlv1.PullRequest) error {
	for number, known := range j.known {
		if found[number] != nil || !isOpen(known) {
			continue
		}
		current, err := j.remote.forge.Get(ctx, int(number))
		switch {
		case errors.Is(err, forge.ErrNotFound):
			delete(j.known, number)
		case err != nil:
			return err
		case current.Base != j.remote.base:
			delete(j.known, number)
		default:
			found[number] = j.fromForge(current)
		}
	}
	return nil
}

// listOwnPulls returns this fleet's pull requests that match any of the queries, by number.
func (j *job) listOwnPulls(ctx context.Context, queries ...forge.Query) (map[int32]*pawlv1.PullRequest, error) {
	found := map[int32]*pawlv1.PullRequest{}
	for _, query := range queries {
		for listed, err := range j.remote.forge.List(ctx, query) {
			if err != nil {
				return nil, err
			}
			if pull := j.fromForge(listed); pull.GetKey() != "" {
				found[pull.GetNumber()] = pull
			}
		}
	}
	return found, nil
}

// fromForge converts a forge's pull request to the form that is stored on the bus.
func (j *job) fromForge(source forge.PullRequest) *pawlv1.PullRequest {
	pull := &pawlv1.PullRequest{
		Number: int32(source.Number),
		Url:    source.URL,
		Title:  source.Title,
		State:  pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN,
		Key:    j.keyOfBranch(source.Head),
		Branch: source.Head,
		Commit: source.Commit,
		Marker: body.ReadMarker(source.Body),
	}
	switch {
	case source.State == forge.Merged:
		pull.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_MERGED
		pull.MergeCommit = cmp.Or(source.MergeCommit, source.Commit)
		pull.MergedAt = timestamppb.New(cmp.Or(source.MergedAt, j.clock.Now()))
	case source.State == forge.Closed && pull.GetMarker().GetWithdrawn():
		pull.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_WITHDRAWN
	case source.State == forge.Closed:
		pull.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED
	}
	return pull
}

// relevantPulls returns the known pull requests that can still affect a decision, ordered by number: all that are open
// or declined, and the latest that were merged. Declines are few, and hold for good.
func (j *job) relevantPulls() []*pawlv1.PullRequest {
	var kept []*pawlv1.PullRequest
	merged := 0
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(j.known))) {
		pull := j.known[number]
		if pull.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_WITHDRAWN || pull.GetKey() == "" {
			continue
		}
		if pull.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_MERGED {
			merged++
			if merged > maxMergedKept {
				continue
			}
		}
		kept = append(kept, pull)
	}
	slices.Reverse(kept)
	return kept
}

// ListOpen returns a repository's open pull requests as they were last seen, each with what the latest round did to it.
// lastError says why the latest attempt to read or update them failed, if it did.
func ListOpen(ctx context.Context, b *bus.Bus, repositoryID string) (pulls []*pawlv1.Deed, lastError string, _ error) {
	head, err := bus.PullRequests.Get(ctx, b, repositoryID)
	if err != nil {
		return nil, "", err
	}
	known, err := bus.GetBlob[*pawlv1.PullRequests](ctx, b, head.GetKnownBlob())
	if err != nil {
		return nil, "", err
	}
	latestEvents, err := bus.GetBlob[*pawlv1.Deeds](ctx, b, head.GetReconciliation().GetDeedsBlob())
	if err != nil {
		return nil, "", err
	}
	for _, pull := range known.GetRequests() {
		if !isOpen(pull) {
			continue
		}
		entry := &pawlv1.Deed{Kind: pawlv1.DeedKind_DEED_KIND_UNCHANGED, Request: pull}
		for _, event := range latestEvents.GetDeeds() {
			if event.GetRequest().GetNumber() == pull.GetNumber() {
				entry.Kind = event.GetKind()
				entry.Note = event.GetNote()
			}
		}
		pulls = append(pulls, entry)
	}
	return pulls, head.GetError(), nil
}
