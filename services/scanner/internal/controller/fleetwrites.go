package controller

import (
	"cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// isFleetWriting reports whether git-committer has work left for another repository of a round's fleet. A single
// command does not read the fleet again until then, because a new round would replace the round that it waits for.
func (s *scheduler) isFleetWriting(round *pawlv1.Round) bool {
	root := cmp.Or(round.GetRoot(), round.GetRepository())
	ids := []string{root.GetId()}
	for _, member := range bus.Inventories.FromView(s.view, root.GetId()).GetMembers() {
		if len(member.GetSharedWith()) == 0 {
			ids = append(ids, member.GetRepository().GetId())
		}
	}
	for _, id := range ids {
		if id != round.GetRepository().GetId() && s.isWriting(id, round.GetSweep()) {
			return true
		}
	}
	return false
}

// isWriting reports whether a repository's round of a scan generation has yet to be published or carried out.
func (s *scheduler) isWriting(repositoryID string, generation uint64) bool {
	round := bus.Rounds.FromView(s.view, repositoryID)
	if round.GetSweep() < generation {
		return true
	}
	if round.GetChangeBlob() != "" {
		outcome := bus.Outcomes.FromView(s.view, repositoryID)
		if outcome.GetRound().GetSweep() < generation {
			return true
		}
		if outcome.GetResult() == pawlv1.Result_RESULT_STALE {
			return false
		}
	}
	reconciled := bus.PullRequests.FromView(s.view, repositoryID).GetReconciliation().GetRound()
	return round.GetProposalsBlob() != "" && reconciled.GetSweep() < generation
}
