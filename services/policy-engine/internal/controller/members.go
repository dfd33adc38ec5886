package controller

import (
	"context"
	"errors"
	"maps"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// A fleet of several repositories is decided once, by its root's decider. This file gives each repository its own
// round, with its own claim, refusal and writes.

// newRoundResult divides a fleet's result among the repositories whose rounds the root publishes.
func newRoundResult(whole propose.Result, snapshot inputs.Snapshot) roundResult {
	result := roundResult{Result: whole}
	parts := maps.Clone(whole.Parts)
	if parts != nil {
		result.Result = parts[""]
		delete(parts, "")
	}
	for _, member := range snapshot.Members {
		name := member.Head.GetRepository().GetName()
		own := &roundResult{Result: parts[name]}
		own.Incomplete = false
		own.FinishedRollbacks = nil
		result.members = append(result.members, own)
		delete(parts, name)
		// A rollback whose pins cannot be seen is not known to be finished.
		if member.Head.GetError() != "" {
			result.FinishedRollbacks = nil
		}
	}
	// Pawl writes nothing to a member that another fleet has too, so its pins are only shown.
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		result.Decisions = slices.Concat(result.Decisions, parts[name].Decisions)
		result.Problems = slices.Concat(result.Problems, parts[name].Problems)
	}
	return result
}

// part is one repository's share of a pass of deciding.
type part struct {
	decider  *decider
	snapshot inputs.Snapshot
	// loaded has the repository's own pull requests, controls and store trailer.
	loaded decide.Inputs
	result *roundResult
}

// name returns the name in the repository's paths, which is "" for the root.
func (p part) name() string {
	if p.snapshot.Root == nil {
		return ""
	}
	return p.snapshot.Head.GetRepository().GetName()
}

func (p part) awaitsPullRequests() bool { return p.result.PullRequests && p.loaded.PullRequests == nil }

// readableParts returns the root's part, and then that of each member that has been read.
func (d *decider) readableParts(snapshot inputs.Snapshot, loaded decide.Inputs, result *roundResult) []part {
	parts := []part{{decider: d, snapshot: snapshot, loaded: withControlsOf(loaded, d.repositoryID), result: result}}
	for i, member := range snapshot.Members {
		if member.Head.GetError() != "" {
			continue
		}
		repository := member.Head.GetRepository()
		own := withControlsOf(loaded, repository.GetId())
		own.PullRequests = loaded.MemberPullRequests[repository.GetName()]
		if history := loaded.History; history != nil {
			own.History = &pawlv1.History{
				Store:   history.GetMemberStores()[repository.GetId()],
				Shallow: history.GetShallow(),
				Error:   history.GetError(),
			}
		}
		parts = append(parts, part{decider: d.member(member), snapshot: member, loaded: own, result: result.members[i]})
	}
	return parts
}

// withControlsOf leaves out the controls that are for another member.
func withControlsOf(loaded decide.Inputs, repositoryID string) decide.Inputs {
	loaded.Controls = slices.DeleteFunc(slices.Clone(loaded.Controls), func(control *pawlv1.Control) bool {
		id := control.GetScope().GetRepositoryId()
		return id != "" && id != repositoryID && id != loaded.RepositoryID
	})
	return loaded
}

func (d *decider) member(snapshot inputs.Snapshot) *decider {
	id := snapshot.Head.GetRepository().GetId()
	if d.members[id] == nil {
		d.members[id] = d.newMember(id)
	}
	return d.members[id]
}

// withholdUnawaitedWrites is for a single command. One repository's stale change has the whole fleet decided again,
// but the command has by then reported on the other repositories. They get no further writes.
func (p part) withholdUnawaitedWrites(outcome *pawlv1.Outcome, isFollowUp bool) {
	d := p.decider
	if last := d.machine.published; last != nil && last.GetSweep() < p.snapshot.Head.GetSweep() {
		isRetry := outcome.GetResult() == pawlv1.Result_RESULT_STALE && outcome.GetRound().GetSweep() >= last.GetSweep()
		d.hasWritten = !isRetry
		d.hasProposed = !isRetry && !isFollowUp && !p.snapshot.PullRequests.GetReconciliation().GetUnfinished()
	}
	if d.hasWritten {
		p.result.Change = nil
	}
	if d.hasProposed {
		p.result.Proposals = nil
	}
}

// checkWriters looks for other writers of each repository, and reports whether that needs git's history.
func checkWriters(ctx context.Context, parts []part) (needsHistory bool, _ error) {
	var errs error
	root := parts[0]
	for _, p := range parts {
		needs, err := p.decider.writerCheck.check(ctx, p.snapshot, p.loaded, p.result)
		needsHistory = needsHistory || needs
		errs = errors.Join(errs, err)
		root.result.Incomplete = root.result.Incomplete || p.result.Incomplete
		// An earlier store that wrote only to the root may have had suspensions for the whole fleet.
		if root.decider.writerCheck.awaitsSearch(root.snapshot) {
			p.result.withholdWrites()
			p.result.claim = nil
		}
	}
	return needsHistory, errs
}

// needsOf returns what a pass needs from the other services.
func needsOf(parts []part, needsStoreTrailer bool) dispatch.Needs {
	needs := dispatch.Needs{
		Needs:          parts[0].result.Needs,
		StoreTrailer:   needsStoreTrailer,
		PullRequestsOf: map[string]bool{},
	}
	for _, p := range parts {
		needs.PullRequests = needs.PullRequests || p.result.PullRequests
		needs.PullRequestsOf[p.decider.repositoryID] = p.result.PullRequests
	}
	return needs
}

// publishMembers publishes the round of each member of the fleet.
func (d *decider) publishMembers(ctx context.Context, snapshot inputs.Snapshot, result roundResult) error {
	for i, member := range snapshot.Members {
		var own roundResult
		if i < len(result.members) {
			own = *result.members[i]
		}
		own.AwaitsFixes = result.AwaitsFixes
		if err := d.member(member).publish(ctx, member, own); err != nil {
			return err
		}
	}
	return nil
}
