// Package headcheck preflights what merging a pull request would give. It runs beside a repository's rounds, and the
// rounds only read its results, so a slow check delays no update.
//
// A Checker lists the merges that need a check in the repository's record of bus.HeadChecks. The scanner builds each
// merge into an inventory. The Checker compares that inventory with the base as pawl check does (compare.go), and puts
// the result in the record. fleet.NeedsHeadCheck says which of Pawl's pull requests are checked, and Others says which
// of other people's. For those, git-committer puts the result in a comment (others.go).
package headcheck

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/audience"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// Checker runs the head checks of one repository, one at a time.
type Checker struct {
	repositoryID string
	bus          *bus.Bus
	view         *bus.View
	inputs       *inputs.Reader
	runner       *dispatch.Runner
	others       Others

	// checkedIn has the scan generation in which each merge was last checked, by mergeID. It has noRepeat for a merge
	// that need not be checked again.
	checkedIn map[string]uint64
	// checkedCommits has the commits that have been checked against any state of the base branch.
	checkedCommits map[string]bool
	// requestedIn is the scan generation in which requestForgeCalls last asked.
	requestedIn uint64
}

const noRepeat = math.MaxUint64

// NewChecker returns a Checker. Only one replica at a time may run a repository's Checker.
func NewChecker(
	repositoryID string, b *bus.Bus, view *bus.View, reader *inputs.Reader, runner *dispatch.Runner, others Others,
) *Checker {
	return &Checker{repositoryID: repositoryID, bus: b, view: view, inputs: reader, runner: runner, others: others}
}

// state is the records that the checks depend on. The view replaces a record when the record changes, so two states
// can be compared.
type state struct {
	// head is that of the fleet's root. revision is the repository's own, and member is its name if it is not the root.
	head             *pawlv1.InventoryHead
	revision, member string
	listingBlob      string
	previews         *pawlv1.MergePreviews
}

func (c *Checker) state() state {
	current := state{
		head:        bus.Inventories.FromView(c.view, c.inputs.FleetID(c.repositoryID)),
		listingBlob: bus.PullRequests.FromView(c.view, c.repositoryID).GetListingBlob(),
		previews:    bus.MergePreviews.FromView(c.view, c.repositoryID),
	}
	if current.head.GetRepository().GetId() == c.repositoryID {
		current.revision = current.head.GetRevision()
	}
	for _, member := range current.head.GetMembers() {
		if member.GetRepository().GetId() == c.repositoryID {
			current.revision = member.GetRevision()
			current.member = member.GetRepository().GetName()
		}
	}
	return current
}

// Run keeps the repository's head checks up to date until ctx ends or the bus fails.
//
// A check is repeated in each scan generation, and its last result holds meanwhile. That costs no build and no render,
// as those are cached. It lets the result follow what is not in git, such as an image that has since been published.
func (c *Checker) Run(ctx context.Context) error {
	var settled state
	for ctx.Err() == nil {
		viewChanged := c.view.Changed()
		if current := c.state(); current != settled {
			isIdle, err := c.step(ctx, current)
			if err != nil && ctx.Err() == nil {
				return err
			}
			if !isIdle {
				continue
			}
			settled = current
		}
		select {
		case <-viewChanged:
		case <-ctx.Done():
		}
	}
	return nil
}

// step brings the list of checks up to date, and runs the next check that is due. isIdle is true if none was due.
func (c *Checker) step(ctx context.Context, current state) (isIdle bool, _ error) {
	if err := c.requestForgeCalls(ctx, current.head); err != nil {
		return false, err
	}
	merges, err := c.wantedMerges(ctx, current)
	if err != nil {
		return false, err
	}
	if len(merges) == 0 && len(bus.HeadChecks.FromView(c.view, c.repositoryID).GetChecks()) == 0 {
		return true, nil
	}
	checks, err := c.listChecks(ctx, merges)
	if err != nil {
		return false, err
	}
	preview := c.nextDue(checks, current)
	if preview == nil {
		return true, nil
	}
	return false, c.check(ctx, current, preview)
}

// check runs one check and stores its result, unless the check is given up.
func (c *Checker) check(ctx context.Context, current state, preview *pawlv1.MergePreview) error {
	head := current.head
	merge := preview.GetMerge()
	var result *pawlv1.HeadCheckResult
	var isFinal bool
	var err error
	if isForComment(merge) {
		result, isFinal, err = c.checkForComment(ctx, head, preview)
	} else {
		result, err = c.compare(ctx, head, preview, nil)
	}
	if errors.Is(err, errUnwanted) {
		return nil
	}
	if err != nil {
		result = &pawlv1.HeadCheckResult{Error: text.Line(err.Error())}
	}
	if current.member != "" {
		readers := audience.Member{Name: current.member, Root: head.GetRepository().GetName()}
		result = forMember(result, readers, isForComment(merge))
	}
	c.checkedCommits[merge.GetCommit()] = true
	c.checkedIn[mergeID(merge)] = head.GetSweep()
	if isFinal {
		c.checkedIn[mergeID(merge)] = noRepeat
	}
	if err := c.storeResult(ctx, merge, result); err != nil || !isForComment(merge) {
		return err
	}
	return c.bus.Enqueue(ctx, bus.CommentOnChecks, c.repositoryID)
}

