package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/services/internal/observation"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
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
	// requests is the record of the pull requests, and listing the blob of them, if that is fresh enough.
	requests *pawlv1.PullRequestsHead
	listing  string
	// clusters has those that have reported, and staleAt is when the first of them goes stale unless it reports again.
	clusters map[string]clusterInput
	staleAt  time.Time
	// awaitsClusters is true until each has been heard from since this process started.
	awaitsClusters bool
	id             string
}

type clusterInput struct{ ledgerBlob, doubt string }

func (e *engine) inputs(id string) inputs { return e.inputsAt(bus.Inventories.In(e.view, id), id) }

// inputsAt takes the history that was read for the asker.
func (e *engine) inputsAt(head *pawlv1.InventoryHead, asker string) inputs {
	in := inputs{head: head, sources: map[string]*pawlv1.SourceHead{}, pending: map[string]bool{}, clusters: map[string]clusterInput{}}
	parts := []string{e.Bus.StoreID, head.GetRepository().GetId(), fmt.Sprint(in.head.GetSweep(), e.Mode.DryRun), string(e.Config.Policy)}
	for _, need := range in.head.GetNeeds() {
		sourceID := need.GetSource().GetId()
		head := bus.Sources.In(e.view, sourceID)
		in.sources[sourceID] = head
		if in.head.GetError() == "" && !source.Answers(head, need) {
			in.pending[sourceID] = true
		}
		parts = append(parts, head.GetCatalogsBlob(), head.GetError(), fmt.Sprint(in.pending[sourceID]))
	}
	for _, name := range bus.Observations.IDs(e.view) {
		// Whether it is stale goes by the real time, whatever time judging assumes.
		heard := bus.Observations.In(e.view, name)
		cluster := clusterInput{heard.GetLedgerBlob(), observation.StaleReason(heard, e.Clock.Now())}
		in.clusters[name] = cluster
		if cluster.doubt == "" && heard.GetFreshUntil() != nil {
			in.staleAt = schedule.Earlier(in.staleAt, heard.GetFreshUntil().AsTime())
		}
		in.awaitsClusters = in.awaitsClusters || e.inherited.Awaits(heard, e.Clock.Now())
		parts = append(parts, name, cluster.ledgerBlob, cluster.doubt)
	}
	read := bus.Histories.In(e.view, asker)
	isOfHead := read.GetRevision() == head.GetRevision() && read.GetInventoryBlob() == head.GetInventoryBlob() &&
		read.GetBranchLogBlob() == head.GetBranchLogBlob()
	if isOfHead && (read.GetIncompleteIn() == 0 || read.GetIncompleteIn() >= head.GetSweep()) {
		in.history = read.GetHistoryBlob()
	}
	// A scheduled round goes by the last listing, so that a slow forge delays no commit. git-committer acts only on the latest.
	in.requests = bus.PullRequests.In(e.view, head.GetRepository().GetId())
	if in.requests.GetSweep() >= head.GetForced() {
		in.listing = in.requests.GetListingBlob()
	}
	in.controls = bus.Controls.In(e.view, bus.ControlsKey)
	in.id = text.HashID(append(parts, in.history, in.listing, fmt.Sprint(in.controls.GetRevision(), slices.Contains(in.controls.GetCheckedRepositories(), asker)))...)
	return in
}

// load reads the blobs that the inputs point to.
func (e *engine) load(ctx context.Context, in inputs) (decide.Inputs, error) {
	inventory, err := bus.GetBlob[*pawlv1.Inventory](ctx, e.Bus, in.head.GetInventoryBlob())
	if err != nil {
		return decide.Inputs{}, err
	}
	scans := map[string]decide.Scan{}
	for id, head := range in.sources {
		catalogs, err := bus.GetBlob[*pawlv1.Catalogs](ctx, e.Bus, head.GetCatalogsBlob())
		if err != nil {
			return decide.Inputs{}, err
		}
		scans[id] = decide.Scan{Catalogs: catalogs, Error: head.GetError()}
	}
	clusters := map[string]decide.Observed{}
	for name, cluster := range in.clusters {
		ledger, err := bus.GetBlob[*pawlv1.HealthHistory](ctx, e.Bus, cluster.ledgerBlob)
		if err != nil {
			return decide.Inputs{}, err
		}
		clusters[name] = decide.Observed{Doubt: cluster.doubt, Ledger: ledger}
	}
	history, err := bus.GetBlob[*pawlv1.History](ctx, e.Bus, in.history)
	requests, requestsErr := bus.GetBlob[*pawlv1.PullRequests](ctx, e.Bus, in.listing)
	now := cmp.Or(e.Mode.At, e.Clock.Now())
	return decide.Inputs{
		Inventory: inventory, Scans: scans, Defaults: e.defaults, Now: now, InGit: in.head.GetRevision() != "", History: history,
		Controls: inForce(in.controls, in.head.GetRepository().GetId(), now), Clusters: clusters, Requests: requests,
		RepositoryID: in.head.GetRepository().GetId(),
	}, errors.Join(err, requestsErr)
}
