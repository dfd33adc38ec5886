package history

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// LoggedReading is a reading of the tip, with the deployments that logging it has left in the log. An unchanged cluster
// has the very same messages in the next inventory, so the next reading can leave that cluster's deployments alone.
type LoggedReading struct {
	reading     TipReading
	deployments *pawlv1.Deployments
}

// CopyLog returns a copy of a log that this package's functions may change. It shares the original's deployments,
// which those functions replace and never edit.
func CopyLog(log *pawlv1.BranchLog) *pawlv1.BranchLog {
	copied := proto.CloneOf(&pawlv1.BranchLog{
		Tip:         log.GetTip(),
		Moves:       log.GetMoves(),
		EarlierTips: log.GetEarlierTips(),
		RoundId:     log.GetRoundId(),
		Branch:      log.GetBranch(),
		Members:     log.GetMembers(),
	})
	if log.GetDeployments() != nil {
		copied.Deployments = withDeployments(log.GetDeployments(), slices.Clone(log.GetDeployments().GetDeployments()))
	}
	return copied
}

func withDeployments(all *pawlv1.Deployments, deployments []*pawlv1.Deployment) *pawlv1.Deployments {
	return &pawlv1.Deployments{Clusters: all.GetClusters(), Deployments: deployments}
}

// changedClusters returns the clusters whose deployments in a log may differ from those of a reading. isKnown is false
// if there is no earlier reading, or if anything may have been added or removed since.
func (l *LoggedReading) changedClusters(log *pawlv1.BranchLog, next TipReading) (_ map[string]bool, isKnown bool) {
	if l == nil {
		return nil, false
	}
	changed := map[string]bool{}
	before := l.reading.Inventory
	after := next.Inventory
	isAnyCommit := func(string, string) bool { return true }
	isKnown = maps.EqualFunc(l.reading.Members, next.Members, isAnyCommit) &&
		slices.Equal(l.deployments.GetClusters(), log.GetDeployments().GetClusters()) &&
		addChanged(changed, before.GetClusters(), after.GetClusters(), (*pawlv1.Cluster).GetName) &&
		addChanged(changed, before.GetReleases(), after.GetReleases(), (*pawlv1.Release).GetCluster) &&
		addChanged(changed, before.GetImages(), after.GetImages(), (*pawlv1.Image).GetCluster) &&
		addChanged(changed, l.deployments.GetDeployments(), log.GetDeployments().GetDeployments(), clusterOf)
	return changed, isKnown
}

var clusterOf = (*pawlv1.Deployment).GetCluster

// addChanged adds the clusters of the items that are other messages in the second list. It returns false unless both
// lists have the same clusters in the same places.
func addChanged[T comparable](changed map[string]bool, before, after []T, clusterOf func(T) string) bool {
	return slices.EqualFunc(before, after, func(a, b T) bool {
		if a == b {
			return true
		}
		changed[clusterOf(a)] = true
		return clusterOf(a) == clusterOf(b)
	})
}

// logChangedClusters logs the deployments of the clusters that have changed since the last reading. If they are not
// the same deployments as before, it does nothing and returns false.
func logChangedClusters(log *pawlv1.BranchLog, reading TipReading) bool {
	changed, isKnown := reading.Last.changedClusters(log, reading)
	if !isKnown {
		return false
	}
	logged := log.GetDeployments().GetDeployments()
	var indexes []int
	for i, d := range logged {
		if changed[d.GetCluster()] && !d.GetGone() {
			indexes = append(indexes, i)
		}
	}
	current := reading.deployments(func(cluster string) bool { return changed[cluster] }).GetDeployments()
	hasSameKey := func(i int, d *pawlv1.Deployment) bool { return keyOf(logged[i]) == keyOf(d) }
	if !slices.EqualFunc(indexes, current, hasSameKey) {
		return false
	}
	updated := slices.Clone(logged)
	for n, i := range indexes {
		d := current[n]
		d.Commit = reading.commitOf(d)
		logMove(log, logged[i], d, reading.Time)
		if !proto.Equal(logged[i], d) {
			updated[i] = d
		}
	}
	log.Deployments = withDeployments(log.GetDeployments(), updated)
	return true
}
