package history

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// areNamesakes reports whether two deployments may be one release under different namespaces.
func areNamesakes(a, b *pawlv1.Deployment) bool {
	return a.GetFamily() == b.GetFamily() && a.GetName() == b.GetName() && mayBeSameImage(a.GetImage(), b.GetImage())
}

// original is a deployment that another may be a copy of.
type original struct {
	*followed
	// copiedAt is how many moves the replay had found when the copy appeared.
	copiedAt int
}

// findOriginals returns the deployments that had the cluster and version of a new one, just before or after it came.
func (r *replay) findOriginals(added *pawlv1.Deployment, state *pawlv1.Deployments, origins []int) []original {
	var originals []original
	for i, f := range r.followed {
		if f.last.GetGone() || f.last.GetCluster() != added.GetCluster() {
			continue
		}
		now := slices.Index(origins, i)
		if proto.Equal(f.last.GetPinned(), added.GetPinned()) ||
			now >= 0 && proto.Equal(state.GetDeployments()[now].GetPinned(), added.GetPinned()) {
			originals = append(originals, original{followed: f, copiedAt: len(r.moves)})
		}
	}
	return originals
}

// predecessors returns the originals that a deployment is taken to continue, and theirs in turn, oldest first.
// An original counts if it has the same name, or is gone today.
func (f *followed) predecessors() []original {
	var found []original
	isFound := map[*followed]bool{}
	var visit func(*followed)
	visit = func(successor *followed) {
		for _, o := range successor.originals {
			if !isFound[o.followed] && (o.last.GetGone() || areNamesakes(o.last, successor.last)) {
				isFound[o.followed] = true
				visit(o.followed)
				found = append(found, o)
			}
		}
	}
	visit(f)
	return found
}

// inheritedFrom returns an original's moves up to its last lowering before it was copied. So the copy gets its
// quarantines, but must soak by itself.
func (r *replay) inheritedFrom(o original) []*pawlv1.Move {
	var moves []*pawlv1.Move
	for _, found := range r.moves[:o.copiedAt] {
		// After the moves of another original, the first arrival could look like a lowering.
		if found.of == o.followed && (moves != nil || found.GetFrom() != nil) {
			moves = append(moves, found.Move)
		}
	}
	lowerings := findLowerings(moves)
	if lowerings == nil {
		return nil
	}
	return moves[:lowerings[len(lowerings)-1].index+1]
}

// movesOf returns a lineage's moves under today's names. Rollbacks of these deployments count for it too:
//
//   - one that the lineage's deployment is a copy of;
//   - one that then had one of the lineage's names, in a cluster that does not have the lineage today;
//   - a namesake that is gone. The policy-engine links only those that exist.
func (r *replay) movesOf(lineage string) []*pawlv1.Move {
	var moves []*pawlv1.Move
	add := func(move *pawlv1.Move, cluster string) {
		renamed := proto.CloneOf(move)
		renamed.Lineage = lineage
		renamed.Cluster = cluster
		moves = append(moves, renamed)
	}
	own := slices.DeleteFunc(slices.Clone(r.followed), func(f *followed) bool {
		return f.last.GetReleaseKey() != lineage || f.last.GetGone()
	})
	names := []string{lineage}
	clusters := map[string]bool{}
	copiedAt := map[*followed]int{}
	for _, f := range own {
		names = append(names, f.lineages...)
		clusters[f.last.GetCluster()] = true
		for _, o := range f.predecessors() {
			names = append(names, o.lineages...)
			copiedAt[o.followed] = o.copiedAt
			for _, move := range r.inheritedFrom(o) {
				add(move, f.last.GetCluster())
			}
		}
	}
	for i, found := range r.moves {
		last := found.of.last
		isGoneNamesake := last.GetGone() &&
			slices.ContainsFunc(own, func(f *followed) bool { return areNamesakes(f.last, last) })
		switch {
		case slices.Contains(own, found.of):
			add(found.Move, last.GetCluster())
		case !clusters[last.GetCluster()] && (isGoneNamesake || slices.Contains(names, found.GetLineage())):
			add(found.Move, last.GetCluster())
		case isGoneNamesake && i >= copiedAt[found.of]:
			add(found.Move, besideLineage(last))
		}
	}
	return moves
}

// besideLineage names the cluster of a namesake that ran beside a lineage's own deployment. The moves under one
// cluster's name must follow on from each other, so the two cannot share it.
func besideLineage(namesake *pawlv1.Deployment) string {
	return fmt.Sprintf("%s (%s)", namesake.GetCluster(), namesake.GetFile())
}

// underHeirs returns a logged move, and if its deployment is gone, a copy for the lineage of each namesake.
func underHeirs(move *pawlv1.Move, deployments []*pawlv1.Deployment) []*pawlv1.Move {
	moves := []*pawlv1.Move{move}
	find := func(lineage string, isGone bool) int {
		return slices.IndexFunc(deployments, func(d *pawlv1.Deployment) bool {
			return slotOf(d) == slot{lineage, move.GetCluster()} && d.GetGone() == isGone
		})
	}
	gone := find(move.GetLineage(), true)
	if gone < 0 {
		return moves
	}
	for _, d := range deployments {
		isDone := slices.ContainsFunc(moves, func(m *pawlv1.Move) bool { return m.GetLineage() == d.GetReleaseKey() })
		if isDone || d.GetGone() || !areNamesakes(d, deployments[gone]) {
			continue
		}
		inherited := proto.CloneOf(move)
		inherited.Lineage = d.GetReleaseKey()
		if find(d.GetReleaseKey(), false) >= 0 {
			inherited.Cluster = besideLineage(deployments[gone])
		}
		moves = append(moves, inherited)
	}
	return moves
}
