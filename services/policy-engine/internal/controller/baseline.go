package controller

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/renames"
)

// load is the engine's, with the baselines that no round has stored yet. Only a decider stores them.
func (d *decider) load(ctx context.Context, in inputs) (decide.Inputs, error) {
	loaded, err := d.engine.load(ctx, in)
	if err == nil {
		loaded.Controls, err = d.withBaselines(ctx, loaded)
	}
	return loaded, err
}

// withBaselines returns the controls of a round, in which each suspension of a cluster or a release has a
// baseline for the repository. It stores those that were missing.
func (d *decider) withBaselines(ctx context.Context, inputs decide.Inputs) ([]*pawlv1.Control, error) {
	all := slices.Clone(inputs.Controls)
	for i, control := range all {
		scope := control.GetScope()
		stored := control.GetBaselines()[d.id]
		isNarrow := control.GetAction() == pawlv1.Action_ACTION_SUSPEND && scope.GetRelease()+scope.GetCluster() != ""
		if !isNarrow || isSettled(stored) {
			continue
		}
		if stored != nil && !stored.GetLost() && !renames.CoversAny(scope, renames.Refs(inputs.Inventory)) {
			continue
		}
		baseline, err := d.baselineFor(ctx, control, inputs.Inventory)
		if err == nil && !proto.Equal(baseline, stored) {
			baseline, err = d.storeBaseline(ctx, control.GetId(), baseline)
		}
		if err != nil {
			return nil, err
		}
		all[i] = proto.CloneOf(control)
		all[i].Baselines = map[string]*pawlv1.Baseline{d.id: baseline}
	}
	return all, nil
}

// isSettled reports whether a baseline was taken while its suspension covered something. Any other may be replaced.
func isSettled(baseline *pawlv1.Baseline) bool { return len(baseline.GetClusters()) > 0 }

// baselineFor prefers the last round to the inventory, which may be from after a rename.
func (d *decider) baselineFor(
	ctx context.Context, control *pawlv1.Control, inventory *pawlv1.Inventory,
) (*pawlv1.Baseline, error) {
	scope := control.GetScope()
	current := renames.Refs(inventory)
	judged, err := d.lastJudged(ctx, d.id)
	if err != nil {
		return nil, err
	}
	for _, fleet := range [][]*pawlv1.ReleaseRef{judged, current} {
		if renames.CoversAny(scope, fleet) {
			return renames.NewBaseline(scope, fleet), nil
		}
	}
	isFound, err := d.isAccountedFor(ctx, control)
	return &pawlv1.Baseline{Lost: !isFound}, err
}

// isAccountedFor reports whether a suspension that covers nothing in this repository is for a cluster that has
// no releases yet, or for something in another repository.
func (d *decider) isAccountedFor(ctx context.Context, control *pawlv1.Control) (bool, error) {
	scope := control.GetScope()
	for _, id := range bus.Inventories.IDs(d.view) {
		if !overlaps(scope.GetRepositoryId(), id) {
			continue
		}
		inventory, err := bus.GetBlob[*pawlv1.Inventory](ctx, d.Bus, bus.Inventories.In(d.view, id).GetInventoryBlob())
		judged, judgedErr := d.lastJudged(ctx, id)
		err = errors.Join(err, judgedErr)
		if err != nil {
			return false, err
		}
		hasCluster := slices.ContainsFunc(inventory.GetClusters(), func(cluster *pawlv1.Cluster) bool {
			return scope.GetRelease() == "" && cluster.GetName() == scope.GetCluster()
		})
		hasBaseline := isSettled(control.GetBaselines()[id])
		if hasCluster || hasBaseline || renames.CoversAny(scope, append(judged, renames.Refs(inventory)...)) {
			return true, nil
		}
	}
	return false, nil
}

// lastJudged returns the releases and workloads of a repository's last round.
func (d *decider) lastJudged(ctx context.Context, repositoryID string) ([]*pawlv1.ReleaseRef, error) {
	fleet, err := affected.Load(ctx, d.Bus, repositoryID)
	if err != nil {
		return nil, err
	}
	var refs []*pawlv1.ReleaseRef
	for _, decision := range fleet.Decisions {
		refs = append(refs, decision.GetReleases()...)
	}
	return refs, nil
}

// storeBaseline returns the baseline that is in force, which is an earlier one if there was one already.
func (d *decider) storeBaseline(
	ctx context.Context, controlID string, baseline *pawlv1.Baseline,
) (*pawlv1.Baseline, error) {
	inForce := baseline
	_, err := d.amend(ctx, func(record *pawlv1.Controls) error {
		i := slices.IndexFunc(record.GetControls(), func(c *pawlv1.Control) bool { return c.GetId() == controlID })
		if i < 0 {
			return nil
		}
		control := record.GetControls()[i]
		if earlier := control.GetBaselines()[d.id]; isSettled(earlier) {
			inForce = earlier
			return nil
		}
		if control.Baselines == nil {
			control.Baselines = map[string]*pawlv1.Baseline{}
		}
		control.Baselines[d.id] = baseline
		return nil
	})
	// Without room for a baseline, a later rename finds the suspension lost, and that holds everything.
	if status.Code(err) == codes.ResourceExhausted {
		return baseline, nil
	}
	return inForce, err
}

// movedInto returns the ids of the suspensions whose releases have all been renamed into a scope,
// so that a suspension can be ended by its new name too.
func (a *api) movedInto(ctx context.Context, scope *pawlv1.Scope) ([]string, error) {
	if scope.GetRelease()+scope.GetCluster() == "" {
		return nil, nil
	}
	isInside := map[string]bool{}
	for _, id := range a.repositoriesIn(scope) {
		in := a.inputs(id)
		inventory, err := bus.GetBlob[*pawlv1.Inventory](ctx, a.Bus, in.head.GetInventoryBlob())
		if err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		fleet := renames.Refs(inventory)
		for _, control := range in.controls.GetControls() {
			own := control.GetScope()
			baseline := control.GetBaselines()[id]
			if renames.CoversAny(own, fleet) {
				isInside[control.GetId()] = false
			} else if _, isKnown := isInside[control.GetId()]; !isKnown && renames.HasBecome(own, baseline, fleet, scope) {
				isInside[control.GetId()] = true
			}
		}
	}
	var ids []string
	for id, is := range isInside {
		if is {
			ids = append(ids, id)
		}
	}
	return ids, nil
}
