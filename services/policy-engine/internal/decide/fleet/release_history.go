package fleet

import (
	"cmp"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// ReleaseHistory is what the same release, or the same image of it, has in common across all clusters.
// Package history interprets it.
type ReleaseHistory struct {
	Key string
	// Past is nil until git's history has been read for the release.
	Past *pawlv1.ReleaseHistory
	// Deployments has what the members add to the past. It leaves out the members that add nothing.
	Deployments []Deployment
	// Linked has the histories of the same release in other namespaces.
	Linked []*ReleaseHistory
	// Counterparts is empty unless there are waves. It has the members, and then the members of linked histories in
	// the clusters and waves where this history has none.
	Counterparts []*Member
}

// String returns the release key.
func (h *ReleaseHistory) String() string { return h.Key }

// WithLinked returns the history and the histories that are linked to it.
func (h *ReleaseHistory) WithLinked() []*ReleaseHistory {
	return append([]*ReleaseHistory{h}, h.Linked...)
}

// Deployment is the part of a member that can affect the same release in other clusters when there are no waves.
type Deployment struct {
	Cluster string
	// Field is "" for a chart.
	Field    string
	Format   candidate.VersionFormat
	IsDirect bool
	// HasVersion is true if Version and Digest are set. They are left out while there is no earlier version to
	// compare them with, so that an update in one cluster does not have the other clusters decided again.
	HasVersion      bool
	Version, Digest string
	Health          *pawlv1.ReleaseHealth
	Proposed        []*Proposed
	Rollbacks       []PendingRollback
}

// PendingRollback is a rollback that has been asked for or has an open pull request, and is not in git yet.
type PendingRollback struct {
	From, To *pawlv1.Pinned
	// Accepted is the member's accept setting, which the rollback overrules.
	Accepted string
	// Either PullRequest is set, or AskedAt.
	PullRequest *pawlv1.PullRequest
	AskedAt     time.Time
}

func (b *builder) pastsByKey() map[string]*pawlv1.ReleaseHistory {
	pasts := map[string]*pawlv1.ReleaseHistory{}
	for _, past := range b.inputs.History.GetAnswered().GetReleases() {
		pasts[past.GetId()] = past
	}
	return pasts
}

func (b *builder) addReleaseHistories() {
	pasts := b.pastsByKey()
	byKey := map[string]*ReleaseHistory{}
	members := b.fleet.members
	for _, pin := range b.fleet.Pins {
		for _, m := range pin.Members {
			key := cmp.Or(m.Image.GetLineage(), m.releaseKey)
			if byKey[key] == nil {
				byKey[key] = &ReleaseHistory{Key: key, Past: pasts[key]}
			}
			m.History = byKey[key]
			b.translateCommits(m)
			members[m.History] = append(members[m.History], m)
		}
	}
	stages := linkAcrossNamespaces(b.fleet.Pins)
	hasWaves := b.fleet.Policy != nil && len(b.fleet.Policy.Waves) > 0
	for _, history := range byKey {
		history.Deployments = deploymentsOf(members[history], history.Past != nil)
		if hasWaves {
			history.Counterparts = counterpartsOf(history, members, stages[history])
		}
	}
}

func deploymentsOf(members []*Member, hasPast bool) []Deployment {
	// Without a past, a version can be compared only with the version of another member in the same cluster.
	needsVersions := hasPast || len(ClustersOf(members)) < len(members)
	var deployments []Deployment
	for _, m := range members {
		deployment := Deployment{
			Cluster:   m.Cluster,
			Field:     m.Field(),
			Format:    m.Format,
			IsDirect:  m.Pin.IsDirect(),
			Health:    m.Health(),
			Proposed:  m.Pin.Proposed,
			Rollbacks: pendingRollbacksOf(m),
		}
		if needsVersions {
			deployment.HasVersion = true
			deployment.Version = m.Version
			deployment.Digest = m.Digest
		}
		if needsVersions || deployment.Health != nil || deployment.Rollbacks != nil {
			deployments = append(deployments, deployment)
		}
	}
	return deployments
}

func pendingRollbacksOf(m *Member) []PendingRollback {
	rollbackTo := func(pinText, digest string) PendingRollback {
		return PendingRollback{
			From:     m.Pinned(),
			To:       &pawlv1.Pinned{Version: m.Format.Apply(pinText), Digest: digest},
			Accepted: m.WidestSettings()[policy.KeyAccept].Text,
		}
	}
	var pending []PendingRollback
	for _, proposed := range m.Pin.Proposed {
		if proposed.IsRollback() && proposed.IsOpenFor(m.Pin) {
			rollback := rollbackTo(proposed.Version.GetTo(), proposed.Version.GetDigest())
			rollback.PullRequest = proposed.PullRequest
			pending = append(pending, rollback)
		}
	}
	if requested := m.Pin.Rollback; requested != nil {
		to := requested.Reversal.GetTo()
		rollback := rollbackTo(to.GetVersion(), to.GetDigest())
		rollback.AskedAt = requested.Control.GetTime().AsTime()
		pending = append(pending, rollback)
	}
	return pending
}

func counterpartsOf(history *ReleaseHistory, members map[*ReleaseHistory][]*Member, own stageSet) []*Member {
	counterparts := append([]*Member(nil), members[history]...)
	for _, linked := range history.Linked {
		for _, m := range members[linked] {
			if !own[m.stage()] {
				counterparts = append(counterparts, m)
			}
		}
	}
	return counterparts
}
