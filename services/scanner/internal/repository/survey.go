package repository

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// placed is the result of reading a repository: the root of its fleet, and the build if it is that root itself.
type placed struct {
	root config.Target
	build
}

// surveyed is this process's last attempt to read a repository as a root.
type surveyed struct {
	// generation is the scan generation that had been requested for the repository when the attempt began.
	generation uint64
	// facts is nil if no attempt has succeeded.
	facts *fleetFacts
}

// FleetOf returns the fleet that a repository belongs to. It reads the repositories if no scan has done so yet.
func (b *Builder) FleetOf(ctx context.Context, target config.Target) (Fleet, error) {
	if len(b.repositories.Targets) == 1 {
		return Fleet{Root: target}, nil
	}
	fleet, isRoot, err := b.ownFleet(ctx, target)
	if err == nil && !isRoot {
		fleet, _, err = b.ownFleet(ctx, fleet.Root)
	}
	return fleet, err
}

// ownFleet returns the fleet of which a repository is the root. For a member, the result has only the root.
func (b *Builder) ownFleet(ctx context.Context, target config.Target) (_ Fleet, isRoot bool, _ error) {
	head, err := bus.Inventories.Get(ctx, b.bus, target.Repository.GetId())
	if err != nil || head.GetInventoryBlob() != "" {
		return Fleet{Root: target, Revision: head.GetRevision(), Members: head.GetMembers()}, true, err
	}
	result, err := b.place(ctx, target)
	fleet := Fleet{Root: result.root, Revision: result.revision, Members: result.members}
	return fleet, result.root.Repository == target.Repository, err
}

// place finds out which fleet a repository belongs to, and builds that fleet if the repository is its root.
func (b *Builder) place(ctx context.Context, target config.Target) (placed, error) {
	if len(b.repositories.Targets) == 1 {
		result, err := b.buildTip(ctx, Fleet{Root: target})
		return placed{root: target, build: result}, err
	}
	if root, isMember, err := b.knownRoot(ctx, target); isMember || err != nil {
		return placed{root: root}, err
	}
	result, buildErr := b.buildAsRoot(ctx, target, nil)
	// Only a repository that is listed earlier can take a bootstrapped one as its member.
	isBootstrapped := slices.Contains(result.bootstrapped, "") && !target.IsGiven
	all, err := b.survey(ctx, func(other config.Target, head *pawlv1.InventoryHead) bool {
		_, isMember := Find(b.repositories.Targets, head.GetRootId())
		mayBeItsRoot := !target.IsRoot && (!isBootstrapped || other.IsRoot || b.isListedBefore(other, target))
		mayShareMembers := len(result.members) > 0 && !slices.Contains(result.named, other.Repository.GetId())
		return !isMember && (mayBeItsRoot || mayShareMembers)
	})
	if err != nil {
		return placed{}, err
	}
	own := all[all.index(target.Repository.GetId())]
	if root := all.rootOf(own); root.id() != own.id() {
		return placed{root: root.target}, nil
	}
	if buildErr != nil {
		return placed{}, buildErr
	}
	standsAlone := (isBootstrapped || result.hasClusterFolders) && len(result.named) == 0
	if other, isInDoubt := all.unknownBefore(own); isInDoubt && !target.IsRoot && !standsAlone {
		return placed{}, fmt.Errorf("it may be a part of %s, which has never been read; "+
			"if it is not, give it root: true in the configuration", other.target.Repository.GetName())
	}
	if members, hasChanged := withSharing(result.fleetFacts, all, own); hasChanged {
		result, err = b.buildAsRoot(ctx, target, members)
	}
	return placed{root: target, build: result}, err
}

func (b *Builder) isListedBefore(first, second config.Target) bool {
	position := func(wanted config.Target) int {
		isWanted := func(target config.Target) bool { return target.Repository == wanted.Repository }
		return slices.IndexFunc(b.repositories.Targets, isWanted)
	}
	return position(first) < position(second)
}

// knownRoot returns the root of a repository if that is certain without reading the repository itself: the root that
// it had at the last scan or, for --with, a bootstrapped repository, provided that this root names it.
func (b *Builder) knownRoot(ctx context.Context, target config.Target) (_ config.Target, isMember bool, _ error) {
	id := target.Repository.GetId()
	previous, err := bus.Inventories.Get(ctx, b.bus, id)
	if err != nil || (previous.GetRootId() == "" && !target.IsGiven) {
		return config.Target{}, false, err
	}
	all, err := b.survey(ctx, func(other config.Target, _ *pawlv1.InventoryHead) bool {
		return other.Repository.GetId() == previous.GetRootId() || (target.IsGiven && !other.IsGiven)
	})
	if err != nil {
		return config.Target{}, false, err
	}
	own := all[all.index(id)]
	root := all.rootOf(own)
	isCertain := root.id() == previous.GetRootId() || root.isBootstrapped
	return root.target, isCertain && root.namesOther(own), nil
}

