package history

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// A rollback must hold even if the release is later copied, or moved to another namespace. So a release inherits
// moves from related deployments: from the originals that it was copied from, and from its namesakes.

// areNamesakes reports whether two deployments have the same name and the same chart or image, so that they may be
// one release in different namespaces.
func areNamesakes(a, b *pawlv1.Deployment) bool {
	return a.GetFamily() == b.GetFamily() && a.GetName() == b.GetName() && mayBeSameImage(a.GetImage(), b.GetImage())
}

// original is a deployment that another deployment may be a copy of.
type original struct {
	deployment *followedDeployment
	// copiedAt is how many moves the replay had recorded when the copy appeared.
	copiedAt int
}

// findOriginals returns the deployments in the same cluster that had the version of a new deployment, just before or
// just after the new deployment appeared in state. matches pairs the state's deployments with r.followed.
func (r *replay) findOriginals(added *pawlv1.Deployment, state *pawlv1.Deployments, matches []int) []original {
	var originals []original
	for i, f := range r.followed {
		if f.last.GetGone() || f.last.GetCluster() != added.GetCluster() {
			continue
		}
		hadVersion := proto.Equal(f.last.GetPinned(), added.GetPinned())
		inState := slices.Index(matches, i)
		hasVersion := inState >= 0 && proto.Equal(state.GetDeployments()[inState].GetPinned(), added.GetPinned())
		if hadVersion || hasVersion {
			originals = append(originals, original{deployment: f, copiedAt: len(r.moves)})
		}
	}
	return originals
}

// predecessors returns the originals that a deployment is taken to continue, and their predecessors in turn, oldest
// first. An original counts if it is a namesake, or if it is gone at the tip.
func (f *followedDeployment) predecessors() []original {
	return f.appendPredecessors(nil, map[*followedDeployment]bool{})
}

func (f *followedDeployment) appendPredecessors(found []original, visited map[*followedDeployment]bool) []original {
	for _, o := range f.originals {
		last := o.deployment.last
		isPredecessor := last.GetGone() || areNamesakes(last, f.last)
		if isPredecessor && !visited[o.deployment] {
			visited[o.deployment] = true
			found = o.deployment.appendPredecessors(found, visited)
			found = append(found, o)
		}
	}
	return found
}

// movesInheritedFrom returns an original's moves up to its last lowering before it was copied. The copy thus gets the
// original's quarantines, but must soak by itself.
func (r *replay) movesInheritedFrom(o original) []*pawlv1.Move {
	var moves []*pawlv1.Move
	for _, recorded := range r.moves[:o.copiedAt] {
		if recorded.deployment != o.deployment {
			continue
		}
		// After the moves of another original, this original's first arrival could look like a lowering.
		isFirstArrival := len(moves) == 0 && recorded.move.GetFrom() == nil
		if !isFirstArrival {
			moves = append(moves, recorded.move)
		}
	}
	lowerings := findLowerings(moves)
	if len(lowerings) == 0 {
		return nil
	}
	return moves[:lowerings[len(lowerings)-1].index+1]
}

// movesOfRelease returns a release's moves, under the names that the release and its clusters have at the tip. It
// includes the moves of these other deployments, so that their rollbacks count for the release:
//
//   - a deployment that one of the release's deployments is a copy of;
//   - a deployment that had one of the release's keys at the time, in a cluster that lacks the release at the tip;
//   - a namesake that is gone. The policy-engine links only the namesakes that still exist.
func (r *replay) movesOfRelease(releaseKey string) []*pawlv1.Move {
	var moves []*pawlv1.Move
	var deployments []*followedDeployment
	formerKeys := []string{releaseKey}
	hasRelease := map[string]bool{} // By cluster.
	copiedAt := map[*followedDeployment]int{}
	for _, f := range r.followed {
		if f.last.GetReleaseKey() != releaseKey || f.last.GetGone() {
			continue
		}
		deployments = append(deployments, f)
		formerKeys = append(formerKeys, f.releaseKeys...)
		hasRelease[f.last.GetCluster()] = true
		for _, o := range f.predecessors() {
			formerKeys = append(formerKeys, o.deployment.releaseKeys...)
			copiedAt[o.deployment] = o.copiedAt
			for _, move := range r.movesInheritedFrom(o) {
				moves = append(moves, copyMove(move, releaseKey, f.last.GetCluster()))
			}
		}
	}

	for i, recorded := range r.moves {
		last := recorded.deployment.last
		isGoneNamesake := last.GetGone() &&
			slices.ContainsFunc(deployments, func(f *followedDeployment) bool { return areNamesakes(f.last, last) })
		isRelated := isGoneNamesake || slices.Contains(formerKeys, recorded.move.GetLineage())
		isOnlyTraceInCluster := isRelated && !hasRelease[last.GetCluster()]
		switch {
		case slices.Contains(deployments, recorded.deployment), isOnlyTraceInCluster:
			moves = append(moves, copyMove(recorded.move, releaseKey, last.GetCluster()))
		case isGoneNamesake && i >= copiedAt[recorded.deployment]:
			moves = append(moves, copyMove(recorded.move, releaseKey, namesakeCluster(last)))
		}
	}
	return moves
}

// copyMove returns a copy of a move under other names.
func copyMove(move *pawlv1.Move, releaseKey, cluster string) *pawlv1.Move {
	copied := proto.CloneOf(move)
	copied.Lineage = releaseKey
	copied.Cluster = cluster
	return copied
}

// namesakeCluster makes up a cluster name for a namesake that ran in the same cluster as a release. Each move under
// one cluster name must start where the previous move ended, so the two deployments cannot share the real name.
func namesakeCluster(namesake *pawlv1.Deployment) string {
	return fmt.Sprintf("%s (%s)", namesake.GetCluster(), namesake.GetFile())
}

// withCopiesForNamesakes returns a logged move. If the move's deployment is gone, it also returns a copy of the move
// for the release of each namesake that still exists.
func withCopiesForNamesakes(move *pawlv1.Move, deployments []*pawlv1.Deployment) []*pawlv1.Move {
	moves := []*pawlv1.Move{move}
	goneIndex := slices.IndexFunc(deployments, func(d *pawlv1.Deployment) bool {
		return d.GetGone() && keyOf(d) == keyOfMove(move)
	})
	if goneIndex < 0 {
		return moves
	}
	gone := deployments[goneIndex]
	for _, d := range deployments {
		releaseKey := d.GetReleaseKey()
		hasCopy := slices.ContainsFunc(moves, func(m *pawlv1.Move) bool { return m.GetLineage() == releaseKey })
		if hasCopy || d.GetGone() || !areNamesakes(d, gone) {
			continue
		}
		cluster := move.GetCluster()
		if isDeployed(deployments, deploymentKey{releaseKey: releaseKey, cluster: cluster}) {
			cluster = namesakeCluster(gone)
		}
		moves = append(moves, copyMove(move, releaseKey, cluster))
	}
	return moves
}

// isDeployed reports whether a deployment with the key exists and is not gone.
func isDeployed(deployments []*pawlv1.Deployment, key deploymentKey) bool {
	return slices.ContainsFunc(deployments, func(d *pawlv1.Deployment) bool { return !d.GetGone() && keyOf(d) == key })
}
