package history

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// positionsByHash returns the index of each commit in commits.
func positionsByHash(commits []*commit) map[string]int {
	positions := make(map[string]int, len(commits))
	for i, c := range commits {
		positions[c.Hash] = i
	}
	return positions
}

// earliestLandings returns the earliest time at which each commit, and then a further commit, can have reached the
// branch. A fast-forward keeps a commit's old date. But the commit arrived after its ancestors, and after Pawl last saw
// the branch without it.
func earliestLandings(commits []*commit, log *pawlv1.BranchLog, now time.Time) []int64 {
	positions := positionsByHash(commits)

	// lastSeenWithout[i] is when Pawl last saw the branch end just before commit i, in Unix seconds.
	lastSeenWithout := make([]int64, len(commits)+1)
	firstMissing := 0
	for _, tip := range log.GetEarlierTips() {
		// A tip that a force push has removed is taken to have had the same commits as the tip before it.
		if position, isOnBranch := positions[tip.GetCommit()]; isOnBranch {
			firstMissing = position + 1
		}
		lastSeenWithout[firstMissing] = max(lastSeenWithout[firstMissing], tip.GetLastSeen().GetSeconds())
	}

	earliestLanding := make([]int64, len(commits)+1)
	var bound int64
	for i, c := range commits {
		bound = max(bound, lastSeenWithout[i])
		earliestLanding[i] = bound
		// A commit with a date in the future must not delay the commits that follow it.
		if c.Time <= now.Unix() {
			bound = max(bound, c.Time)
		}
	}
	earliestLanding[len(commits)] = bound
	return earliestLanding
}

// describeMoves adds to the moves that the part's commits have made the name of the repository, and sets Landed if a
// commit must have reached the branch later than its date says.
func (p *part) describeMoves(releases []*pawlv1.ReleaseHistory) {
	positions := positionsByHash(p.commits)
	for _, release := range releases {
		for _, move := range release.GetMoves() {
			position, isOwn := positions[move.GetCommit()]
			if !isOwn {
				continue
			}
			move.Member = p.member
			if landed := p.landings[position]; landed > move.GetTime().GetSeconds() {
				move.Landed = timestamppb.New(time.Unix(landed, 0))
			}
		}
	}
}

// addRewrittenMoves adds the logged moves that git cannot show, because the branch has lost the commit before or
// after the move.
func addRewrittenMoves(releases []*pawlv1.ReleaseHistory, commits []*commit, log *pawlv1.BranchLog) {
	positions := positionsByHash(commits)
	releaseByKey := releasesByKey(releases)
	for _, seen := range log.GetMoves() {
		_, hasFrom := positions[seen.GetFromCommit()]
		_, hasTo := positions[seen.GetMove().GetCommit()]
		if hasFrom && hasTo {
			continue
		}
		for _, move := range withCopiesForNamesakes(seen.GetMove(), log.GetDeployments().GetDeployments()) {
			if release := releaseByKey[move.GetLineage()]; release != nil {
				release.Moves = insertRewrittenMove(release.GetMoves(), move)
			}
		}
	}
}

// insertRewrittenMove inserts a move after the last move that gave the same cluster the same version, or else at the
// start. The cluster is then left with the version that git says it had, so later moves still start from there.
func insertRewrittenMove(moves []*pawlv1.Move, rewritten *pawlv1.Move) []*pawlv1.Move {
	insertAt := 0
	for i, move := range moves {
		if move.GetCluster() == rewritten.GetCluster() && proto.Equal(move.GetTo(), rewritten.GetTo()) {
			insertAt = i + 1
		}
	}
	return slices.Insert(moves, insertAt, proto.CloneOf(rewritten))
}
