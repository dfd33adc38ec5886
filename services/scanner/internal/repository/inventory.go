package repository

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository/branchlog"
)

// InventoryJob serves the bus.ReadRepository queue: it keeps each repository's inventory head up to date.
type InventoryJob struct {
	Bus          *bus.Bus
	View         *bus.View
	Repositories *Set
	Builder      *Builder
	BranchLogs   *branchlog.Keeper
	// OnForcedScan is called before a read that a person has asked for.
	OnForcedScan func()
	// SetsDeadline lets a round stop waiting for slow sources after RoundTimeout. Otherwise it waits for them all.
	SetsDeadline bool
	RoundTimeout time.Duration
	Clock        clockwork.Clock
	Log          *slog.Logger
}

// Run reads a repository if its inventory is older than the requested scan generation. It then queues the scans of the
// sources that the inventory needs.
func (j *InventoryJob) Run(ctx context.Context, repositoryID string) error {
	target, isConfigured := Find(j.Repositories.Targets, repositoryID)
	if !isConfigured {
		return nil
	}
	telemetry.SetAttributes(ctx, telemetry.Repository.String(target.Repository.GetName()))
	requested, err := bus.RequestedScans.Get(ctx, j.Bus, repositoryID)
	if err != nil {
		return err
	}
	head, revision, err := bus.Inventories.GetRevision(ctx, j.Bus, repositoryID)
	if err != nil {
		return err
	}
	if head.GetSweep() < requested.GetSweep() {
		head, err = j.nextHead(ctx, target, requested, head)
		if err != nil {
			return err
		}
		if err := j.claimMembers(ctx, head); err != nil {
			return err
		}
		if _, err := bus.Inventories.Swap(ctx, j.Bus, repositoryID, head, revision); err != nil {
			return err
		}
	}
	return j.queueScans(ctx, head.GetNeeds())
}

func (j *InventoryJob) queueScans(ctx context.Context, needs []*pawlv1.SourceNeed) error {
	for _, need := range needs {
		sourceID := need.GetSource().GetId()
		if source.Satisfies(bus.Sources.FromView(j.View, sourceID), need) {
			continue
		}
		if err := j.Bus.Enqueue(ctx, bus.ScanSource, sourceID); err != nil {
			return err
		}
	}
	return nil
}

// nextHead reads a repository, and brings its branch log up to the tip that was read.
func (j *InventoryJob) nextHead(
	ctx context.Context, target config.Target, requested *pawlv1.RequestedScans, previous *pawlv1.InventoryHead,
) (*pawlv1.InventoryHead, error) {
	// The outcome is read before the tip. Otherwise a tip from before a push would look like a revert of that push.
	outcomes, err := j.BranchLogs.Outcomes(ctx, target, previous)
	if err != nil {
		return nil, err
	}
	started := j.Clock.Now()
	head, err := j.read(ctx, target, requested, previous)
	if err != nil {
		return nil, err
	}
	if head.GetError() != "" || head.GetRevision() == "" {
		head.BranchLogBlob = previous.GetBranchLogBlob()
		head.ReadAt = previous.GetReadAt()
		return head, nil
	}
	head.ReadAt = timestamppb.New(started)
	read := branchlog.Read{Started: started, Head: head, Previous: previous, Outcomes: outcomes}
	head.BranchLogBlob, err = j.BranchLogs.Update(ctx, target, read)
	if err != nil {
		return nil, err
	}
	return head, nil
}

// read returns the head for a repository's current tip. If the repository cannot be read, the head has the reason and
// keeps the last good inventory. The only error that read returns is that of ctx.
func (j *InventoryJob) read(
	ctx context.Context, target config.Target, requested *pawlv1.RequestedScans, previous *pawlv1.InventoryHead,
) (*pawlv1.InventoryHead, error) {
	head := &pawlv1.InventoryHead{
		Repository: target.Repository,
		Sweep:      requested.GetSweep(),
		Forced:     requested.GetForced(),
		Trace:      telemetry.TraceParent(ctx),
	}
	if requested.GetForced() > previous.GetForced() {
		j.OnForcedScan()
	}
	result, err := j.Builder.place(ctx, target)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		j.recordFailure(ctx, head, previous, err)
		return head, nil
	}
	if result.root.Repository != target.Repository {
		head.RootId = result.root.Repository.GetId()
		return head, nil
	}
	head.Members = result.members
	head.Bootstrapped = slices.Contains(result.bootstrapped, "")
	head.Revision = result.revision
	head.InventoryBlob = result.inventoryBlob
	head.ChartBlobs = result.linkedBlobs
	head.Claims = result.claims
	for _, need := range result.needs {
		head.Needs = append(head.Needs, &pawlv1.SourceNeed{
			Source: need.GetSource(),
			Charts: need.GetCharts(),
			Sweep:  max(requested.GetAllSources(), requested.GetSources()[need.GetSource().GetId()]),
		})
	}
	if j.SetsDeadline {
		head.Deadline = timestamppb.New(j.Clock.Now().Add(j.RoundTimeout))
	}
	return head, nil
}

// recordFailure puts a read's error in head, together with the last good inventory.
func (j *InventoryJob) recordFailure(ctx context.Context, head, previous *pawlv1.InventoryHead, err error) {
	head.Revision = previous.GetRevision()
	head.InventoryBlob = previous.GetInventoryBlob()
	head.Needs = previous.GetNeeds()
	head.Members = previous.GetMembers()
	head.Bootstrapped = previous.GetBootstrapped()
	head.ChartBlobs = previous.GetChartBlobs()
	head.Error = text.Line(err.Error())
	telemetry.MarkFailed(ctx, err.Error())
	if head.GetError() != previous.GetError() {
		j.Log.WarnContext(ctx, "cannot read the repository",
			"repository", head.GetRepository().GetName(), "error", head.GetError())
	}
}
