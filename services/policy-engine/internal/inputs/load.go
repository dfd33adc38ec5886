package inputs

import (
	"cmp"
	"context"
	"errors"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

// DecisionTime returns the time that decisions assume. It is the present, unless the run mode names another time.
func (r *Reader) DecisionTime() time.Time { return cmp.Or(r.assumedTime, r.clock.Now()) }

// Load reads the blobs that a snapshot points to.
func (r *Reader) Load(ctx context.Context, snapshot Snapshot) (decide.Inputs, error) {
	inventory, err := bus.GetBlob[*pawlv1.Inventory](ctx, r.bus, snapshot.Head.GetInventoryBlob())
	if err != nil {
		return decide.Inputs{}, err
	}
	scans, err := r.loadScans(ctx, snapshot.Sources)
	if err != nil {
		return decide.Inputs{}, err
	}
	clusters, err := r.loadClusters(ctx, snapshot.clusters)
	if err != nil {
		return decide.Inputs{}, err
	}
	history, historyErr := bus.GetBlob[*pawlv1.History](ctx, r.bus, snapshot.historyBlob)
	pullRequests, pullRequestsErr := bus.GetBlob[*pawlv1.PullRequests](ctx, r.bus, snapshot.PullRequestsBlob)
	if err := errors.Join(historyErr, pullRequestsErr); err != nil {
		return decide.Inputs{}, err
	}
	repositoryID := snapshot.Head.GetRepository().GetId()
	now := r.DecisionTime()
	return decide.Inputs{
		RepositoryID: repositoryID,
		Inventory:    inventory,
		Scans:        scans,
		Defaults:     r.defaults,
		InGit:        snapshot.Head.GetRevision() != "",
		History:      history,
		Controls:     controls.InForce(snapshot.Controls, repositoryID, now),
		Clusters:     clusters,
		Requests:     pullRequests,
		Now:          now,
	}, nil
}

func (r *Reader) loadScans(ctx context.Context, sources map[string]*pawlv1.SourceHead) (map[string]decide.Scan, error) {
	scans := map[string]decide.Scan{}
	for id, head := range sources {
		catalogs, err := bus.GetBlob[*pawlv1.Catalogs](ctx, r.bus, head.GetCatalogsBlob())
		if err != nil {
			return nil, err
		}
		scans[id] = decide.Scan{Catalogs: catalogs, Error: head.GetError()}
	}
	return scans, nil
}

func (r *Reader) loadClusters(ctx context.Context, clusters map[string]cluster) (map[string]decide.Observed, error) {
	observed := map[string]decide.Observed{}
	for name, c := range clusters {
		health, err := bus.GetBlob[*pawlv1.HealthHistory](ctx, r.bus, c.healthHistoryBlob)
		if err != nil {
			return nil, err
		}
		observed[name] = decide.Observed{Doubt: c.staleReason, Ledger: health}
	}
	return observed, nil
}
