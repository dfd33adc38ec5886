package decide

import (
	"path"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/policy"
)

// namesakeKey is equal for releases with the same chart and name, and for the same image of such releases or of
// workloads with the same kind and name. Unlike a lineage's id it leaves out the namespace.
type namesakeKey struct{ chart, kind, name, field, image string }

// stage is a cluster's part of one wave. The wave is nil where there are none.
type stage struct {
	cluster string
	wave    *policy.Wave
}

func (m *member) stage() stage { return stage{m.GetCluster(), m.wave} }

// namesakeKeys has one key for the object's name, and one for a Helm release name that differs from it.
func (m *member) namesakeKeys() []namesakeKey {
	key := namesakeKey{chart: m.GetChart(), name: m.GetName()}
	if m.image != nil {
		key.kind = m.image.GetKind()
		key.field = m.image.GetField()
		// Each environment may have a registry of its own.
		key.image = path.Base(m.image.GetRepository())
	}
	keys := []namesakeKey{key}
	if name := m.GetHelmName(); name != "" && name != key.name {
		key.name = name
		keys = append(keys, key)
	}
	return keys
}

// linkNamesakes links the lineages that are one release under different namespaces, as web-staging/shop and
// web/shop are. It needs every pin to have been opened.
func (j *judge) linkNamesakes(cases []*pinCase) {
	var keys []namesakeKey
	namesakes := map[namesakeKey][]*lineage{}
	for _, c := range cases {
		for _, m := range c.members {
			if m.lineage.stages == nil {
				m.lineage.stages = map[stage]bool{}
			}
			m.lineage.stages[m.stage()] = true
			for _, key := range m.namesakeKeys() {
				if namesakes[key] == nil {
					keys = append(keys, key)
				}
				if !slices.Contains(namesakes[key], m.lineage) {
					namesakes[key] = append(namesakes[key], m.lineage)
				}
			}
		}
	}
	for _, key := range keys {
		for _, l := range namesakes[key] {
			for _, other := range namesakes[key] {
				if l.follows(other) && !slices.Contains(l.linked, other) {
					l.linked = append(l.linked, other)
				}
			}
		}
	}
}

// follows reports whether a namesake counts as the same release. Two that run side by side belong to different
// tenants, unless one of them is all that can gate the other in some wave.
func (l *lineage) follows(namesake *lineage) bool {
	if !l.runsBeside(namesake) {
		return true
	}
	own := l.ranks()
	theirs := namesake.ranks()
	if fillsGap(theirs, own) {
		return true
	}
	// A lineage that gates a later wave must keep its version until that has soaked.
	return fillsGap(own, theirs) && slices.Max(theirs) > slices.Max(own)
}

// runsBeside reports whether two lineages share a cluster and a wave.
func (l *lineage) runsBeside(other *lineage) bool {
	for s := range l.stages {
		if other.stages[s] {
			return true
		}
	}
	return false
}

// ranks returns the ranks of the waves that have the lineage.
func (l *lineage) ranks() []int {
	var ranks []int
	for s := range l.stages {
		if s.wave != nil && !slices.Contains(ranks, s.wave.Rank) {
			ranks = append(ranks, s.wave.Rank)
		}
	}
	return ranks
}

// fillsGap reports whether one lineage's ranks include a wave that another lineage skips on the way to its last wave.
func fillsGap(ranks, gated []int) bool {
	return len(gated) > 0 && slices.ContainsFunc(ranks, func(rank int) bool {
		return rank < slices.Max(gated) && !slices.Contains(gated, rank)
	})
}

// withLinked returns the lineage and those that are linked to it.
func (l *lineage) withLinked() []*lineage { return append([]*lineage{l}, l.linked...) }

// everywhere returns the lineage's members, and those of linked lineages in the stages where it has none.
func (l *lineage) everywhere() []*member {
	all := slices.Clip(l.members)
	for _, other := range l.linked {
		for _, m := range other.members {
			if !l.stages[m.stage()] {
				all = append(all, m)
			}
		}
	}
	return all
}
