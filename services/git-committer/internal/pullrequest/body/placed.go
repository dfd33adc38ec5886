package body

import (
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
)

// placed has each of some items once, in the order in which they were added, with where each applies.
type placed[T comparable] struct {
	items []T
	// clusters is by item, and then by release.
	clusters map[T]map[string][]string
}

// add says that an item applies to some releases in some clusters.
func (p *placed[T]) add(item T, releases, clusters []string) {
	if p.clusters == nil {
		p.clusters = map[T]map[string][]string{}
	}
	if p.clusters[item] == nil {
		p.items = append(p.items, item)
		p.clusters[item] = map[string][]string{}
	}
	if len(releases) == 0 {
		releases = []string{""}
	}
	for _, release := range releases {
		p.clusters[item][release] = append(p.clusters[item][release], clusters...)
	}
}

// placedEntry is an item that applies to each of the releases in the same clusters.
type placedEntry[T comparable] struct {
	item               T
	releases, clusters []string
}

// entries gives an item one entry for each set of clusters, so that no release is named with another's cluster.
func (p *placed[T]) entries() []placedEntry[T] {
	var all []placedEntry[T]
	for _, item := range p.items {
		positions := map[string]int{}
		for _, release := range slices.Sorted(maps.Keys(p.clusters[item])) {
			clusters := lists.Set(p.clusters[item][release])
			key := strings.Join(clusters, "\n")
			position, isListed := positions[key]
			if !isListed {
				position = len(all)
				positions[key] = position
				all = append(all, placedEntry[T]{item: item, clusters: clusters})
			}
			all[position].releases = append(all[position].releases, release)
		}
	}
	return all
}

// describePlace names some releases and their clusters.
func describePlace(releases, clusters []string) string {
	place := codeList(releases, maxListedReleases) + " in " + codeList(clusters, maxListedClusters)
	return strings.TrimPrefix(place, " in ")
}
