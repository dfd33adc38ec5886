package history

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// lowering is a move back to an earlier version.
type lowering struct {
	// index is the index of the move in the list that was searched.
	index int
	// move is a copy that starts from the cluster's last version, even if the release was absent in between.
	move *pawlv1.Move
}

// clusterVersion is a version that a cluster has had.
type clusterVersion struct{ cluster, version, digest string }

func newClusterVersion(cluster string, pinned *pawlv1.Pinned) clusterVersion {
	return clusterVersion{cluster: cluster, version: pinned.GetVersion(), digest: pinned.GetDigest()}
}

// findLowerings returns the moves of one release that go to a lower version number. If numbers do not order the two
// versions, a move is a lowering when it goes to a version that the cluster has had before.
func findLowerings(moves []*pawlv1.Move) []lowering {
	var found []lowering
	hadBefore := map[clusterVersion]bool{}
	// lastDeparture holds each cluster's latest move away from a version.
	lastDeparture := map[string]*pawlv1.Move{}
	compare := memoizedCompare()
	for i, move := range moves {
		cluster := move.GetCluster()
		if from := move.GetFrom(); from != nil {
			hadBefore[newClusterVersion(cluster, from)] = true
			lastDeparture[cluster] = move
		}
		departure := lastDeparture[cluster]
		to := move.GetTo()
		if departure == nil || to == nil || proto.Equal(departure.GetFrom(), to) {
			continue
		}
		order := compare(departure.GetFrom(), to)
		isUnorderedReturn := order == 0 && hadBefore[newClusterVersion(cluster, to)]
		if order > 0 || isUnorderedReturn {
			joined := proto.CloneOf(move)
			joined.From = departure.GetFrom()
			joined.Accepted = departure.GetAccepted()
			found = append(found, lowering{index: i, move: joined})
		}
	}
	return found
}

// memoizedCompare returns compareVersions with a cache, because most clusters make the same moves.
func memoizedCompare() func(a, b *pawlv1.Pinned) int {
	orders := map[[2]string]int{}
	return func(a, b *pawlv1.Pinned) int {
		key := [2]string{a.GetVersion(), b.GetVersion()}
		if _, isKnown := orders[key]; !isKnown {
			orders[key] = compareVersions(a, b)
		}
		return orders[key]
	}
}

// acceptedFor returns what the accept annotations of a deployment name, together with those of the same release and
// of its namesakes in any cluster. Lowering the deployment overrules all of these annotations. d may be nil.
func acceptedFor(d *pawlv1.Deployment, all *pawlv1.Deployments) []string {
	if d == nil {
		return nil
	}
	accepted := slices.Clone(d.GetAccepted())
	for _, other := range all.GetDeployments() {
		if len(other.GetAccepted()) == 0 || other.GetGone() {
			continue
		}
		if other.GetReleaseKey() == d.GetReleaseKey() || areNamesakes(d, other) {
			accepted = append(accepted, other.GetAccepted()...)
		}
	}
	return lists.Set(accepted)
}
