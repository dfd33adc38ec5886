// Package fleet resolves the inputs of a round into a read-only model, from which pins are decided.
//
// A Pin feeds one or more Members: the chart of a release, or an image, in one cluster. Each member has a
// SizePolicy for each size of update (patch, minor and major), its wave, its cluster's Observation, and the
// ReleaseHistory that it shares with the same release in other clusters. A pin's versions are taken from the source of
// one member, the primary member. Nothing changes the model during a round. Between rounds, a Resolver
// replaces the pins whose inputs have changed.
//
// A decision is cached under the fingerprint of everything that can be reached from its pins. A new field is
// therefore always safe, but it should hold no more than deciding needs, or pins are decided again for nothing.
// That is why a Pin does not point to the values of its releases. Only a Render does.
package fleet

import (
	"path"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/releasename"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Inputs is the stored state that a round is decided on, and the time.
type Inputs struct {
	// RepositoryID and RepositoryName are those of the fleet's root.
	RepositoryID, RepositoryName string
	Inventory                    *pawlv1.Inventory
	// Scans is by source id.
	Scans map[string]Scan
	// Defaults applies wherever git says nothing.
	Defaults policy.Settings
	// InGit is false if there is no history to read. History is nil until the history has been read.
	InGit   bool
	History *pawlv1.History
	// Unreadable has the names of the fleet's repositories that cannot be read. BranchLog is set only if there are any.
	Unreadable []string
	BranchLog  *pawlv1.BranchLog
	// Controls has the controls that are in force for the repository.
	Controls []*pawlv1.Control
	// Clusters has the clusters that have reported, by name.
	Clusters map[string]ClusterReport
	// PullRequests is nil until the forge has been asked.
	PullRequests *pawlv1.PullRequests
	// MemberPullRequests has the same for each of the fleet's other repositories that Pawl may write to, by name.
	MemberPullRequests map[string]*pawlv1.PullRequests
	// HeadChecks has, by commit, what merging the head of a pull request into this inventory's commit would do.
	HeadChecks map[string]*pawlv1.HeadCheckResult
	Now        time.Time
}

// Scan is what is known of a source.
type Scan struct {
	// Catalogs is the last good result, if there is one.
	Catalogs *pawlv1.Catalogs
	// Error says why the latest scan failed, if it did.
	Error string
}

// ClusterReport is what one cluster has reported.
type ClusterReport struct {
	// StaleReason completes "the cluster ...". It is "" if Health can be relied on.
	StaleReason string
	Health      *pawlv1.HealthHistory
}

// Fleet is the resolved inputs of a round.
type Fleet struct {
	Inputs Inputs
	// Policy is nil if pawl.yaml is invalid.
	Policy *policy.File
	// Repository is the fleet's root, and Repositories has the root and then the fleet's other repositories.
	Repository   *Repository
	Repositories []*Repository
	// Pins is in the order of the inventory.
	Pins []*Pin
	// Groups has every pin once.
	Groups []EvaluationGroup
	// Places says where in Groups each of Pins is.
	Places []Place
	// Problems has the mistakes in annotations and in the matches of pawl.yaml.
	Problems []*pawlv1.Problem
	// ValidUntil is when one of the problems goes away by itself. It is zero for never.
	ValidUntil time.Time
	// UsesPullRequests is true if any pin may go by pull request.
	UsesPullRequests bool
	// HasCalendar is false if no member has a window or a freeze.
	HasCalendar bool

	pinsByID map[string]*Pin
	renders  map[*Member]*Render
	members  map[*ReleaseHistory][]*Member
}

// Repository is the state of a repository that concerns every pin in it.
type Repository struct {
	ID string
	// Name is the name in the repository's paths. It is "" for the fleet's root.
	Name string
	// otherIDs has the ids of the fleet's repositories other than this one and the root.
	otherIDs []string
	// PolicyError is the first error in pawl.yaml or in what a match selects. It stops every update.
	// RollbackError is the first such error that stops rollbacks too.
	PolicyError, RollbackError *pawlv1.Problem
	// InGit is false if there is no history to read, and HistoryError says why the history could not be read.
	InGit        bool
	HistoryError string
}

// Pin returns the pin with that id, or nil.
func (f *Fleet) Pin(id string) *Pin { return f.pinsByID[id] }

// MembersOf returns the members that share a release history.
func (f *Fleet) MembersOf(history *ReleaseHistory) []*Member { return f.members[history] }

// ShallowHistory is the problem of a repository whose history is cut short.
var ShallowHistory = problem.Warning(problem.At(".git/shallow", 1),
	"the repository is shallow, so reverts and soak times may be missed, and Pawl will not write to it; "+
		"run: git fetch --unshallow")

// Selection is a release as a person names it. An empty field selects all.
type Selection struct {
	// Release is NAME or NAMESPACE/NAME.
	Release string
	Cluster string
	// RepositoryID may select the pins of one of the fleet's repositories. The root's id selects the whole fleet.
	RepositoryID string

	isByContent bool
}

// SelectionOf returns the releases that a control's scope selects within a repository.
func SelectionOf(scope *pawlv1.Scope) Selection {
	return Selection{Release: scope.GetRelease(), Cluster: scope.GetCluster(), RepositoryID: scope.GetRepositoryId()}
}

// Widened returns a selection that goes by the names of Helm releases and charts, if no release or workload has the
// selected name. It is for commands that only read.
func (s Selection) Widened(inventory *pawlv1.Inventory) Selection {
	isSelectedWorkload := func(image *pawlv1.Image) bool {
		return s.has(image.GetCluster(), image.GetNamespace(), image.GetName())
	}
	s.isByContent = !slices.ContainsFunc(inventory.GetReleases(), s.HasRelease) &&
		!slices.ContainsFunc(inventory.GetImages(), isSelectedWorkload)
	return s
}

// Has reports whether the selection includes a member's release or workload.
func (s Selection) Has(m *Member) bool {
	if m.repository.isOutside(s.RepositoryID) {
		return false
	}
	if s.isByContent {
		return s.has(m.Cluster, m.Namespace, m.helmName, path.Base(m.Chart))
	}
	return s.has(m.Cluster, m.Namespace, m.Name, m.commonName)
}

// HasRelease reports whether the selection includes a release.
func (s Selection) HasRelease(release *pawlv1.Release) bool {
	if s.isByContent {
		return s.has(release.GetCluster(), release.GetNamespace(), release.GetHelmName(), path.Base(release.GetChart()))
	}
	return s.has(release.GetCluster(), release.GetNamespace(), release.GetName(), release.GetCommonName())
}

func (s Selection) has(cluster, namespace string, names ...string) bool {
	if s.Cluster != "" && s.Cluster != cluster {
		return false
	}
	return s.Release == "" || releasename.MeansAny(s.Release, namespace, names...)
}

// FormatTime writes a time for a reason, in UTC.
func FormatTime(t time.Time) string { return FormatTimeIn(t, time.UTC) }

// FormatTimeIn writes a time for a reason, in a cluster's zone.
func FormatTimeIn(t time.Time, zone *time.Location) string {
	return t.In(zone).Format("Mon 2006-01-02 15:04 MST")
}
