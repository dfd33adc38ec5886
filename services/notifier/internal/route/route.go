// Package route cuts an event down to what one destination is to hear.
package route

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// Event returns the part of an event that is for the destination, or nil if none is.
func Event(to config.Destination, event *pawlv1.Event) *pawlv1.Event {
	if to.Events != nil && !slices.Contains(to.Events, config.KindOf(event.GetKind())) {
		return nil
	}
	return Narrow(to.Match, event)
}

// Narrow is Event, whatever the kind. What is not known of a release counts as fitting, as a message too many does less harm than one lost.
func Narrow(audience config.Audience, event *pawlv1.Event) *pawlv1.Event {
	isNamed := func(g policy.Glob) bool { return g.Matches(event.GetRepository().GetName()) }
	if audience.Repository != nil && event.GetRepository() != nil && !slices.ContainsFunc(audience.Repository, isNamed) {
		return nil
	}
	s := sieve{audience, map[string]*pawlv1.Cluster{}}
	for _, cluster := range event.GetClusters() {
		s.clusters[cluster.GetName()] = cluster
	}
	event = proto.CloneOf(event)
	parts := func() int { return len(event.GetCommits()) + len(event.GetBlocked()) + len(event.GetDeeds()) }
	hadParts := parts() > 0
	event.Commits = slices.DeleteFunc(event.Commits, s.dropsCommit)
	event.Blocked = slices.DeleteFunc(event.Blocked, s.dropsUpdate)
	event.Deeds = slices.DeleteFunc(event.Deeds, func(deed *pawlv1.Deed) bool { return s.sift(&deed.Reaches) == nothing })
	if s.sift(&event.Reaches) == nothing || hadParts && parts() == 0 {
		return nil
	}
	left := affected.Clusters(affected.In(event))
	event.Clusters = slices.DeleteFunc(event.Clusters, func(c *pawlv1.Cluster) bool { return !slices.Contains(left, c.GetName()) })
	return event
}

type sieve struct {
	config.Audience
	clusters map[string]*pawlv1.Cluster
}

// share is how much of something a sieve has left.
type share int

const (
	nothing share = iota
	some
	everything
)

func (s sieve) fits(release *pawlv1.ReleaseRef) bool {
	match := policy.Match{Cluster: s.Cluster}
	cluster := s.clusters[release.GetCluster()]
	if cluster != nil {
		match.Labels = s.Labels
	}
	if release.GetName() != "" {
		match.Namespace = s.Namespace
	}
	return match.Fits(policy.Subject{Cluster: release.GetCluster(), Namespace: release.GetNamespace(), Labels: cluster.GetLabels()})
}

// sift takes out the releases that do not fit.
func (s sieve) sift(reaches *[]*pawlv1.Reach) share {
	before := len(affected.Releases(*reaches))
	*reaches = slices.DeleteFunc(*reaches, func(r *pawlv1.Reach) bool {
		r.Releases = slices.DeleteFunc(r.Releases, func(release *pawlv1.ReleaseRef) bool { return !s.fits(release) })
		return len(r.GetReleases()) == 0
	})
	switch len(affected.Releases(*reaches)) {
	case before:
		return everything
	case 0:
		return nothing
	}
	return some
}

func (s sieve) dropsCommit(commit *pawlv1.Commit) bool {
	left := s.sift(&commit.Reaches)
	if left == some {
		// A chart's commit may also move images, whose versions are not those that it is named for.
		leading := slices.DeleteFunc(slices.Clone(commit.GetReaches()), func(r *pawlv1.Reach) bool { return r.GetKind() != commit.GetKind() })
		commit.Clusters = affected.Clusters(commit.GetReaches())
		commit.From = affected.Distinct(leading, (*pawlv1.Reach).GetFrom)
	}
	return left == nothing
}

func (s sieve) dropsUpdate(update *pawlv1.BlockedUpdate) bool {
	left := s.sift(&update.Reaches)
	if reaches := update.GetReaches(); left == some {
		update.Clusters = affected.Clusters(reaches)
		update.From = affected.Distinct(reaches, (*pawlv1.Reach).GetFrom)
		for _, r := range reaches {
			r.Reason = cmp.Or(r.GetReason(), update.GetReason())
		}
		update.Reason = reaches[0].GetReason()
	}
	return left == nothing
}
