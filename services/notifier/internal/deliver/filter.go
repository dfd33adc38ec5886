package deliver

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// filterEvent returns the part of an event that a destination is configured to receive, or nil if there is none.
func filterEvent(destination config.Destination, event *pawlv1.Event) *pawlv1.Event {
	if destination.Events != nil && !slices.Contains(destination.Events, config.KindOf(event.GetKind())) {
		return nil
	}
	return filterByAudience(destination.Match, event)
}

// filterByAudience returns a copy of an event with only the releases that the audience selects, or nil if the
// audience selects none of its releases.
func filterByAudience(audience config.Audience, event *pawlv1.Event) *pawlv1.Event {
	if !includesRepository(audience, event.GetRepository()) {
		return nil
	}
	filter := newReleaseFilter(audience, event.GetClusters())
	event = proto.CloneOf(event)
	hadItems := hasItems(event)
	event.Commits = slices.DeleteFunc(event.Commits, func(commit *pawlv1.Commit) bool {
		return filter.applyToCommit(commit) == keptNone
	})
	event.Blocked = slices.DeleteFunc(event.Blocked, func(update *pawlv1.BlockedUpdate) bool {
		return filter.applyToUpdate(update) == keptNone
	})
	event.Deeds = slices.DeleteFunc(event.Deeds, func(pullEvent *pawlv1.Deed) bool {
		pullEvent.Fixes = filter.applyToFixes(pullEvent.GetFixes())
		return filter.apply(&pullEvent.Reaches) == keptNone
	})
	lostAllItems := hadItems && !hasItems(event)
	kept := filter.apply(&event.Reaches)
	if kept == keptNone || lostAllItems {
		return nil
	}
	clusters := affected.Clusters(affected.InEvent(event))
	event.Clusters = slices.DeleteFunc(event.Clusters, func(cluster *pawlv1.Cluster) bool {
		return !slices.Contains(clusters, cluster.GetName())
	})
	return event
}

// includesRepository reports whether an audience selects a repository. A nil repository means all repositories.
func includesRepository(audience config.Audience, repository *pawlv1.Repository) bool {
	if audience.Repository == nil || repository == nil {
		return true
	}
	return slices.ContainsFunc(audience.Repository, func(glob policy.Glob) bool {
		return glob.Matches(repository.GetName())
	})
}

// hasItems reports whether an event lists any commit, blocked update or pull request.
func hasItems(event *pawlv1.Event) bool {
	return len(event.GetCommits()) > 0 || len(event.GetBlocked()) > 0 || len(event.GetDeeds()) > 0
}

// filterResult says how many of a list's releases a releaseFilter kept.
type filterResult int

const (
	keptNone filterResult = iota
	keptSome
	// keptAll is also the result for a list that had no releases.
	keptAll
)

// releaseFilter removes the releases that an audience does not select.
type releaseFilter struct {
	audience config.Audience
	// clusters holds, by name, the clusters whose labels are known.
	clusters map[string]*pawlv1.Cluster
}

func newReleaseFilter(audience config.Audience, clusters []*pawlv1.Cluster) releaseFilter {
	filter := releaseFilter{audience: audience, clusters: map[string]*pawlv1.Cluster{}}
	for _, cluster := range clusters {
		filter.clusters[cluster.GetName()] = cluster
	}
	return filter
}

// matches reports whether the audience selects a release. Labels or a namespace that are not known count as
// matching, because an extra message does less harm than a lost message.
func (f releaseFilter) matches(release *pawlv1.ReleaseRef) bool {
	match := policy.Match{Cluster: f.audience.Cluster}
	cluster := f.clusters[release.GetCluster()]
	if cluster != nil {
		match.Labels = f.audience.Labels
	}
	if release.GetName() != "" {
		match.Namespace = f.audience.Namespace
	}
	return match.Matches(policy.Subject{
		Cluster:   release.GetCluster(),
		Namespace: release.GetNamespace(),
		Labels:    cluster.GetLabels(),
	})
}

// apply removes from groups the releases that do not match, and then the groups that are empty.
func (f releaseFilter) apply(groups *[]*pawlv1.Reach) filterResult {
	before := len(affected.Releases(*groups))
	for _, group := range *groups {
		group.Releases = slices.DeleteFunc(group.Releases, func(release *pawlv1.ReleaseRef) bool {
			return !f.matches(release)
		})
	}
	*groups = slices.DeleteFunc(*groups, func(group *pawlv1.Reach) bool { return len(group.GetReleases()) == 0 })
	switch len(affected.Releases(*groups)) {
	case before:
		return keptAll
	case 0:
		return keptNone
	}
	return keptSome
}

// applyToCommit filters a commit's releases, and makes its clusters and old versions agree with the releases kept.
func (f releaseFilter) applyToCommit(commit *pawlv1.Commit) filterResult {
	if result := f.apply(&commit.Reaches); result != keptSome {
		return result
	}
	// A chart's commit may also update images, but From lists only the chart's versions.
	ofCommitKind := slices.DeleteFunc(slices.Clone(commit.GetReaches()), func(group *pawlv1.Reach) bool {
		return group.GetKind() != commit.GetKind()
	})
	commit.Clusters = affected.Clusters(commit.GetReaches())
	commit.From = affected.Distinct(ofCommitKind, (*pawlv1.Reach).GetFrom)
	return keptSome
}

// applyToUpdate filters a blocked update's releases, and makes its clusters, old versions, reason and fixes
// agree with the releases kept.
func (f releaseFilter) applyToUpdate(update *pawlv1.BlockedUpdate) filterResult {
	if result := f.apply(&update.Reaches); result != keptSome {
		return result
	}
	update.Fixes = f.applyToFixes(update.GetFixes())
	groups := update.GetReaches()
	update.Clusters = affected.Clusters(groups)
	update.From = affected.Distinct(groups, (*pawlv1.Reach).GetFrom)
	// A group without a reason has the update's reason, so copy that before replacing it.
	for _, group := range groups {
		group.Reason = cmp.Or(group.GetReason(), update.GetReason())
	}
	update.Reason = groups[0].GetReason()
	return keptSome
}

// applyToFixes removes the fixes of the pins that feed no matching release.
func (f releaseFilter) applyToFixes(fixes []*pawlv1.PinFix) []*pawlv1.PinFix {
	return slices.DeleteFunc(fixes, func(fix *pawlv1.PinFix) bool { return f.apply(&fix.Reaches) == keptNone })
}
