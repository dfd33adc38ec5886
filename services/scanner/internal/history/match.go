package history

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// deploymentKey identifies a deployment, which is one release in one cluster. A rename changes the key.
type deploymentKey struct{ releaseKey, cluster string }

func keyOf(d *pawlv1.Deployment) deploymentKey {
	return deploymentKey{releaseKey: d.GetReleaseKey(), cluster: d.GetCluster()}
}

func keyOfMove(move *pawlv1.Move) deploymentKey {
	return deploymentKey{releaseKey: move.GetLineage(), cluster: move.GetCluster()}
}

// asGone returns a copy of a deployment that is marked as removed from its cluster.
func asGone(d *pawlv1.Deployment) *pawlv1.Deployment {
	gone := proto.CloneOf(d)
	gone.Gone = true
	return gone
}

// clusterRenames maps the old name of each renamed cluster to its new name.
type clusterRenames map[string]string

// findClusterRenames assumes that clusters were renamed if as many have appeared as have disappeared. Each old name
// maps to the most similar new name.
func findClusterRenames(before, after *pawlv1.Deployments) clusterRenames {
	if slices.Equal(before.GetClusters(), after.GetClusters()) {
		return nil
	}
	removed := difference(before.GetClusters(), after.GetClusters())
	added := difference(after.GetClusters(), before.GetClusters())
	if len(removed) != len(added) {
		return nil
	}
	renames := clusterRenames{}
	for _, name := range removed {
		renames[name] = slices.MaxFunc(added, func(a, b string) int {
			return cmp.Compare(sharedBigrams(name, a), sharedBigrams(name, b))
		})
	}
	return renames
}

// difference returns the names that are not among others.
func difference(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

// applyToGone returns a gone deployment under its cluster's new name. Any other deployment is returned unchanged,
// because matchDeployments has better evidence for where it went.
func (r clusterRenames) applyToGone(d *pawlv1.Deployment) *pawlv1.Deployment {
	newName := r[d.GetCluster()]
	if !d.GetGone() || newName == "" {
		return d
	}
	renamed := proto.CloneOf(d)
	renamed.Cluster = newName
	return renamed
}

// noMatch is the result of matchDeployments for a new deployment.
const noMatch = -1

// matchDeployments returns, for each deployment in after, the index of the same deployment in before, or noMatch.
// Deployments with equal keys match. The remaining deployments are paired as renames, the most similar pair first.
func matchDeployments(before, after *pawlv1.Deployments) []int {
	unmatchedByKey := map[deploymentKey][]int{}
	for i, d := range before.GetDeployments() {
		unmatchedByKey[keyOf(d)] = append(unmatchedByKey[keyOf(d)], i)
	}
	matches := make([]int, len(after.GetDeployments()))
	isMatched := make([]bool, len(before.GetDeployments()))
	for i, d := range after.GetDeployments() {
		matches[i] = noMatch
		if sameKey := unmatchedByKey[keyOf(d)]; len(sameKey) > 0 {
			matches[i] = sameKey[0]
			isMatched[sameKey[0]] = true
			unmatchedByKey[keyOf(d)] = sameKey[1:]
		}
	}
	for _, candidate := range renameCandidates(before, after, matches, isMatched) {
		if matches[candidate.after] == noMatch && !isMatched[candidate.before] {
			matches[candidate.after] = candidate.before
			isMatched[candidate.before] = true
		}
	}
	return matches
}

// renameCandidate is a pair of deployments that may be the same deployment under two names.
type renameCandidate struct {
	// before and after are indexes into the two lists of deployments.
	before, after int
	similarity    int
}

// renameCandidates returns the possible pairs of deployments that have no match yet, the most similar pair first.
// matches is indexed like after, and isMatched like before.
func renameCandidates(before, after *pawlv1.Deployments, matches []int, isMatched []bool) []renameCandidate {
	unmatchedByFamily := map[string][]int{}
	for i, d := range before.GetDeployments() {
		if !isMatched[i] {
			unmatchedByFamily[d.GetFamily()] = append(unmatchedByFamily[d.GetFamily()], i)
		}
	}
	var candidates []renameCandidate
	for i, d := range after.GetDeployments() {
		if matches[i] != noMatch {
			continue
		}
		isNewCluster := !slices.Contains(before.GetClusters(), d.GetCluster())
		for _, j := range unmatchedByFamily[d.GetFamily()] {
			old := before.GetDeployments()[j]
			isRenamedCluster := isNewCluster && !old.GetGone() &&
				!slices.Contains(after.GetClusters(), old.GetCluster())
			mayBeSameCluster := old.GetCluster() == d.GetCluster() || isRenamedCluster
			// A release that appears some time after another release of its chart was removed may well be unrelated.
			mayBeSameRelease := !old.GetGone() || old.GetName() == d.GetName() || old.GetFile() == d.GetFile()
			if mayBeSameCluster && mayBeSameRelease && mayBeSameImage(old.GetImage(), d.GetImage()) {
				candidates = append(candidates, renameCandidate{before: j, after: i, similarity: similarity(old, d)})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b renameCandidate) int { return cmp.Compare(b.similarity, a.similarity) })
	return candidates
}

// similarity scores how likely it is that two deployments are the same deployment.
func similarity(before, after *pawlv1.Deployment) int {
	// Folders are often renamed by adding to their names, as in "prod" to "prod-eu".
	clusterNamesOverlap := strings.Contains(before.GetCluster(), after.GetCluster()) ||
		strings.Contains(after.GetCluster(), before.GetCluster())
	// Each piece of evidence outweighs all the evidence after it.
	evidence := []bool{
		before.GetCluster() == after.GetCluster(),
		before.GetReleaseKey() == after.GetReleaseKey(),
		before.GetName() == after.GetName(),
		!before.GetGone(),
		before.GetFile() == after.GetFile(),
		clusterNamesOverlap,
		path.Base(before.GetFile()) == path.Base(after.GetFile()),
		proto.Equal(before.GetPinned(), after.GetPinned()),
	}
	score := 0
	for _, holds := range evidence {
		score *= 2
		if holds {
			score++
		}
	}

	// Similar names break ties.
	const maxBigrams = 255
	bigrams := sharedBigrams(before.GetCluster()+" "+before.GetName(), after.GetCluster()+" "+after.GetName())
	return score*(maxBigrams+1) + min(bigrams, maxBigrams)
}

// sharedBigrams counts the pairs of adjacent bytes in a that also occur in b.
func sharedBigrams(a, b string) int {
	count := 0
	for i := range len(a) - 1 {
		if strings.Contains(b, a[i:i+2]) {
			count++
		}
	}
	return count
}
