package rounds

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
	// history is the blob of an answer about this inventory, if there is one.
	history  string
	controls *pawlv1.Controls
	id       string
}

func (e *engine) inputs(id string) inputs { return e.inputsAt(bus.Inventories.In(e.view, id), id) }

// inputsAt takes the history that was read for the asker.
func (e *engine) inputsAt(head *pawlv1.InventoryHead, asker string) inputs {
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
	read := bus.Histories.In(e.view, asker)
	if read.GetRevision() == head.GetRevision() && read.GetInventoryBlob() == head.GetInventoryBlob() && (read.GetFaultyIn() == 0 || read.GetFaultyIn() >= head.GetSweep()) {
		in.history = read.GetHistoryBlob()
	}
	in.controls = bus.Controls.In(e.view, bus.ControlsKey)
	in.id = ident.Of(append(parts, in.history, fmt.Sprint(in.controls.GetRevision(), slices.Contains(in.controls.GetCheckedRepositories(), asker)))...)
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
	history, err := bus.GetBlob[*pawlv1.History](ctx, e.Bus, in.history)
	now := cmp.Or(e.Config.At, e.Clock.Now())
	return judge.Inputs{
		Inventory: inventory, Scans: scans, Defaults: e.defaults, Now: now, InGit: in.head.GetRevision() != "", History: history,
		Controls: inForce(in.controls, in.head.GetRepository().GetId(), now),
	}, err
}
