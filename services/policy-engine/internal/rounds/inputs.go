package rounds

import (
	"cmp"
	"context"
	"fmt"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/ident"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/judge"
)

// inputs is the state that a round would be judged on now.
type inputs struct {
	head    *pawlv1.InventoryHead
	sources map[string]*pawlv1.SourceHead
	// pending holds the sources whose scan for this sweep has not ended.
	pending map[string]bool
	id      string
}

func (e *engine) inputs(id string) inputs { return e.inputsAt(bus.Inventories.In(e.view, id)) }

func (e *engine) inputsAt(head *pawlv1.InventoryHead) inputs {
	in := inputs{head: head, sources: map[string]*pawlv1.SourceHead{}, pending: map[string]bool{}}
	parts := []string{e.Bus.StoreID, head.GetRepository().GetId(), fmt.Sprint(in.head.GetSweep(), e.Config.DryRun), string(e.Config.Policy)}
	for _, need := range in.head.GetNeeds() {
		sourceID := need.GetSource().GetId()
		head := bus.Sources.In(e.view, sourceID)
		if in.sources[sourceID] = head; in.head.GetError() == "" && !source.Answers(head, need) {
			in.pending[sourceID] = true
		}
		parts = append(parts, head.GetCatalogsBlob(), head.GetError(), fmt.Sprint(in.pending[sourceID]))
	}
	in.id = ident.Of(parts...)
	return in
}

// load reads the blobs that the inputs point to.
func (e *engine) load(ctx context.Context, in inputs) (judge.Inputs, error) {
	inventory, err := bus.GetBlob[*pawlv1.Inventory](ctx, e.Bus, in.head.GetInventoryBlob())
	if err != nil {
		return judge.Inputs{}, err
	}
	scans := map[string]judge.Scan{}
	for id, head := range in.sources {
		catalogs, err := bus.GetBlob[*pawlv1.Catalogs](ctx, e.Bus, head.GetCatalogsBlob())
		if err != nil {
			return judge.Inputs{}, err
		}
		scans[id] = judge.Scan{Catalogs: catalogs, Error: head.GetError()}
	}
	return judge.Inputs{Inventory: inventory, Scans: scans, Defaults: e.defaults, Now: cmp.Or(e.Config.At, e.Clock.Now())}, nil
}
