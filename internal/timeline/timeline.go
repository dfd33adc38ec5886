// Package timeline says which releases an event belongs to, for the dashboard's history and for "pawl history".
package timeline

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Subject is what one part of an event is about. A part is a commit, a blocked update, a pull request, a control or
// a failure.
type Subject struct {
	// Reaches lists the releases that the part affected when it happened.
	Reaches []*pawlv1.Reach
	// names and clusters are all that is known of a part whose releases were not recorded. No names means every
	// release, and no clusters means every cluster.
	names, clusters []string
}

// Selector reports whether a part of an event is wanted.
type Selector func(Subject) bool

// Named selects what concerns a release, a chart or an image. A release is NAME or NAMESPACE/NAME, and an image may
// be the end of its path, so "redis" finds "docker.io/library/redis".
func Named(name string) Selector {
	isNamed := func(full string) bool { return strings.HasSuffix("/"+full, "/"+name) }
	return func(subject Subject) bool {
		releases := Releases(subject.Reaches)
		if len(subject.names) == 0 && len(releases) == 0 {
			return true
		}
		contents := lists.Map(subject.Reaches, (*pawlv1.Reach).GetName)
		return slices.ContainsFunc(slices.Concat(subject.names, contents, releases), isNamed)
	}
}

// Release is a release in one cluster.
type Release struct {
	Cluster, Namespace, Name string
	// Contents has the names of the release's chart and images.
	Contents []string
}

// OfReleases selects what concerns any of the releases. Another release of the same chart or name does not count.
func OfReleases(releases []Release) Selector {
	return func(subject Subject) bool {
		return slices.ContainsFunc(releases, subject.concerns)
	}
}

func (s Subject) concerns(release Release) bool {
	if len(s.Reaches) == 0 {
		isInCluster := len(s.clusters) == 0 || slices.Contains(s.clusters, release.Cluster)
		return isInCluster && s.mayName(release)
	}
	for _, reach := range s.Reaches {
		for _, ref := range reach.GetReleases() {
			if ref.GetCluster() != release.Cluster {
				continue
			}
			isSame := ref.GetNamespace() == release.Namespace && ref.GetName() == release.Name
			if isSame || (ref.GetName() == "" && s.mayName(release)) {
				return true
			}
		}
	}
	return false
}

// mayName reports whether the subject's names include a release, its chart or one of its images.
func (s Subject) mayName(release Release) bool {
	own := append([]string{release.Name, release.Namespace + "/" + release.Name}, release.Contents...)
	isNamed := func(name string) bool { return slices.Contains(s.names, name) }
	return len(s.names) == 0 || slices.ContainsFunc(own, isNamed)
}

// Narrow returns an event with only the parts that are wanted, or nil if there are none. It does not change event.
func Narrow(event *pawlv1.Event, isWanted Selector) *pawlv1.Event {
	if len(event.GetCommits())+len(event.GetBlocked())+len(event.GetDeeds()) == 0 {
		if !isWanted(ofEvent(event)) {
			return nil
		}
		return event
	}
	narrowed := proto.CloneOf(event)
	narrowed.Commits = keep(narrowed.GetCommits(), ofCommit, isWanted)
	narrowed.Blocked = keep(narrowed.GetBlocked(), ofBlocked, isWanted)
	narrowed.Deeds = keep(narrowed.GetDeeds(), ofPullRequest, isWanted)
	if len(narrowed.GetCommits())+len(narrowed.GetBlocked())+len(narrowed.GetDeeds()) == 0 {
		return nil
	}
	return narrowed
}

func keep[Part any](parts []Part, subjectOf func(Part) Subject, isWanted Selector) []Part {
	return slices.DeleteFunc(parts, func(part Part) bool { return !isWanted(subjectOf(part)) })
}

// ofEvent returns the subject of a control, or of a failure that has no commits.
func ofEvent(event *pawlv1.Event) Subject {
	scope := event.GetControl().GetScope()
	return Subject{
		Reaches:  event.GetReaches(),
		names:    strings.Fields(scope.GetRelease()),
		clusters: strings.Fields(scope.GetCluster()),
	}
}

func ofCommit(commit *pawlv1.Commit) Subject {
	return Subject{
		Reaches:  commit.GetReaches(),
		names:    slices.Concat([]string{commit.GetName()}, commit.GetCharts(), commit.GetImages()),
		clusters: commit.GetClusters(),
	}
}

func ofBlocked(update *pawlv1.BlockedUpdate) Subject {
	return Subject{Reaches: update.GetReaches(), names: []string{update.GetName()}, clusters: update.GetClusters()}
}

func ofPullRequest(pullEvent *pawlv1.Deed) Subject {
	subject := Subject{Reaches: pullEvent.GetReaches()}
	for _, version := range pullEvent.GetRequest().GetMarker().GetVersions() {
		subject.names = append(subject.names, version.GetName())
		subject.clusters = append(subject.clusters, version.GetClusters()...)
	}
	return subject
}

// Releases returns the distinct releases of some groups, each as NAMESPACE/NAME.
func Releases(reaches []*pawlv1.Reach) []string {
	var names []string
	for _, reach := range reaches {
		for _, ref := range reach.GetReleases() {
			if ref.GetName() != "" {
				names = append(names, ref.GetNamespace()+"/"+ref.GetName())
			}
		}
	}
	return text.SortNames(lists.Set(names))
}

// Caveat says that preflight could not vouch for a commit, or returns "".
func Caveat(commit *pawlv1.Commit) string {
	switch commit.GetPreflight() {
	case pawlv1.Preflight_PREFLIGHT_UNVERIFIED:
		return "unverified"
	case pawlv1.Preflight_PREFLIGHT_FAILED:
		return "failed preflight"
	default:
		return ""
	}
}
