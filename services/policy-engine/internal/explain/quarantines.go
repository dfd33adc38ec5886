package explain

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
)

// Quarantines is the answer to a request for the list of quarantines.
type Quarantines struct {
	Items []*pawlv1.Quarantine
	// Problems says why some quarantines may be missing.
	Problems []*pawlv1.Problem
	decide.Needs
}

// ListQuarantines finds the quarantines whose versions some managed pin has, or is below.
func ListQuarantines(inputs decide.Inputs) Quarantines {
	list := quarantineList{reader: history.NewReader(inputs.Now), byKey: map[quarantineKey]*pawlv1.Quarantine{}}
	var problems []*pawlv1.Problem
	var depends decide.Dependencies
	isIncomplete := false
	for _, pin := range decide.Resolve(inputs).Pins {
		if reason := pin.WhyUnusable(); reason != "" {
			message := "its quarantines may be missing: " + reason
			problems = append(problems, problem.Warning(pin.Spec.GetLocation(), message))
		}
		if !pin.IsManaged {
			continue
		}
		if pin.IsFree() {
			digests, obstacle := pin.Kind.Prerequisites()
			depends.Digests = append(depends.Digests, digests...)
			isIncomplete = isIncomplete || (obstacle != nil && obstacle.IsPending)
		}
		for _, m := range pin.Members {
			depends.History = append(depends.History, list.addMember(m)...)
		}
	}
	if inputs.History.GetShallow() {
		problems = append(problems, fleet.ShallowHistory)
	}
	return Quarantines{
		Items:    list.sorted(),
		Problems: problems,
		Needs:    decide.NeedsOf([]decide.Dependencies{depends}, isIncomplete || depends.History.ArePending()),
	}
}

type quarantineList struct {
	reader *history.Reader
	byKey  map[quarantineKey]*pawlv1.Quarantine
}

// quarantineKey is the same for one rollback, whichever pin's policy has ranked its versions.
type quarantineKey struct {
	releaseKey string
	from, to   candidate.ID
}

// addMember lists the quarantines that concern a member, and returns the history that they depend on.
func (l quarantineList) addMember(m *fleet.Member) history.Queries {
	current := m.Pinned()
	queries := history.QueriesFor(m, current)
	for _, version := range m.Pin.Kind.Newer() {
		offered := m.PinnedFor(version)
		queries = append(queries, history.QueriesFor(m, offered)...)
		for _, q := range l.reader.Covering(m, offered) {
			listed := l.add(m, q, offered)
			if q.IsLiftedFor(m, version) {
				listed.LiftedIn = lists.Set(append(listed.LiftedIn, m.Cluster))
			}
		}
	}
	for _, q := range l.reader.Covering(m, current) {
		listed := l.add(m, q, current)
		listed.RunningIn = lists.Set(append(listed.RunningIn, m.Cluster))
	}
	// A range that has no published version today still bars the versions to come.
	for _, q := range l.reader.Quarantines(m) {
		if q.Above != nil && !q.IsRangeIgnoredBy(m) && m.Pin.Kind.IsHigher(q.Bad(), current) {
			l.add(m, q, q.Bad())
		}
	}
	return queries
}

// add lists a version under a quarantine, and returns the quarantine's entry.
func (l quarantineList) add(m *fleet.Member, q *history.Quarantine, version *pawlv1.Pinned) *pawlv1.Quarantine {
	order := m.Pin.Kind
	key := quarantineKey{releaseKey: m.History.Key, from: order.ID(q.Bad()), to: order.ID(q.Lowered.GetTo())}
	listed := l.byKey[key]
	if listed == nil {
		listed = &pawlv1.Quarantine{
			Name:     m.Subject,
			Release:  m.QualifiedName(),
			Lowered:  q.Lowered,
			Above:    q.Above,
			Versions: []string{order.Format(q.Bad())},
		}
		l.byKey[key] = listed
	}
	if name := order.Format(version); !slices.Contains(listed.GetVersions(), name) {
		listed.Versions = append(listed.Versions, name)
	}
	return listed
}

func (l quarantineList) sorted() []*pawlv1.Quarantine {
	return slices.SortedFunc(maps.Values(l.byKey), func(a, b *pawlv1.Quarantine) int {
		return cmp.Or(
			cmp.Compare(a.GetRelease(), b.GetRelease()),
			cmp.Compare(a.GetName(), b.GetName()),
			a.GetLowered().GetTime().AsTime().Compare(b.GetLowered().GetTime().AsTime()),
			slices.Compare(a.GetVersions(), b.GetVersions()),
		)
	})
}
