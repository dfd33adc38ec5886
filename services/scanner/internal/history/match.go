package history

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// slot is a lineage in one cluster.
type slot struct{ lineage, cluster string }

func slotOf(d *pawlv1.Deployment) slot { return slot{d.GetReleaseKey(), d.GetCluster()} }

func asGone(d *pawlv1.Deployment) *pawlv1.Deployment {
	gone := proto.CloneOf(d)
	gone.Gone = true
	return gone
}

// clusterRenames has the new name of each renamed cluster, by its old one.
type clusterRenames map[string]string

// findClusterRenames takes clusters for renamed if as many have appeared as have disappeared.
func findClusterRenames(before, now *pawlv1.Deployments) clusterRenames {
	without := func(names, others []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
	}
	old := without(before.GetClusters(), now.GetClusters())
	added := without(now.GetClusters(), before.GetClusters())
	if len(old) != len(added) {
		return nil
	}
	renames := clusterRenames{}
	for _, name := range old {
		renames[name] = slices.MaxFunc(added, func(a, b string) int {
			return cmp.Compare(sharedPairs(name, a), sharedPairs(name, b))
		})
	}
	return renames
}

// apply moves a deployment that is gone along with its cluster. match follows the others by better signs.
func (r clusterRenames) apply(d *pawlv1.Deployment) *pawlv1.Deployment {
	if !d.GetGone() || r[d.GetCluster()] == "" {
		return d
	}
	moved := proto.CloneOf(d)
	moved.Cluster = r[d.GetCluster()]
	return moved
}

// match returns, for each deployment in now, the index in before of the deployment that it continues, or -1.
// A deployment continues the one with its lineage and cluster, or else the likeliest one that has no successor.
func match(before, now *pawlv1.Deployments) []int {
	bySlot := map[slot][]int{}
	for i, d := range before.GetDeployments() {
		bySlot[slotOf(d)] = append(bySlot[slotOf(d)], i)
	}
	origins := make([]int, len(now.GetDeployments()))
	isTaken := make([]bool, len(before.GetDeployments()))
	for i, d := range now.GetDeployments() {
		origins[i] = -1
		if same := bySlot[slotOf(d)]; len(same) > 0 {
			origins[i] = same[0]
			isTaken[same[0]] = true
			bySlot[slotOf(d)] = same[1:]
		}
	}
	for _, r := range possibleRenames(before, now, origins, isTaken) {
		if origins[r.now] < 0 && !isTaken[r.before] {
			origins[r.now] = r.before
			isTaken[r.before] = true
		}
	}
	return origins
}

// rename pairs two deployments by their indexes.
type rename struct{ before, now, likeness int }

// possibleRenames pairs the deployments that have no match yet, likeliest first.
func possibleRenames(before, now *pawlv1.Deployments, origins []int, isTaken []bool) []rename {
	byFamily := map[string][]int{}
	for i, d := range before.GetDeployments() {
		if !isTaken[i] {
			byFamily[d.GetFamily()] = append(byFamily[d.GetFamily()], i)
		}
	}
	var renames []rename
	for i, d := range now.GetDeployments() {
		if origins[i] >= 0 {
			continue
		}
		isNewCluster := !slices.Contains(before.GetClusters(), d.GetCluster())
		for _, j := range byFamily[d.GetFamily()] {
			old := before.GetDeployments()[j]
			isPossible := old.GetCluster() == d.GetCluster() ||
				isNewCluster && !old.GetGone() && !slices.Contains(now.GetClusters(), old.GetCluster())
			// A release that comes some time after another of its chart has gone may well be unrelated.
			isPossible = isPossible && (!old.GetGone() || old.GetName() == d.GetName() || old.GetFile() == d.GetFile())
			if isPossible && mayBeSameImage(old.GetImage(), d.GetImage()) {
				renames = append(renames, rename{before: j, now: i, likeness: likeness(old, d)})
			}
		}
	}
	slices.SortStableFunc(renames, func(a, b rename) int { return cmp.Compare(b.likeness, a.likeness) })
	return renames
}

// likeness ranks what two deployments have in common. Each sign outweighs all those after it.
func likeness(a, b *pawlv1.Deployment) int {
	const mostLetters = 255
	score := 0
	for _, isShared := range []bool{
		a.GetCluster() == b.GetCluster(), a.GetReleaseKey() == b.GetReleaseKey(), a.GetName() == b.GetName(), !a.GetGone(),
		a.GetFile() == b.GetFile(),
		// Folders are often renamed by adding to their names, as in "prod" to "prod-eu".
		strings.Contains(a.GetCluster(), b.GetCluster()) || strings.Contains(b.GetCluster(), a.GetCluster()),
		path.Base(a.GetFile()) == path.Base(b.GetFile()), proto.Equal(a.GetPinned(), b.GetPinned()),
	} {
		score *= 2
		if isShared {
			score++
		}
	}
	letters := sharedPairs(a.GetCluster()+" "+a.GetName(), b.GetCluster()+" "+b.GetName())
	return score*(mostLetters+1) + min(letters, mostLetters)
}

// sharedPairs counts the pairs of neighbouring letters in a that b has too.
func sharedPairs(a, b string) int {
	count := 0
	for i := range len(a) - 1 {
		if strings.Contains(b, a[i:i+2]) {
			count++
		}
	}
	return count
}
