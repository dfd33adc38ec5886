package catalog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// inventoryWait is how long a source's first scan waits to learn what the other repositories need from the source.
const inventoryWait = 2 * time.Second

// scanRequest is what all the repositories together need from one source.
type scanRequest struct {
	need *pawlv1.SourceNeed
	// urgentGeneration is the latest scan generation that ignores a back-off.
	urgentGeneration uint64
	digests          []*pawlv1.DigestRequest
}

// awaitInventories waits briefly until every repository has an inventory.
func (s *Scanner) awaitInventories(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, inventoryWait)
	defer cancel()
	isUnread := func(repositoryID string) bool { return bus.Inventories.FromView(s.View, repositoryID) == nil }
	// A repository that takes longer only costs a second scan.
	_ = s.View.Await(ctx, func() bool { return !slices.ContainsFunc(s.RepositoryIDs, isUnread) })
}

// collectRequest combines the repositories' needs for a source. If no repository needs it, the need has no source.
func (s *Scanner) collectRequest(ctx context.Context, sourceID string) (scanRequest, error) {
	combined := &pawlv1.SourceNeed{}
	request := scanRequest{need: combined}
	for _, repositoryID := range s.RepositoryIDs {
		head, err := bus.Inventories.Get(ctx, s.Bus, repositoryID)
		if err != nil {
			return request, err
		}
		for _, need := range head.GetNeeds() {
			if need.GetSource().GetId() != sourceID {
				continue
			}
			requested, err := bus.RequestedScans.Get(ctx, s.Bus, repositoryID)
			if err != nil {
				return request, err
			}
			combined.Source = cmp.Or(combined.GetSource(), need.GetSource())
			combined.Sweep = max(combined.GetSweep(), need.GetSweep())
			combined.Charts = lists.Set(append(combined.Charts, need.GetCharts()...))
			// A webhook that names the source is a sign that the source works again, so it counts like a forced scan.
			// The fetcher still obeys any Retry-After.
			request.urgentGeneration = max(request.urgentGeneration, head.GetForced(), requested.GetSources()[sourceID])
		}
	}
	if combined.GetSource().GetKind() != pawlv1.SourceKind_SOURCE_KIND_OCI {
		return request, nil
	}
	var err error
	request.digests, err = s.collectDigestRequests(ctx, sourceID)
	return request, err
}

func (s *Scanner) collectDigestRequests(ctx context.Context, sourceID string) ([]*pawlv1.DigestRequest, error) {
	var digests []*pawlv1.DigestRequest
	// The view may not have a repository's first requests yet, so every repository counts as a requester.
	requesters := lists.Set(append(bus.FetchRequests.IDs(s.View), s.RepositoryIDs...))
	for _, requester := range requesters {
		requests, err := bus.FetchRequests.Get(ctx, s.Bus, requester)
		if err != nil {
			return nil, err
		}
		for _, digest := range requests.GetDigests() {
			if digest.GetSourceId() == sourceID {
				digests = append(digests, digest)
			}
		}
	}
	return digests, nil
}
