package scan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const readTimeout = 10 * time.Minute

type built struct {
	revision string
	blob     string
	// needs have no sweep yet.
	needs []*pawlv1.SourceNeed
}

// readRepository brings a repository's inventory up to its demand, then asks for the
// scans that it needs.
func (s *scanner) readRepository(ctx context.Context, id string) error {
	i := slices.IndexFunc(s.targets, func(t config.Target) bool { return t.Repository.GetId() == id })
	if i < 0 {
		return nil
	}
	demand, err := bus.Demands.Get(ctx, s.Bus, id)
	if err != nil {
		return err
	}
	head, revision, err := bus.Inventories.GetRevision(ctx, s.Bus, id)
	if err != nil {
		return err
	}
	if head.GetSweep() < demand.GetSweep() {
		if head, err = s.nextHead(ctx, s.targets[i], demand, head); err != nil {
			return err
		}
		if _, err := bus.Inventories.Swap(ctx, s.Bus, id, head, revision); err != nil {
			return err
		}
	}
	for _, need := range head.GetNeeds() {
		if sourceID := need.GetSource().GetId(); !source.Answers(bus.Sources.In(s.view, sourceID), need) {
			if err := s.Bus.Enqueue(ctx, bus.ScanSource, sourceID); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scanner) nextHead(ctx context.Context, target config.Target, demand *pawlv1.Demand, previous *pawlv1.InventoryHead) (*pawlv1.InventoryHead, error) {
	head := &pawlv1.InventoryHead{Repository: target.Repository, Sweep: demand.GetSweep(), Forced: demand.GetForced()}
	result, err := s.build(ctx, target)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		head.Revision, head.InventoryBlob, head.Needs = previous.GetRevision(), previous.GetInventoryBlob(), previous.GetNeeds()
		if head.Error = text.Line(err.Error()); head.GetError() != previous.GetError() {
			s.Log.Warn("cannot read the repository", "repository", target.Repository.GetName(), "error", head.GetError())
		}
		return head, nil
	}
	head.Revision, head.InventoryBlob = result.revision, result.blob
	head.Needs = lists.Map(result.needs, func(need *pawlv1.SourceNeed) *pawlv1.SourceNeed {
		sweep := max(demand.GetAllSources(), demand.GetSources()[need.GetSource().GetId()])
		return &pawlv1.SourceNeed{Source: need.GetSource(), Charts: need.GetCharts(), Sweep: sweep}
	})
	if !s.Config.Once {
		head.Deadline = timestamppb.New(s.Clock.Now().Add(s.Config.RoundTimeout.Std()))
	}
	return head, nil
}

// build stores the inventory of a repository's tip, unless this process has already.
// One stored by another process is not trusted: that may have been an older Pawl.
func (s *scanner) build(ctx context.Context, target config.Target) (built, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, fmt.Errorf("it was not read within %s", readTimeout))
	defer cancel()
	branch, err := s.opener.Branch(ctx, target)
	if err != nil {
		return built{}, err
	}
	defer func() { _ = branch.Close() }()
	tree, err := branch.Tip(ctx)
	if err != nil {
		return built{}, err
	}
	s.mutex.Lock()
	last := s.built[target.Repository.GetId()]
	s.mutex.Unlock()
	if target.Directory == "" && last.revision == tree.Revision() && s.Bus.HasBlob(ctx, last.blob) {
		return last, nil
	}
	found, err := inventory.Read(tree)
	if err != nil {
		return built{}, err
	}
	result := built{revision: tree.Revision(), needs: needsOf(found)}
	if result.blob, err = s.Bus.PutBlob(ctx, found); err != nil {
		return built{}, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.built[target.Repository.GetId()] = result
	return result, nil
}

func needsOf(found *pawlv1.Inventory) []*pawlv1.SourceNeed {
	byID := map[string]*pawlv1.SourceNeed{}
	for _, release := range found.GetReleases() {
		from := release.GetSource()
		if from == nil {
			continue
		}
		if byID[from.GetId()] == nil {
			byID[from.GetId()] = &pawlv1.SourceNeed{Source: from}
		}
		need := byID[from.GetId()]
		need.Charts = append(need.Charts, source.CatalogName(from, release.GetChart()))
	}
	return lists.Map(slices.Sorted(maps.Keys(byID)), func(id string) *pawlv1.SourceNeed {
		byID[id].Charts = lists.Set(byID[id].GetCharts())
		return byID[id]
	})
}
