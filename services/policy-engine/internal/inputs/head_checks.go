package inputs

import (
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// finishedHeadChecks returns the head checks that have a result for merging into the commit that head was read from.
// It leaves out those of other people's pull requests, which no round depends on.
func (r *Reader) finishedHeadChecks(head *pawlv1.InventoryHead) []*pawlv1.HeadCheck {
	var finished []*pawlv1.HeadCheck
	for _, check := range bus.HeadChecks.FromView(r.view, head.GetRepository().GetId()).GetChecks() {
		merge := check.GetMerge()
		hasSameBase := merge.GetBaseRevision() == head.GetRevision() &&
			merge.GetBaseInventoryBlob() == head.GetInventoryBlob()
		if hasSameBase && merge.GetCommentOn() == 0 && check.GetResultBlob() != "" {
			finished = append(finished, check)
		}
	}
	return finished
}

// loadHeadChecks returns the results of some head checks, by the commit that was checked.
func (r *Reader) loadHeadChecks(
	ctx context.Context, checks []*pawlv1.HeadCheck,
) (map[string]*pawlv1.HeadCheckResult, error) {
	results := map[string]*pawlv1.HeadCheckResult{}
	for _, check := range checks {
		result, err := bus.GetBlob[*pawlv1.HeadCheckResult](ctx, r.bus, check.GetResultBlob())
		if err != nil {
			return nil, err
		}
		results[check.GetMerge().GetCommit()] = result
	}
	return results, nil
}