// withSharing returns a fleet's members with the other roots that they feed, and whether any of those has changed.
func withSharing(facts fleetFacts, all membership, root standing) (members []*pawlv1.Member, hasChanged bool) {
	for _, member := range facts.members {
		other := all[all.index(member.GetRepository().GetId())]
		other.isBootstrapped = slices.Contains(facts.bootstrapped, member.GetRepository().GetName())
		shared := all.sharedWith(root, other)
		hasChanged = hasChanged || !slices.Equal(shared, member.GetSharedWith())
		members = append(members, &pawlv1.Member{
			Repository: member.GetRepository(),
			SharedWith: shared,
			Unnamed:    member.GetUnnamed(),
		})
	}
	return members, hasChanged
}

// buildAsRoot builds a repository's fleet and records what that shows. If members is nil, it starts from the members
// that the fleet last had.
func (b *Builder) buildAsRoot(ctx context.Context, target config.Target, members []*pawlv1.Member) (build, error) {
	defer b.building.lock(target.Repository.GetId())()
	return b.buildAndRecord(ctx, target, members)
}

// buildAndRecord is buildAsRoot for a caller that holds the repository's lock.
func (b *Builder) buildAndRecord(ctx context.Context, target config.Target, members []*pawlv1.Member) (build, error) {
	id := target.Repository.GetId()
	requested, err := bus.RequestedScans.Get(ctx, b.bus, id)
	if err != nil {
		return build{}, err
	}
	head, err := bus.Inventories.Get(ctx, b.bus, id)
	if err != nil {
		return build{}, err
	}
	if members == nil {
		members = b.knownFacts(id, head).members
	}
	result, err := b.buildFleet(ctx, target, members)
	if ctx.Err() != nil {
		return build{}, ctx.Err()
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	attempt := b.surveys[id]
	if err == nil {
		attempt = surveyed{generation: requested.GetSweep(), facts: &result.fleetFacts}
	}
	b.surveys[id] = attempt
	return result, err
}

func (b *Builder) lastSurvey(id string) (_ surveyed, isAttempted bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	attempt, isAttempted := b.surveys[id]
	return attempt, isAttempted
}

// knownFacts returns the facts of this process's last build of a repository, or those in its head if they are newer.
func (b *Builder) knownFacts(id string, head *pawlv1.InventoryHead) fleetFacts {
	attempt, _ := b.lastSurvey(id)
	isHeadRead := head.GetError() == "" && head.GetSweep() > attempt.generation
	if attempt.facts != nil && !isHeadRead {
		return *attempt.facts
	}
	// A repository that has been a root with members counts as having clusters.
	facts := fleetFacts{members: head.GetMembers(), hasClusterFolders: len(head.GetMembers()) > 0}
	for _, member := range head.GetMembers() {
		if !member.GetUnnamed() {
			facts.named = append(facts.named, member.GetRepository().GetId())
		}
		if name := member.GetRepository().GetName(); slices.Contains(member.GetSharedWith(), name) {
			facts.bootstrapped = append(facts.bootstrapped, name)
		}
	}
	if head.GetBootstrapped() {
		facts.bootstrapped = append(facts.bootstrapped, "")
	}
	return facts
}

// survey returns what is known of every repository. It first reads each repository that isNeeded selects, unless this
// process has tried that before: a stored head may be from a time when other repositories were listed.
func (b *Builder) survey(
	ctx context.Context, isNeeded func(config.Target, *pawlv1.InventoryHead) bool,
) (membership, error) {
	targets := b.repositories.Targets
	heads := make([]*pawlv1.InventoryHead, len(targets))
	for i, target := range targets {
		var err error
		heads[i], err = bus.Inventories.Get(ctx, b.bus, target.Repository.GetId())
		if err != nil {
			return nil, err
		}
	}
	var reads sync.WaitGroup
	for i, target := range targets {
		if isNeeded(target, heads[i]) {
			reads.Go(func() { b.surveyOnce(ctx, target) })
		}
	}
	reads.Wait()

	all := lists.Map(targets, func(target config.Target) standing { return standing{target: target} })
	for i, head := range heads {
		attempt, isAttempted := b.lastSurvey(all[i].id())
		facts := b.knownFacts(all[i].id(), head)
		all[i].names = facts.named
		all[i].hasClusterFolders = facts.hasClusterFolders
		all[i].isUnknown = isAttempted && attempt.facts == nil && head.GetInventoryBlob()+head.GetRootId() == ""
		for k, target := range targets {
			name := target.Repository.GetName()
			if k == i {
				name = ""
			}
			all[k].isBootstrapped = all[k].isBootstrapped || slices.Contains(facts.bootstrapped, name)
		}
	}
	return all, ctx.Err()
}

func (b *Builder) surveyOnce(ctx context.Context, target config.Target) {
	id := target.Repository.GetId()
	if _, isAttempted := b.lastSurvey(id); isAttempted {
		return
	}
	defer b.building.lock(id)()
	if _, isAttempted := b.lastSurvey(id); !isAttempted {
		_, _ = b.buildAndRecord(ctx, target, nil) // the repository's own job reports a failure
	}
}
