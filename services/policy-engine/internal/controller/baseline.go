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
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/renames"
)

// baselines records, for each suspension of a cluster or a release, what one repository's fleet looked like when the
// suspension was made. Package renames uses the baseline to follow a rename. Only a repository's decider stores them.
type baselines struct {
	repositoryID string
	bus          *bus.Bus
	view         *bus.View
	controls     *controls.Store
}

// addMissing returns the controls of a round, in which each suspension of a cluster or a release has a baseline for
// the repository. It stores the baselines that it had to take.
func (b *baselines) addMissing(
	ctx context.Context, inForce []*pawlv1.Control, inventory *pawlv1.Inventory,
) ([]*pawlv1.Control, error) {
	inForce = slices.Clone(inForce)
	for i, control := range inForce {
		if !b.needsBaseline(control, inventory) {
			continue
		}
		baseline, err := b.newBaseline(ctx, control, inventory)
		if err != nil {
			return nil, err
		}
		if !proto.Equal(baseline, control.GetBaselines()[b.repositoryID]) {
			baseline, err = b.store(ctx, control.GetId(), baseline)
			if err != nil {
				return nil, err
			}
		}
		inForce[i] = proto.CloneOf(control)
		inForce[i].Baselines = map[string]*pawlv1.Baseline{b.repositoryID: baseline}
	}
	return inForce, nil
}

func (b *baselines) needsBaseline(control *pawlv1.Control, inventory *pawlv1.Inventory) bool {
	scope := control.GetScope()
	stored := control.GetBaselines()[b.repositoryID]
	switch {
	case control.GetAction() != pawlv1.Action_ACTION_SUSPEND, !controls.IsNarrow(scope), isFinal(stored):
		return false
	case stored == nil, stored.GetLost():
		return true
	}
	// The stored baseline is empty, because the suspension covered nothing in this repository at that time.
	return renames.CoversAny(scope, renames.Refs(inventory))
}

// isFinal reports whether a baseline was taken while its suspension covered something. Any other may be replaced.
func isFinal(baseline *pawlv1.Baseline) bool { return len(baseline.GetClusters()) > 0 }

// newBaseline takes a baseline for a suspension. It prefers the last round's fleet to the inventory, because the
// inventory may be from after a rename.
func (b *baselines) newBaseline(
	ctx context.Context, suspension *pawlv1.Control, inventory *pawlv1.Inventory,
) (*pawlv1.Baseline, error) {
	scope := suspension.GetScope()
	lastFleet, err := b.lastRoundFleet(ctx, b.repositoryID)
	if err != nil {
		return nil, err
	}
	for _, fleet := range [][]*pawlv1.ReleaseRef{lastFleet, renames.Refs(inventory)} {
		if renames.CoversAny(scope, fleet) {
			return renames.NewBaseline(scope, fleet), nil
		}
	}
	hasTarget, err := b.hasTargetAnywhere(ctx, suspension)
	return &pawlv1.Baseline{Lost: !hasTarget}, err
}

// hasTargetAnywhere reports whether a suspension that covers nothing in this repository is for a cluster that has no
// releases yet, or for something in another repository.
func (b *baselines) hasTargetAnywhere(ctx context.Context, suspension *pawlv1.Control) (bool, error) {
	scope := suspension.GetScope()
	isSuspendedCluster := func(cluster *pawlv1.Cluster) bool {
		return scope.GetRelease() == "" && cluster.GetName() == scope.GetCluster()
	}
	for _, id := range bus.Inventories.IDs(b.view) {
		if !controls.RepositoriesOverlap(scope.GetRepositoryId(), id) {
			continue
		}
		inventoryBlob := bus.Inventories.FromView(b.view, id).GetInventoryBlob()
		inventory, inventoryErr := bus.GetBlob[*pawlv1.Inventory](ctx, b.bus, inventoryBlob)
		lastFleet, lastFleetErr := b.lastRoundFleet(ctx, id)
		if err := errors.Join(inventoryErr, lastFleetErr); err != nil {
			return false, err
		}
		hasCluster := slices.ContainsFunc(inventory.GetClusters(), isSuspendedCluster)
		hasBaseline := isFinal(suspension.GetBaselines()[id])
		if hasCluster || hasBaseline || renames.CoversAny(scope, append(lastFleet, renames.Refs(inventory)...)) {
			return true, nil
		}
	}
	return false, nil
}

// lastRoundFleet returns the releases and workloads of a repository's last round.
func (b *baselines) lastRoundFleet(ctx context.Context, repositoryID string) ([]*pawlv1.ReleaseRef, error) {
	fleet, err := affected.Load(ctx, b.bus, repositoryID)
	if err != nil {
		return nil, err
	}
	var refs []*pawlv1.ReleaseRef
	for _, decision := range fleet.Decisions {
		refs = append(refs, decision.GetReleases()...)
	}
	return refs, nil
}

// store gives a control its baseline, unless the control has a final baseline already. It returns the baseline to use.
func (b *baselines) store(ctx context.Context, controlID string, baseline *pawlv1.Baseline) (*pawlv1.Baseline, error) {
	effective := baseline
	_, err := b.controls.Update(ctx, func(record *pawlv1.Controls) error {
		i := slices.Index(controls.IDs(record), controlID)
		if i < 0 {
			return nil
		}
		control := record.GetControls()[i]
		if earlier := control.GetBaselines()[b.repositoryID]; isFinal(earlier) {
			effective = earlier
			return nil
		}
		if control.Baselines == nil {
			control.Baselines = map[string]*pawlv1.Baseline{}
		}
		control.Baselines[b.repositoryID] = baseline
		return nil
	})
	// It is safe to go on if the record has no room for the baseline. After a rename, the suspension then counts as
	// lost, and a lost suspension holds everything that it could be for.
	if status.Code(err) == codes.ResourceExhausted {
		return baseline, nil
	}
	return effective, err
}
