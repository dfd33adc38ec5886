package cli

import (
	"cmp"
	"context"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// A fleet may span several repositories. Each has its own rounds and events, but they share one inventory.

// membersOf returns the members whose rounds follow from those of some roots.
func membersOf(heads []*pawlv1.InventoryHead) []*pawlv1.Repository {
	var members []*pawlv1.Repository
	for _, head := range heads {
		for _, member := range head.GetMembers() {
			if len(member.GetSharedWith()) == 0 {
				members = append(members, member.GetRepository())
			}
		}
	}
	return members
}

// withMembers adds the members of a fleet to the selected repositories, if the command selects that fleet's root.
func (s *session) withMembers(ctx context.Context, selected []*pawlv1.Repository) ([]*pawlv1.Repository, error) {
	if s.repository == "" {
		return selected, nil
	}
	heads, err := s.headsAfterFirstRead(ctx)
	return appendRepositories(selected, membersOf(heads)...), err
}

// headsAfterFirstRead returns the heads of the selected repositories once the scanner has tried to read each of them.
// Until then a head does not list its fleet's members.
func (s *session) headsAfterFirstRead(ctx context.Context) ([]*pawlv1.InventoryHead, error) {
	heads, err := s.inventoryHeads(ctx)
	isUnread := func(head *pawlv1.InventoryHead) bool { return head.GetSweep() == 0 }
	if err != nil || !slices.ContainsFunc(heads, isUnread) {
		return heads, err
	}
	for _, head := range heads {
		_ = s.awaitRead(ctx, head.GetRepository(), 1) // a read that fails shows in the head
	}
	return s.inventoryHeads(ctx)
}

// awaitRead waits until a repository has been read for a scan generation. For the generation 0 it does not wait.
func (s *session) awaitRead(ctx context.Context, repository *pawlv1.Repository, generation uint64) error {
	if generation == 0 {
		return nil
	}
	request := &pawlv1.ListReleasesRequest{RepositoryId: repository.GetId(), Sweep: generation, PageSize: 1}
	_, err := s.ListReleases(ctx, request)
	return err
}

// appendRepositories leaves out the repositories that the list has already.
func appendRepositories(list []*pawlv1.Repository, added ...*pawlv1.Repository) []*pawlv1.Repository {
	list = slices.Clone(list)
	for _, repository := range added {
		isSame := func(listed *pawlv1.Repository) bool { return listed.GetId() == repository.GetId() }
		if !slices.ContainsFunc(list, isSame) {
			list = append(list, repository)
		}
	}
	return list
}

// concernsAny reports whether an event is about one of some repositories, or about all repositories.
func concernsAny(event *pawlv1.Event, repositories []*pawlv1.Repository) bool {
	return event.GetRepository() == nil || slices.ContainsFunc(repositories, func(r *pawlv1.Repository) bool {
		return r.GetId() == event.GetRepository().GetId()
	})
}

// fleetsOf returns the root of each fleet that has one of some repositories. It waits until they have been read for a
// scan generation, unless that is 0.
func (s *session) fleetsOf(
	ctx context.Context, repositories []*pawlv1.Repository, generation uint64,
) ([]*pawlv1.Repository, error) {
	if s.repository == "" && len(repositories) == 1 {
		return repositories, nil
	}
	for _, repository := range repositories {
		if err := s.awaitRead(ctx, repository, generation); err != nil {
			return nil, err
		}
	}
	all, err := s.headsOf(ctx, "")
	if err != nil {
		return nil, err
	}
	heads := map[string]*pawlv1.InventoryHead{}
	for _, head := range all {
		heads[head.GetRepository().GetId()] = head
	}
	var roots []*pawlv1.Repository
	for _, repository := range repositories {
		rootID := heads[repository.GetId()].GetRootId()
		roots = appendRepositories(roots, cmp.Or(heads[rootID].GetRepository(), repository))
	}
	return roots, nil
}
