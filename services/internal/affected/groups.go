package affected

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// InEvent returns the groups of releases in an event and in its commits, blocked updates and pull requests.
func InEvent(event *pawlv1.Event) []*pawlv1.Reach {
	groups := slices.Clone(event.GetReaches())
	for _, commit := range event.GetCommits() {
		groups = append(groups, commit.GetReaches()...)
	}
	for _, update := range event.GetBlocked() {
		groups = append(groups, update.GetReaches()...)
	}
	for _, pullEvent := range event.GetDeeds() {
		groups = append(groups, pullEvent.GetReaches()...)
	}
	return groups
}

// Releases returns the releases of all the groups.
func Releases(groups []*pawlv1.Reach) []*pawlv1.ReleaseRef {
	return slices.Concat(lists.Map(groups, (*pawlv1.Reach).GetReleases)...)
}

// Clusters returns the distinct names of the clusters that the groups' releases are in, sorted.
func Clusters(groups []*pawlv1.Reach) []string {
	return lists.Set(lists.Map(Releases(groups), (*pawlv1.ReleaseRef).GetCluster))
}

// Distinct returns the distinct non-empty values that a field has in the groups, sorted.
func Distinct(groups []*pawlv1.Reach, field func(*pawlv1.Reach) string) []string {
	values := lists.Set(lists.Map(groups, field))
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}
