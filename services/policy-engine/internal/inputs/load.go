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
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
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
	headChecks, headChecksErr := r.loadHeadChecks(ctx, snapshot.headChecks)
	if err := errors.Join(historyErr, pullRequestsErr, headChecksErr); err != nil {
		return decide.Inputs{}, err
	}
	repositoryID := snapshot.Head.GetRepository().GetId()
	now := r.DecisionTime()
	stored := fleet.Inputs{
		RepositoryID:   repositoryID,
		RepositoryName: snapshot.Head.GetRepository().GetName(),
		Inventory:      inventory,
		Scans:          scans,
		Defaults:       r.defaults,
		InGit:          snapshot.Head.GetRevision() != "",
		History:        history,
		Controls:       controls.InForce(snapshot.Controls, repositoryID, now),
		Clusters:       clusters,
		PullRequests:   pullRequests,
		HeadChecks:     headChecks,
		Now:            now,
	}
	if err := r.loadMembers(ctx, snapshot, &stored); err != nil {
		return decide.Inputs{}, err
	}
	return decide.Inputs{Inputs: stored}, nil
}

func (r *Reader) loadScans(ctx context.Context, sources map[string]*pawlv1.SourceHead) (map[string]fleet.Scan, error) {
	scans := map[string]fleet.Scan{}
	for id, head := range sources {
		catalogs, err := bus.GetBlob[*pawlv1.Catalogs](ctx, r.bus, head.GetCatalogsBlob())
		if err != nil {
			return nil, err
		}
		scans[id] = fleet.Scan{Catalogs: catalogs, Error: head.GetError()}
	}
	return scans, nil
}

func (r *Reader) loadClusters(
	ctx context.Context, clusters map[string]cluster,
) (map[string]fleet.ClusterReport, error) {
	observed := map[string]fleet.ClusterReport{}
	for name, c := range clusters {
		health, err := bus.GetBlob[*pawlv1.HealthHistory](ctx, r.bus, c.healthHistoryBlob)
		if err != nil {
			return nil, err
		}
		observed[name] = fleet.ClusterReport{StaleReason: c.staleReason, Health: health}
	}
	return observed, nil
}
