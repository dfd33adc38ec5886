package inputs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/controls"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// FleetID returns the id of the root of the fleet that a repository is a member of, or else the repository's own id.
func (r *Reader) FleetID(repositoryID string) string {
	if rootID := bus.Inventories.FromView(r.view, repositoryID).GetRootId(); rootID != "" {
		return rootID
	}
	return repositoryID
}

// FleetSnapshot returns the snapshot of the fleet that a repository is the root or a member of.
func (r *Reader) FleetSnapshot(repositoryID string) Snapshot {
	return r.Snapshot(r.FleetID(repositoryID))
}

// Of returns the snapshot of one of the members, or else the snapshot itself.
func (s Snapshot) Of(repositoryID string) Snapshot {
	for _, member := range s.Members {
		if member.Head.GetRepository().GetId() == repositoryID {
			return member
		}
	}
	return s
}

// MemberHead returns the head that a member would have if it had its root's inventory as its own.
func MemberHead(root *pawlv1.InventoryHead, member *pawlv1.Member) *pawlv1.InventoryHead {
	head := &pawlv1.InventoryHead{
		Repository:    member.GetRepository(),
		Revision:      member.GetRevision(),
		Claims:        member.GetClaims(),
		Error:         member.GetError(),
		Sweep:         root.GetSweep(),
		Forced:        root.GetForced(),
		InventoryBlob: root.GetInventoryBlob(),
	}
	if root.GetError() != "" {
		head.Error = fmt.Sprintf("its fleet's root, %s, cannot be read", root.GetRepository().GetName())
	}
	return head
}

// addMembers gives a root's snapshot the snapshots of its members, and makes the ID cover those.
func (r *Reader) addMembers(snapshot *Snapshot) {
	root := snapshot.Head
	if len(root.GetMembers()) == 0 {
		return
	}
	parts := []string{snapshot.ID}
	var members []Snapshot
	for _, member := range root.GetMembers() {
		id := member.GetRepository().GetId()
		if len(member.GetSharedWith()) > 0 && r.FleetID(id) != root.GetRepository().GetId() {
			continue // another root publishes its rounds
		}
		own := *snapshot
		own.Root = root.GetRepository()
		own.Head = MemberHead(root, member)
		r.readPullRequests(&own)
		members = append(members, own)
		isChecked := slices.Contains(snapshot.Controls.GetCheckedRepositories(), id)
		parts = append(parts, id, own.PullRequestsBlob, fmt.Sprint(isChecked))
		for _, check := range own.headChecks {
			parts = append(parts, check.GetMerge().GetCommit(), check.GetResultBlob())
		}
	}
	snapshot.ID = text.HashID(parts...)
	for i := range members {
		members[i].ID = text.HashID(snapshot.ID, members[i].Head.GetRepository().GetId())
	}
	snapshot.Members = members
}

// loadMembers adds the members' pull requests, head checks and controls to the inputs of their fleet.
func (r *Reader) loadMembers(ctx context.Context, snapshot Snapshot, stored *fleet.Inputs) error {
	if len(snapshot.Head.GetMembers()) == 0 {
		return nil
	}
	if err := r.loadUnreadable(ctx, snapshot.Head, stored); err != nil {
		return err
	}
	stored.MemberPullRequests = map[string]*pawlv1.PullRequests{}
	for _, member := range snapshot.Members {
		if member.Head.GetError() != "" {
			continue
		}
		listing, listingErr := bus.GetBlob[*pawlv1.PullRequests](ctx, r.bus, member.PullRequestsBlob)
		headChecks, headChecksErr := r.loadHeadChecks(ctx, member.headChecks)
		if err := errors.Join(listingErr, headChecksErr); err != nil {
			return err
		}
		stored.MemberPullRequests[member.Head.GetRepository().GetName()] = listing
		maps.Copy(stored.HeadChecks, headChecks)
	}
	isInFleet := map[string]bool{controls.AllRepositories: true, stored.RepositoryID: true}
	for _, member := range stored.Inventory.GetMembers() {
		isInFleet[member.GetRepositoryId()] = true
	}
	inForce := controls.InForce(snapshot.Controls, controls.AllRepositories, stored.Now)
	stored.Controls = slices.DeleteFunc(inForce, func(control *pawlv1.Control) bool {
		return !isInFleet[control.GetScope().GetRepositoryId()]
	})
	return nil
}

// loadUnreadable adds the members that cannot be read to the inputs, with the log that says what they last had.
func (r *Reader) loadUnreadable(ctx context.Context, root *pawlv1.InventoryHead, stored *fleet.Inputs) error {
	for _, member := range root.GetMembers() {
		if member.GetError() != "" && !member.GetUnnamed() {
			stored.Unreadable = append(stored.Unreadable, member.GetRepository().GetName())
		}
	}
	if len(stored.Unreadable) == 0 {
		return nil
	}
	var err error
	stored.BranchLog, err = bus.GetBlob[*pawlv1.BranchLog](ctx, r.bus, root.GetBranchLogBlob())
	return err
}
