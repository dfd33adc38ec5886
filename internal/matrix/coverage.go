package matrix

import (
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Limits on the length of a coverage's description.
const (
	maxCoveredClusters = 8
	maxCoveredReleases = 4
	maxCoveredGroups   = 3
)

// Coverage is what a window or a freeze applies to, by cluster. A nil list stands for the whole cluster.
type Coverage map[string][]*pawlv1.ReleasePart

// NewCoverage takes the clusters and the parts of a window's or a freeze's layout.
func NewCoverage(clusters []string, parts []*pawlv1.ClusterPart) Coverage {
	coverage := Coverage{}
	for _, cluster := range clusters {
		coverage[cluster] = nil
	}
	for _, part := range parts {
		coverage[part.GetCluster()] = part.GetReleases()
	}
	return coverage
}

// Within returns the part of the coverage that concerns the releases of another coverage.
func (c Coverage) Within(other Coverage) Coverage {
	shared := Coverage{}
	for cluster, own := range c {
		theirs, isShared := other[cluster]
		switch {
		case !isShared:
		case own == nil:
			shared[cluster] = theirs
		case theirs == nil:
			shared[cluster] = own
		default:
			names := lists.Map(theirs, (*pawlv1.ReleasePart).GetName)
			for _, release := range own {
				if slices.Contains(names, release.GetName()) {
					shared[cluster] = append(shared[cluster], release)
				}
			}
		}
	}
	return shared
}

// String returns text such as "everything in prod-1, prod-2; web/shop in staging".
func (c Coverage) String() string {
	var subjects []string
	clusters := map[string][]string{}
	for _, cluster := range slices.SortedFunc(maps.Keys(c), text.CompareNames) {
		subject := "everything"
		if c[cluster] != nil {
			subject = text.List(lists.Map(c[cluster], describeReleasePart), maxCoveredReleases)
		}
		if clusters[subject] == nil {
			subjects = append(subjects, subject)
		}
		clusters[subject] = append(clusters[subject], cluster)
	}
	groups := lists.Map(subjects, func(subject string) string {
		return subject + " in " + text.List(clusters[subject], maxCoveredClusters)
	})
	if len(groups) > maxCoveredGroups {
		groups = append(groups[:maxCoveredGroups], "and more in other clusters")
	}
	return strings.Join(groups, "; ")
}

func describeReleasePart(release *pawlv1.ReleasePart) string {
	if len(release.GetOnly()) == 0 {
		return release.GetName()
	}
	return release.GetName() + " (only " + strings.Join(release.GetOnly(), "; ") + ")"
}
