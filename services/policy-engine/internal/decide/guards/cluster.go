package guards

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// maxListed limits the names that a message lists.
const maxListed = 10

func clustersOf(fleet Fleet) []*pawlv1.Cluster {
	return slices.Concat(fleet.Inventory.GetClusters(), fleet.Inventory.GetOmitted().GetClusters())
}

func (c *checker) clusterNames() []string {
	return lists.Set(lists.Map(c.clusters, (*pawlv1.Cluster).GetName))
}

func (c *checker) selectsCluster(m policy.Match) bool {
	return slices.ContainsFunc(c.clusters, func(cluster *pawlv1.Cluster) bool {
		return m.MatchesCluster(cluster.GetName(), cluster.GetLabels())
	})
}

// clusterMisses checks the cluster names and labels of a match.
func (c *checker) clusterMisses(guard policy.Guard) []miss {
	var misses []miss
	add := func(key, cause, fix string) {
		misses = append(misses, miss{line: guard.Lines[key], cause: cause, fix: fix, isMistake: true})
	}
	m := guard.Match
	names := c.clusterNames()
	for _, pattern := range m.Cluster {
		if !slices.ContainsFunc(names, pattern.Matches) {
			cause := fmt.Sprintf("cluster %q in this %s matches no cluster", pattern, guard.Noun)
			add("cluster", cause, c.suggestCluster(pattern, unmatchedBy(m.Cluster, names)))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		pattern := m.Labels[key]
		if !c.selectsCluster(policy.Match{Labels: map[string]policy.Glob{key: pattern}}) {
			cause := fmt.Sprintf("the label %s: %s in this %s matches no cluster", key, pattern, guard.Noun)
			add("labels", cause, c.suggestLabel(key, pattern))
		}
	}
	if misses != nil {
		return misses
	}
	if hasClusterSelectors(m) && !c.selectsCluster(m) {
		cause := fmt.Sprintf("this %s selects no cluster", guard.Noun)
		fix := "a cluster must have one of its names and all of its labels"
		return []miss{{line: guard.Line, cause: cause, fix: fix, isMistake: true}}
	}
	return c.labelTypoMisses(guard)
}

// likelyCluster returns the name that a pattern probably means, or "". A fleet has few clusters, so likelyCluster
// accepts more than nearMiss does: names with a common start, such as prod and production, count as alike.
func likelyCluster(pattern policy.Glob, names []string) string {
	if likely := nearMiss(string(pattern), names); likely != "" {
		return likely
	}
	const commonStart = 4
	stem := stemOf(string(pattern))
	if stem == "" {
		return ""
	}
	start := stem[:min(len(stem), commonStart)]
	for _, name := range names {
		if strings.HasPrefix(strings.ToLower(name), start) {
			return name
		}
	}
	return ""
}

// suggestCluster returns the fix for a cluster name that matches no cluster.
func (c *checker) suggestCluster(pattern policy.Glob, candidates []string) string {
	if likely := likelyCluster(pattern, candidates); likely != "" {
		return didYouMean(likely)
	}
	if len(c.clusters) == 0 {
		return "the repository has no clusters"
	}
	return "the clusters are " + text.List(c.clusterNames(), maxListed)
}

// suggestLabel returns the fix for a label that matches no cluster.
func (c *checker) suggestLabel(key string, pattern policy.Glob) string {
	for _, entry := range c.file.Clusters {
		if value, has := entry.Labels[key]; has && pattern.Matches(value) && !c.describesAny(entry) {
			return fmt.Sprintf("line %d gives that label to %q, which matches no cluster; %s",
				entry.Line, entry.Name, c.suggestCluster(entry.Name, c.clusterNames()))
		}
	}
	var keys, values []string
	for _, cluster := range c.clusters {
		keys = slices.AppendSeq(keys, maps.Keys(cluster.GetLabels()))
		if value, has := cluster.GetLabels()[key]; has {
			values = append(values, value)
		}
	}
	switch {
	case keys == nil:
		return "no cluster has labels; give them under clusters"
	case values == nil:
		return "no cluster has a label with that key; " + text.Suggest(key, lists.Set(keys))
	}
	if likely := likelyCluster(pattern, lists.Set(values)); likely != "" {
		return didYouMean(likely)
	}
	return fmt.Sprintf("the values of %s are %s", key, text.List(lists.Set(values), maxListed))
}

// labelTypoMisses returns a miss for each cluster that a guard skips because of a typo in the cluster's labels.
func (c *checker) labelTypoMisses(guard policy.Guard) []miss {
	var misses []miss
	for _, cluster := range c.clusters {
		for key, pattern := range guard.Match.Labels {
			clusterKey := c.mistypedLabel(cluster.GetLabels(), key, pattern)
			if clusterKey == "" {
				continue
			}
			m := miss{line: guard.Line, isMistake: true}
			for _, entry := range c.file.ClusterEntries(cluster.GetName()) {
				if _, has := entry.Labels[clusterKey]; has {
					m.line = entry.Line
				}
			}
			m.cause = fmt.Sprintf("cluster %s has the label %s: %s, so the %s at line %d does not apply to it",
				cluster.GetName(), clusterKey, cluster.GetLabels()[clusterKey], guard.Noun, guard.Line)
			m.fix = didYouMean(fmt.Sprintf("%s: %s", key, pattern))
			misses = append(misses, m)
		}
	}
	return misses
}

// mistypedLabel returns the key of a cluster's label that is a typo of the label key: pattern, or "". A label that
// some match selects by is no typo.
func (c *checker) mistypedLabel(labels map[string]string, key string, pattern policy.Glob) string {
	_, hasKey := labels[key]
	for _, clusterKey := range slices.Sorted(maps.Keys(labels)) {
		value := labels[clusterKey]
		isKeyTypo := !hasKey && isTypo(clusterKey, key) && pattern.Matches(value)
		isValueTypo := clusterKey == key && pattern.IsLiteral() && isTypoOfValue(value, string(pattern))
		isUsed := func(guard policy.Guard) bool {
			wanted, has := guard.Match.Labels[clusterKey]
			return has && wanted.Matches(value)
		}
		if (isKeyTypo || isValueTypo) && !slices.ContainsFunc(c.file.Guards(nil), isUsed) {
			return clusterKey
		}
	}
	return ""
}

// describesAny reports whether an entry under clusters matches any cluster.
func (c *checker) describesAny(entry policy.Cluster) bool {
	return slices.ContainsFunc(c.clusters, func(cluster *pawlv1.Cluster) bool {
		return entry.Name.Matches(cluster.GetName())
	})
}

// checkEntries finds the entries under clusters that describe no cluster.
func (c *checker) checkEntries() []Mismatch {
	var found []Mismatch
	for _, entry := range c.file.Clusters {
		if !entry.Optional && !c.describesAny(entry) {
			found = append(found, c.entryMismatch(entry))
		}
	}
	return found
}

// entryMismatch returns the problem of an entry that describes no cluster. The problem is an error if the entry
// restricts updates, either by its own settings or by giving a label that a restriction selects by.
func (c *checker) entryMismatch(entry policy.Cluster) Mismatch {
	// A cluster that has the entry's labels already is not the cluster that was meant.
	var candidates []string
	for _, cluster := range c.clusters {
		if len(entry.Labels) == 0 || !hasLabels(cluster, entry.Labels) {
			candidates = append(candidates, cluster.GetName())
		}
	}
	restricts := entry.Ignore || entry.Timezone.Location != nil || len(entry.Assume) > 0 ||
		entry.KubeVersion != "" || entry.FluxVersion != "" || entry.ArgoCDVersion != "" || entry.KubeConfig != ""
	governsRollback := entry.Ignore
	if likelyCluster(entry.Name, candidates) != "" {
		for _, guard := range c.guardsUsing(entry.Labels) {
			restricts = restricts || guard.Restricts
			governsRollback = governsRollback || guard.GovernsRollback
		}
	}
	m := miss{
		line:      entry.Line,
		cause:     fmt.Sprintf("%q matches no cluster", entry.Name),
		fix:       c.suggestCluster(entry.Name, candidates),
		isMistake: true,
	}
	return Mismatch{Problem: m.problem(c.file, restricts), GovernsRollback: governsRollback}
}

func hasLabels(cluster *pawlv1.Cluster, labels map[string]string) bool {
	for key, value := range labels {
		if cluster.GetLabels()[key] != value {
			return false
		}
	}
	return true
}

// guardsUsing returns the guards that select by one of the labels.
func (c *checker) guardsUsing(labels map[string]string) []policy.Guard {
	return slices.DeleteFunc(slices.Clone(c.guards), func(guard policy.Guard) bool {
		for key, pattern := range guard.Match.Labels {
			if value, has := labels[key]; has && pattern.Matches(value) {
				return false
			}
		}
		return true
	})
}