// wantedMerges returns the merges to check, with those of Pawl's own pull requests first.
func (c *Checker) wantedMerges(ctx context.Context, current state) ([]*pawlv1.Merge, error) {
	if current.revision == "" {
		return nil, nil
	}
	listing, err := bus.GetBlob[*pawlv1.PullRequests](ctx, c.bus, current.listingBlob)
	var merges []*pawlv1.Merge
	for _, pullRequest := range listing.GetRequests() {
		if fleet.NeedsHeadCheck(pullRequest) {
			merges = append(merges, &pawlv1.Merge{
				Ref:               "refs/heads/" + pullRequest.GetBranch(),
				Commit:            pullRequest.GetCommit(),
				BaseRevision:      current.revision,
				BaseInventoryBlob: current.head.GetInventoryBlob(),
			})
		}
	}
	return append(merges, c.othersMerges(listing, current)...), err
}

func mergeID(merge *pawlv1.Merge) string {
	return text.HashID(merge.GetRef(), merge.GetCommit(), merge.GetBaseRevision(), merge.GetBaseInventoryBlob())
}

// listChecks makes the record have a check for each merge and no other, and returns the checks.
func (c *Checker) listChecks(ctx context.Context, merges []*pawlv1.Merge) ([]*pawlv1.HeadCheck, error) {
	checkedIn := map[string]uint64{}
	checkedCommits := map[string]bool{}
	var requesters []string
	for _, merge := range merges {
		checkedIn[mergeID(merge)] = c.checkedIn[mergeID(merge)]
		checkedCommits[merge.GetCommit()] = c.checkedCommits[merge.GetCommit()]
		requesters = append(requesters, c.requesterID(merge))
	}
	c.checkedIn = checkedIn
	c.checkedCommits = checkedCommits
	record, err := bus.HeadChecks.Update(ctx, c.bus, c.repositoryID, func(record *pawlv1.HeadChecks) {
		resultBlobs := map[string]string{}
		for _, check := range record.GetChecks() {
			resultBlobs[mergeID(check.GetMerge())] = check.GetResultBlob()
		}
		record.Checks = nil
		for _, merge := range merges {
			check := &pawlv1.HeadCheck{Merge: merge, ResultBlob: resultBlobs[mergeID(merge)]}
			record.Checks = append(record.Checks, check)
		}
	})
	if err != nil {
		return nil, err
	}
	return record.GetChecks(), deleteFetchRequests(ctx, c.bus, c.view, c.repositoryID, requesters)
}

// nextDue returns the preview of the check to run next, or nil. A check that has no result yet goes first.
func (c *Checker) nextDue(checks []*pawlv1.HeadCheck, current state) *pawlv1.MergePreview {
	generation := current.head.GetSweep()
	var repeated *pawlv1.MergePreview
	for _, check := range checks {
		preview := bus.FindMergePreview(current.previews, check.GetMerge(), generation)
		switch {
		case preview == nil:
		case check.GetResultBlob() == "":
			return preview
		case repeated == nil && c.checkedIn[mergeID(check.GetMerge())] < generation:
			repeated = preview
		}
	}
	return repeated
}

func (c *Checker) storeResult(ctx context.Context, merge *pawlv1.Merge, result *pawlv1.HeadCheckResult) error {
	blob, err := c.bus.PutBlob(ctx, result)
	if err != nil {
		return err
	}
	_, err = bus.HeadChecks.Update(ctx, c.bus, c.repositoryID, func(record *pawlv1.HeadChecks) {
		for _, check := range record.GetChecks() {
			if proto.Equal(check.GetMerge(), merge) {
				check.ResultBlob = blob
			}
		}
	})
	return err
}

// requesterID returns the id of a check's record in bus.FetchRequests. The record stays for as long as the ref is
// checked, so that the scanner keeps the archives.
func (c *Checker) requesterID(merge *pawlv1.Merge) string {
	return requesterPrefix(c.repositoryID) + text.HashID(merge.GetRef())
}

func requesterPrefix(repositoryID string) string { return "head-" + repositoryID + "-" }

// deleteFetchRequests deletes the fetch requests of a repository's head checks, except for those in kept.
func deleteFetchRequests(ctx context.Context, b *bus.Bus, view *bus.View, repositoryID string, kept []string) error {
	for _, id := range bus.FetchRequests.IDs(view) {
		if !strings.HasPrefix(id, requesterPrefix(repositoryID)) || slices.Contains(kept, id) {
			continue
		}
		if err := bus.FetchRequests.Delete(ctx, b, id, 0); err != nil {
			return err
		}
	}
	return nil
}

// Forget deletes the records of the head checks of a repository that has been removed.
func Forget(ctx context.Context, b *bus.Bus, view *bus.View, repositoryID string) error {
	return errors.Join(
		deleteFetchRequests(ctx, b, view, repositoryID, nil),
		bus.HeadChecks.Delete(ctx, b, repositoryID, 0),
	)
}
