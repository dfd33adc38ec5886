package history

import (
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// Query asks what git's history says of one version of one release.
type Query struct {
	releaseKey, version string
	// isPending is true while the scanner has yet to answer.
	isPending bool
}

// Queries is what something has needed of git's history. It may have duplicates.
type Queries []Query

// QueriesFor returns the queries for a version of a member's release, and of the releases that are linked to it.
func QueriesFor(m *fleet.Member, version *pawlv1.Pinned) Queries {
	repository := m.Pin.Repository
	if !repository.InGit {
		return nil
	}
	var queries Queries
	for _, text := range m.Pin.Kind.HistoryTexts(m.Format, version) {
		if text == "" {
			continue
		}
		for _, history := range m.History.WithLinked() {
			_, isAnswered := slices.BinarySearch(history.Past.GetVersions(), text)
			isPending := !isAnswered && repository.HistoryError == ""
			queries = append(queries, Query{releaseKey: history.Key, version: text, isPending: isPending})
		}
	}
	return queries
}

// ArePending reports whether the scanner has yet to answer any of the queries.
func (q Queries) ArePending() bool {
	return slices.ContainsFunc(q, func(query Query) bool { return query.isPending })
}

// Distinct returns the queries without duplicates.
func (q Queries) Distinct() Queries {
	var distinct Queries
	isSeen := map[Query]bool{}
	for _, query := range q {
		if !isSeen[query] {
			isSeen[query] = true
			distinct = append(distinct, query)
		}
	}
	return distinct
}

// Requests returns the queries as the scanner takes them, sorted by release key.
func (q Queries) Requests() []*pawlv1.ReleaseHistory {
	versions := map[string][]string{}
	for _, query := range q.Distinct() {
		versions[query.releaseKey] = append(versions[query.releaseKey], query.version)
	}
	return lists.Map(slices.Sorted(maps.Keys(versions)), func(key string) *pawlv1.ReleaseHistory {
		return &pawlv1.ReleaseHistory{Id: key, Versions: lists.Set(versions[key])}
	})
}
