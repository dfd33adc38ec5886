package history

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// addLanding says of each move how early its commit can have reached the branch. A fast-forward keeps a commit's
// old date, but the commit came after its ancestors, and after Pawl last saw the branch without it.
func addLanding(lineages []*pawlv1.ReleaseHistory, line []*commit, log *pawlv1.BranchLog, now time.Time) {
	at := positions(line)
	// earliest has, at first, the bounds that start at each place in the line.
	earliest := make([]int64, len(line)+1)
	next := 0
	for _, tip := range log.GetEarlierTips() {
		// A tip that a force push has removed is taken to have had no more than the tip before it.
		if place, isOnLine := at[tip.GetCommit()]; isOnLine {
			next = place + 1
		}
		earliest[next] = max(earliest[next], tip.GetLastSeen().GetSeconds())
	}
	var bound int64
	for i, c := range line {
		bound = max(bound, earliest[i])
		earliest[i] = bound
		// One commit from a wrong clock must not hold up those that follow it.
		if c.Time <= now.Unix() {
			bound = max(bound, c.Time)
		}
	}
	for _, lineage := range lineages {
		for _, move := range lineage.GetMoves() {
			if landed := earliest[at[move.GetCommit()]]; landed > move.GetTime().GetSeconds() {
				move.Landed = timestamppb.New(time.Unix(landed, 0))
			}
		}
	}
}

// addRewritten adds the moves that Pawl saw, and that are between commits which the branch no longer has.
func addRewritten(lineages []*pawlv1.ReleaseHistory, line []*commit, log *pawlv1.BranchLog) {
	at := positions(line)
	byID := map[string]*pawlv1.ReleaseHistory{}
	for _, lineage := range lineages {
		byID[lineage.GetId()] = lineage
	}
	for _, seen := range log.GetMoves() {
		_, hasFrom := at[seen.GetFromCommit()]
		_, hasTo := at[seen.GetMove().GetCommit()]
		if hasFrom && hasTo {
			continue
		}
		for _, move := range underHeirs(seen.GetMove(), log.GetDeployments().GetDeployments()) {
			if lineage := byID[move.GetLineage()]; lineage != nil {
				lineage.Moves = withRewritten(lineage.GetMoves(), move)
			}
		}
	}
}

// withRewritten inserts a move where it leaves the cluster with the version that git says it had, so that the
// moves still follow on from each other.
func withRewritten(moves []*pawlv1.Move, lost *pawlv1.Move) []*pawlv1.Move {
	place := 0
	for i, move := range moves {
		if move.GetCluster() == lost.GetCluster() && proto.Equal(move.GetTo(), lost.GetTo()) {
			place = i + 1
		}
	}
	return slices.Insert(moves, place, proto.CloneOf(lost))
}
