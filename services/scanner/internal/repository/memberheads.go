package repository

import (
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// claimMembers takes the inventories away from the repositories that a root has just begun to name, so that they are
// not decided both alone and as a part of its fleet. Their own jobs would only do so at their next scan.
func (j *InventoryJob) claimMembers(ctx context.Context, root *pawlv1.InventoryHead) error {
	for _, member := range root.GetMembers() {
		target, isConfigured := Find(j.Repositories.Targets, member.GetRepository().GetId())
		if !isConfigured || root.GetError() != "" {
			continue
		}
		head, revision, err := bus.Inventories.GetRevision(ctx, j.Bus, target.Repository.GetId())
		if err != nil {
			return err
		}
		if head.GetInventoryBlob() == "" {
			continue
		}
		all, err := j.Builder.survey(ctx, func(config.Target, *pawlv1.InventoryHead) bool { return false })
		if err != nil {
			return err
		}
		owner := all.rootOf(all[all.index(target.Repository.GetId())])
		if owner.id() == target.Repository.GetId() {
			continue
		}
		claimed := &pawlv1.InventoryHead{
			Repository:    target.Repository,
			Sweep:         head.GetSweep(),
			Forced:        head.GetForced(),
			BranchLogBlob: head.GetBranchLogBlob(),
			ReadAt:        head.GetReadAt(),
			RootId:        owner.id(),
		}
		if _, err := bus.Inventories.Swap(ctx, j.Bus, target.Repository.GetId(), claimed, revision); err != nil {
			return err
		}
	}
	return nil
}
