package history

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// lowering is a move that goes back.
type lowering struct {
	// index is the place of the move in its list.
	index int
	// move starts at the version that the cluster had last, even if the release was absent in between.
	move *pawlv1.Move
}

// findLowerings returns the moves of one lineage that go to a lower number. Where numbers do not order two
// versions, a move goes back if the cluster has had its target before.
func findLowerings(moves []*pawlv1.Move) []lowering {
	type stay struct{ cluster, version, digest string }
	var found []lowering
	had := map[stay]bool{}
	lastLeft := map[string]*pawlv1.Move{}
	for i, move := range moves {
		cluster := move.GetCluster()
		to := move.GetTo()
		if from := move.GetFrom(); from != nil {
			had[stay{cluster, from.GetVersion(), from.GetDigest()}] = true
			lastLeft[cluster] = move
		}
		left := lastLeft[cluster]
		if left == nil || to == nil || proto.Equal(left.GetFrom(), to) {
			continue
		}
		order := compareVersions(left.GetFrom(), to)
		if order > 0 || order == 0 && had[stay{cluster, to.GetVersion(), to.GetDigest()}] {
			whole := proto.CloneOf(move)
			whole.From = left.GetFrom()
			whole.Accepted = left.GetAccepted()
			found = append(found, lowering{index: i, move: whole})
		}
	}
	return found
}

// compareVersions goes by the numbers in two versions. It returns 0 if either has none.
func compareVersions(a, b *pawlv1.Pinned) int {
	x := numberOf(a.GetVersion())
	y := numberOf(b.GetVersion())
	if x == "" || y == "" {
		return 0
	}
	return compareNumbers(x, y)
}

// LogLowerings adds the lowerings in an answer to a log, so that they outlast the commits that show them.
func LogLowerings(log *pawlv1.BranchLog, answer *pawlv1.History) {
	for _, lineage := range answer.GetAnswered().GetReleases() {
		for _, found := range findLowerings(lineage.GetMoves()) {
			if !found.move.GetRewritten() && !isLogged(log, found.move) {
				log.Moves = append(log.Moves, &pawlv1.SeenMove{Move: found.move, FromCommit: found.move.GetCommit()})
			}
		}
	}
}

// isLogged reports whether a log has a move, or the same change at a later time.
func isLogged(log *pawlv1.BranchLog, move *pawlv1.Move) bool {
	return slices.ContainsFunc(log.GetMoves(), func(seen *pawlv1.SeenMove) bool {
		logged := seen.GetMove()
		return logged.GetLineage() == move.GetLineage() && logged.GetCluster() == move.GetCluster() &&
			proto.Equal(logged.GetFrom(), move.GetFrom()) && proto.Equal(logged.GetTo(), move.GetTo()) &&
			logged.GetTime().GetSeconds() >= move.GetTime().GetSeconds()
	})
}

// acceptedFor returns what the accept annotations of a deployment name, and those of the same release elsewhere.
// Lowering the deployment overrules them all.
func acceptedFor(d *pawlv1.Deployment, all *pawlv1.Deployments) []string {
	if d == nil {
		return nil
	}
	accepted := slices.Clone(d.GetAccepted())
	for _, other := range all.GetDeployments() {
		if len(other.GetAccepted()) > 0 && !other.GetGone() &&
			(other.GetReleaseKey() == d.GetReleaseKey() || areNamesakes(d, other)) {
			accepted = append(accepted, other.GetAccepted()...)
		}
	}
	return lists.Set(accepted)
}
