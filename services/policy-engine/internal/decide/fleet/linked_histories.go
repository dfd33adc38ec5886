package fleet

import (
	"path"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/policy"
)

// nameKey is equal for releases with the same chart and name, and for the same image of such releases or of
// workloads with the same kind and name. Unlike a release key, it leaves out the namespace.
type nameKey struct{ chart, kind, name, field, image string }

// stage is one cluster's part of one wave. The wave is nil if there are no waves.
type stage struct {
	cluster string
	wave    *policy.Wave
}

// stageSet is the stages in which a release has members.
type stageSet map[stage]bool

func (m *Member) stage() stage { return stage{cluster: m.Cluster, wave: m.Wave} }

// nameKeys returns a key for the object's name, and others for a Helm release name and a common name that differ.
func (m *Member) nameKeys() []nameKey {
	key := nameKey{chart: m.Chart, name: m.Name}
	if m.Image != nil {
		key.kind = m.Image.GetKind()
		key.field = m.Field()
		// Each environment may have a registry of its own.
		key.image = path.Base(m.Image.GetRepository())
	}
	keys := []nameKey{key}
	if m.helmName != "" && m.helmName != key.name {
		key.name = m.helmName
		keys = append(keys, key)
	}
	if m.commonName != "" {
		key.name = m.commonName
		keys = append(keys, key)
	}
	return keys
}

// linkAcrossNamespaces links the histories that are one release under different namespaces, such as web-staging/shop
// and web/shop. It returns the stages of every history.
func linkAcrossNamespaces(pins []*Pin) map[*ReleaseHistory]stageSet {
	stages := map[*ReleaseHistory]stageSet{}
	var keys []nameKey
	sameName := map[nameKey][]*ReleaseHistory{}
	for _, pin := range pins {
		for _, m := range pin.Members {
			if stages[m.History] == nil {
				stages[m.History] = stageSet{}
			}
			stages[m.History][m.stage()] = true
			for _, key := range m.nameKeys() {
				if sameName[key] == nil {
					keys = append(keys, key)
				}
				if !slices.Contains(sameName[key], m.History) {
					sameName[key] = append(sameName[key], m.History)
				}
			}
		}
	}
	for _, key := range keys {
		linkAmong(sameName[key], stages)
	}
	return stages
}

func linkAmong(sameName []*ReleaseHistory, stages map[*ReleaseHistory]stageSet) {
	for _, history := range sameName {
		for _, other := range sameName {
			if isSameRelease(stages[history], stages[other]) && !slices.Contains(history.Linked, other) {
				history.Linked = append(history.Linked, other)
			}
		}
	}
}

// isSameRelease reports whether another release with the same name counts as the same release. Two such releases in
// one cluster and wave belong to different tenants, unless one release is all that can gate the other in some wave.
func isSameRelease(own, other stageSet) bool {
	if !own.overlaps(other) {
		return true
	}
	ownRanks := own.ranks()
	otherRanks := other.ranks()
	if fillsGap(otherRanks, ownRanks) {
		return true
	}
	// A release that gates a later wave must keep its version until that version has soaked.
	return fillsGap(ownRanks, otherRanks) && slices.Max(otherRanks) > slices.Max(ownRanks)
}

func (s stageSet) overlaps(other stageSet) bool {
	for key := range s {
		if other[key] {
			return true
		}
	}
	return false
}

// ranks returns the ranks of the waves in the set.
func (s stageSet) ranks() []int {
	var ranks []int
	for key := range s {
		if key.wave != nil && !slices.Contains(ranks, key.wave.Rank) {
			ranks = append(ranks, key.wave.Rank)
		}
	}
	return ranks
}

// fillsGap reports whether one release's ranks include a wave that a gated release skips on the way to its last wave.
func fillsGap(ranks, gated []int) bool {
	return len(gated) > 0 && slices.ContainsFunc(ranks, func(rank int) bool {
		return rank < slices.Max(gated) && !slices.Contains(gated, rank)
	})
}
