// Package affected works out which releases an event concerns, so that it can be routed
// as things stood when it happened, however late it is delivered.
package affected

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// Fleet is what the latest rounds know of some repositories.
type Fleet struct {
	// Decisions are shared, and must not be changed.
	Decisions []*pawlv1.Decision

	byName map[string][]*pawlv1.Decision
	labels map[string]map[string]string
}

// Load reads it from the bus. What the bus does not have is left out.
func Load(ctx context.Context, b *bus.Bus, repositoryIDs ...string) (*Fleet, error) {
	var decisions []*pawlv1.Decision
	var clusters []*pawlv1.ClusterLayout
	for _, id := range repositoryIDs {
		round, err := bus.Rounds.Get(ctx, b, id)
		if err != nil {
			return nil, err
		}
		judgement, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, b, round.GetJudgementBlob())
		if err != nil && !errors.Is(err, bus.ErrNoBlob) {
			return nil, err
		}
		decisions = append(decisions, judgement.GetDecisions()...)
		clusters = append(clusters, judgement.GetLayout().GetClusters()...)
	}
	return New(decisions, clusters), nil
}

// New is for a round that is not on the bus yet.
func New(decisions []*pawlv1.Decision, clusters []*pawlv1.ClusterLayout) *Fleet {
	f := &Fleet{Decisions: decisions, byName: map[string][]*pawlv1.Decision{}, labels: map[string]map[string]string{}}
	for _, d := range decisions {
		for _, name := range lists.Set(append(lists.Map(d.GetReleases(), subjectOf), d.GetName())) {
			f.byName[name] = append(f.byName[name], d)
		}
	}
	for _, cluster := range clusters {
		f.labels[cluster.GetName()] = cluster.GetLabels()
	}
	return f
}

// Move is what a commit's trailer or a pull request's marker records of some pins.
type Move struct {
	// Pins has their ids, or the starts of those.
	Pins           []string
	Kind           pawlv1.PinKind
	Name, From, To string
	Wave           string
	Clusters       []string
}

// Of finds the releases that the moves are for.
func (f *Fleet) Of(moves []Move) []*pawlv1.Reach {
	var all set
	for _, move := range moves {
		missing := slices.Clone(move.Clusters)
		for _, d := range f.pinsOf(move) {
			for _, release := range d.GetReleases() {
				if len(move.Clusters) == 0 || slices.Contains(move.Clusters, release.GetCluster()) {
					all.add(heading{kind: move.Kind, name: move.Name, from: move.From, to: move.To, wave: d.GetWave()}, release)
					missing = slices.DeleteFunc(missing, func(cluster string) bool { return cluster == release.GetCluster() })
				}
			}
		}
		for _, cluster := range missing {
			all.add(heading{kind: move.Kind, name: move.Name, from: move.From, to: move.To, wave: move.Wave}, &pawlv1.ReleaseRef{Cluster: cluster})
		}
	}
	return all.list()
}

// pinsOf falls back on the name: a pin's id changes with what it feeds, and a large marker has no room for ids.
func (f *Fleet) pinsOf(move Move) []*pawlv1.Decision {
	var exact, alike []*pawlv1.Decision
	for _, d := range f.byName[move.Name] {
		if slices.ContainsFunc(move.Pins, func(id string) bool { return strings.HasPrefix(d.GetId(), id) }) {
			exact = append(exact, d)
		} else if d.GetKind() == move.Kind && (move.Wave == "" || move.Wave == d.GetWave()) {
			alike = append(alike, d)
		}
	}
	if exact != nil {
		return exact
	}
	return alike
}

// OfRequest finds the releases that a pull request is for.
func (f *Fleet) OfRequest(request *pawlv1.PullRequest) []*pawlv1.Reach {
	return f.Of(lists.Map(request.GetMarker().GetVersions(), func(p *pawlv1.Proposed) Move {
		return Move{
			Pins: p.GetPins(), Kind: p.GetKind(), Name: p.GetName(), Wave: p.GetWave(), Clusters: p.GetClusters(),
			From: strings.Join(p.GetFrom(), ", "), To: text.WithDigest(p.GetTo(), p.GetDigest()),
		}
	}))
}

// OfScope finds the releases that a control is for. It returns none for a control on everything.
func (f *Fleet) OfScope(scope *pawlv1.Scope) []*pawlv1.Reach {
	if scope.GetRelease() == "" && scope.GetCluster() == "" {
		return nil
	}
	var all set
	for _, d := range f.Decisions {
		for _, r := range d.GetReleases() {
			if slices.Contains([]string{"", r.GetCluster()}, scope.GetCluster()) &&
				slices.Contains([]string{"", r.GetName(), r.GetNamespace() + "/" + r.GetName()}, scope.GetRelease()) {
				all.add(heading{kind: d.GetKind(), name: d.GetName(), wave: d.GetWave()}, r)
			}
		}
	}
	if len(all.order) == 0 && scope.GetCluster() != "" {
		all.add(heading{}, &pawlv1.ReleaseRef{Cluster: scope.GetCluster()})
	}
	return all.list()
}

// Label gives an event the labels of the clusters that it reaches.
func (f *Fleet) Label(event *pawlv1.Event) {
	event.Clusters = nil
	for _, name := range Clusters(In(event)) {
		if labels, isKnown := f.labels[name]; isKnown {
			event.Clusters = append(event.Clusters, &pawlv1.Cluster{Name: name, Labels: labels})
		}
	}
}

// In returns all that an event has.
func In(event *pawlv1.Event) []*pawlv1.Reach {
	return slices.Concat(event.GetReaches(), slices.Concat(lists.Map(event.GetCommits(), (*pawlv1.Commit).GetReaches)...),
		slices.Concat(lists.Map(event.GetBlocked(), (*pawlv1.BlockedUpdate).GetReaches)...), slices.Concat(lists.Map(event.GetDeeds(), (*pawlv1.Deed).GetReaches)...))
}

// Releases returns those of all the reaches.
func Releases(reaches []*pawlv1.Reach) []*pawlv1.ReleaseRef {
	return slices.Concat(lists.Map(reaches, (*pawlv1.Reach).GetReleases)...)
}

// Clusters names their clusters, in order.
func Clusters(reaches []*pawlv1.Reach) []string {
	return lists.Set(lists.Map(Releases(reaches), (*pawlv1.ReleaseRef).GetCluster))
}

// Distinct returns the values that a field has, in order and without the empty one.
func Distinct(reaches []*pawlv1.Reach, field func(*pawlv1.Reach) string) []string {
	return slices.DeleteFunc(lists.Set(lists.Map(reaches, field)), func(value string) bool { return value == "" })
}
