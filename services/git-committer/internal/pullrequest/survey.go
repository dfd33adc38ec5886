package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

const (
	// recentClosed is how far back a first survey looks. An older decline is found when its branch is about to be used.
	recentClosed = 300
	maxMerged    = 1000
)

func isOpen(request *pawlv1.PullRequest) bool {
	return request.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN
}

// survey makes the listing that rounds are judged on. After a fault that has what was last known.
func (j *job) survey(ctx context.Context) error {
	previous, err := bus.GetBlob[*pawlv1.PullRequests](ctx, j.Bus, j.head.GetListingBlob())
	if err != nil {
		return err
	}
	fault := j.reach(ctx, false)
	hindrance, isHindered := errors.AsType[obstacle](fault)
	if fault == nil {
		fault = j.read(ctx, previous == nil || previous.GetError()+previous.GetObstacle() != "")
	} else if isHindered {
		fault = nil
	}
	// Writes that keep failing go on counting, although the reads between them succeed.
	if fault != nil || j.head.GetReconciliation().GetError() == "" || !j.hasProposals(ctx) {
		if err := j.noteFault(ctx, fault); err != nil {
			return err
		}
	}
	listing := j.listing()
	listing.Limit = int32(j.Config.PullRequests.Limit)
	switch {
	case fault != nil:
		listing.Error = j.head.GetError()
	case j.Mode.DryRun:
		listing.Caveat = string(hindrance)
	default:
		listing.Obstacle = string(hindrance)
	}
	j.head.ListingBlob, err = j.Bus.PutBlob(ctx, listing)
	return err
}

func (j *job) hasProposals(ctx context.Context) bool {
	round, err := bus.Rounds.Get(ctx, j.Bus, j.id())
	return err != nil || round.GetProposalsBlob() != ""
}

// read costs one listing, unless a request has gone from it or there is a gap to fill.
func (j *job) read(ctx context.Context, hasGap bool) error {
	found := map[int32]*pawlv1.PullRequest{}
	queries := []forge.Query{{Base: j.site.base}}
	if hasGap {
		queries = append(queries, forge.Query{Base: j.site.base, Closed: true, Limit: recentClosed})
	}
	for _, query := range queries {
		if err := j.gather(ctx, query, found); err != nil {
			return err
		}
	}
	for number, request := range j.known {
		if found[number] != nil || !isOpen(request) {
			continue
		}
		switch now, err := j.site.forge.Get(ctx, int(number)); {
		case errors.Is(err, forge.ErrNotFound), err == nil && now.Base != j.site.base:
			delete(j.known, number)
		case err != nil:
			return err
		default:
			found[number] = j.describe(now)
		}
	}
	var deeds []*pawlv1.Deed
	for _, number := range slices.Sorted(maps.Keys(found)) {
		if before := j.known[number]; isOpen(before) != isOpen(found[number]) && (before != nil || !hasGap) {
			deeds = append(deeds, &pawlv1.Deed{Kind: deedOf(found[number]), Request: found[number]})
		}
	}
	if err := j.announce(ctx, deeds...); err != nil {
		return err
	}
	maps.Copy(j.known, found)
	return nil
}

func (j *job) gather(ctx context.Context, query forge.Query, into map[int32]*pawlv1.PullRequest) error {
	for request, err := range j.site.forge.List(ctx, query) {
		if err != nil {
			return err
		}
		if own := j.describe(request); own.GetKey() != "" {
			into[own.GetNumber()] = own
		}
	}
	return nil
}

func (j *job) describe(request forge.Request) *pawlv1.PullRequest {
	described := &pawlv1.PullRequest{
		Number: int32(request.Number), Url: request.URL, Title: request.Title, State: pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN,
		Key: j.site.keyOf(request.Head, j.Config.PullRequests), Branch: request.Head, Commit: request.Commit, Marker: body.ReadMarker(request.Body),
	}
	switch {
	case request.State == forge.Merged:
		described.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_MERGED
		described.MergeCommit = cmp.Or(request.MergeCommit, request.Commit)
		described.MergedAt = timestamppb.New(cmp.Or(request.MergedAt, j.Clock.Now()))
	case request.State == forge.Closed && described.GetMarker().GetWithdrawn():
		described.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_WITHDRAWN
	case request.State == forge.Closed:
		described.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED
	}
	return described
}

// listing leaves out what can no longer matter.
func (j *job) listing() *pawlv1.PullRequests {
	var kept []*pawlv1.PullRequest
	merged := 0
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(j.known))) {
		request := j.known[number]
		if request.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_WITHDRAWN || request.GetKey() == "" {
			continue
		}
		// Declines are few and stay for good. A merge matters only until its soak is over.
		if request.GetState() == pawlv1.PullRequestState_PULL_REQUEST_STATE_MERGED {
			merged++
			if merged > maxMerged {
				continue
			}
		}
		kept = append(kept, request)
	}
	slices.Reverse(kept)
	return &pawlv1.PullRequests{Requests: kept}
}

// Open returns a repository's open requests as they were last seen, and why the latest look failed, if it did.
func Open(ctx context.Context, b *bus.Bus, id string) (_ []*pawlv1.Deed, fault string, _ error) {
	head, err := bus.PullRequests.Get(ctx, b, id)
	known, knownErr := bus.GetBlob[*pawlv1.PullRequests](ctx, b, head.GetKnownBlob())
	latest, latestErr := bus.GetBlob[*pawlv1.Deeds](ctx, b, head.GetReconciliation().GetDeedsBlob())
	open := slices.DeleteFunc(slices.Clone(known.GetRequests()), func(request *pawlv1.PullRequest) bool { return !isOpen(request) })
	return lists.Map(open, func(request *pawlv1.PullRequest) *pawlv1.Deed {
		deed := &pawlv1.Deed{Kind: pawlv1.DeedKind_DEED_KIND_UNCHANGED, Request: request}
		for _, done := range latest.GetDeeds() {
			if done.GetRequest().GetNumber() == request.GetNumber() {
				deed.Kind = done.GetKind()
				deed.Note = done.GetNote()
			}
		}
		return deed
	}), head.GetError(), errors.Join(err, knownErr, latestErr)
}
