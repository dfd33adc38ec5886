// Package affected works out which releases an event concerns. The answer is stored in the event, so that the event
// is routed as things stood when it happened, however late it is delivered.
//
// Releases are listed in groups. A group is a pawlv1.Reach: the releases that share a chart or image, an old and a
// new version, a wave and a reason.
package affected

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// Fleet holds the decisions and the cluster labels from the latest rounds of one or more repositories.
type Fleet struct {
	// Decisions are shared with other readers, and must not be changed.
	Decisions []*pawlv1.Decision

	// decisionsByName lists each decision under its own name, and under the charts and images of its releases.
	// It is built when it is first needed, so that it does not delay a push.
	decisionsByName func() map[string][]*pawlv1.Decision
	labelsByCluster map[string]map[string]string
}

// Load reads the repositories' latest rounds from the bus. A repository without stored decisions is left out.
func Load(ctx context.Context, b *bus.Bus, repositoryIDs ...string) (*Fleet, error) {
	var decisions []*pawlv1.Decision
	var clusters []*pawlv1.ClusterLayout
	for _, id := range repositoryIDs {
		round, err := bus.Rounds.Get(ctx, b, id)
		if err != nil {
			return nil, err
		}
		stored, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, b, round.GetJudgementBlob())
		if err != nil && !errors.Is(err, bus.ErrNoBlob) {
			return nil, err
		}
		decisions = append(decisions, stored.GetDecisions()...)
		clusters = append(clusters, stored.GetLayout().GetClusters()...)
	}
	return New(decisions, clusters), nil
}

// New returns the fleet of a round that is not on the bus yet.
func New(decisions []*pawlv1.Decision, clusters []*pawlv1.ClusterLayout) *Fleet {
	f := &Fleet{
		Decisions:       decisions,
		decisionsByName: sync.OnceValue(func() map[string][]*pawlv1.Decision { return indexByName(decisions) }),
		labelsByCluster: map[string]map[string]string{},
	}
	for _, cluster := range clusters {
		f.labelsByCluster[cluster.GetName()] = cluster.GetLabels()
	}
	return f
}

func indexByName(decisions []*pawlv1.Decision) map[string][]*pawlv1.Decision {
	byName := map[string][]*pawlv1.Decision{}
	for _, decision := range decisions {
		byName[decision.GetName()] = append(byName[decision.GetName()], decision)
		for _, release := range decision.GetReleases() {
			name := imageOrChart(release)
			if listed := byName[name]; len(listed) == 0 || listed[len(listed)-1] != decision {
				byName[name] = append(listed, decision)
			}
		}
	}
	return byName
}

// Move is a change of version, as a commit's trailer or a pull request's marker records it.
type Move struct {
	// Pins holds the ids of the pins that change, or prefixes of the ids.
	Pins []string
	Kind pawlv1.PinKind
	// Name is the chart or the image.
	Name     string
	From, To string
	Wave     string
	// Clusters limits the move to these clusters. If it is empty, the move is for every cluster of its pins.
	Clusters []string
}

func (m Move) includesCluster(cluster string) bool {
	return len(m.Clusters) == 0 || slices.Contains(m.Clusters, cluster)
}

func (m Move) groupKey(wave string) groupKey {
	return groupKey{kind: m.Kind, name: m.Name, from: m.From, to: m.To, wave: wave}
}

// ReleasesOfMoves returns the releases that the moves affect. If no release is found in one of a move's clusters, that
// cluster is listed with an unnamed release.
func (f *Fleet) ReleasesOfMoves(moves []Move) []*pawlv1.Reach {
	var found releaseSet
	for _, move := range moves {
		unmatched := slices.Clone(move.Clusters)
		for _, decision := range f.findDecisions(move) {
			for _, release := range decision.GetReleases() {
				if !move.includesCluster(release.GetCluster()) {
					continue
				}
				found.add(move.groupKey(decision.GetWave()), release)
				unmatched = slices.DeleteFunc(unmatched, func(name string) bool { return name == release.GetCluster() })
			}
		}
		for _, cluster := range unmatched {
			found.add(move.groupKey(move.Wave), &pawlv1.ReleaseRef{Cluster: cluster})
		}
	}
	return found.groups()
}

// findDecisions returns the decisions of a move's pins. If no id matches, it goes by name, kind and wave, because a
// pin's id changes with the releases that the pin feeds, and a large marker has no room for ids.
func (f *Fleet) findDecisions(move Move) []*pawlv1.Decision {
	named := f.decisionsByName()[move.Name]
	var found []*pawlv1.Decision
	for _, decision := range named {
		if slices.ContainsFunc(move.Pins, func(id string) bool { return strings.HasPrefix(decision.GetId(), id) }) {
			found = append(found, decision)
		}
	}
	if found != nil {
		return found
	}
	for _, decision := range named {
		isInWave := move.Wave == "" || move.Wave == decision.GetWave()
		if decision.GetKind() == move.Kind && isInWave {
			found = append(found, decision)
		}
	}
	return found
}

// ReleasesOfPullRequest returns the releases that a pull request affects.
func (f *Fleet) ReleasesOfPullRequest(pullRequest *pawlv1.PullRequest) []*pawlv1.Reach {
	return f.ReleasesOfMoves(lists.Map(pullRequest.GetMarker().GetVersions(), proposedMove))
}

func proposedMove(proposed *pawlv1.Proposed) Move {
	return Move{
		Pins:     proposed.GetPins(),
		Kind:     proposed.GetKind(),
		Name:     proposed.GetName(),
		From:     strings.Join(proposed.GetFrom(), ", "),
		To:       text.WithDigest(proposed.GetTo(), proposed.GetDigest()),
		Wave:     proposed.GetWave(),
		Clusters: proposed.GetClusters(),
	}
}

// ReleasesInScope returns the releases in the scope of a control. It returns none for a control on everything.
func (f *Fleet) ReleasesInScope(scope *pawlv1.Scope) []*pawlv1.Reach {
	if scope.GetRelease() == "" && scope.GetCluster() == "" {
		return nil
	}
	var found releaseSet
	for _, decision := range f.Decisions {
		key := groupKey{kind: decision.GetKind(), name: decision.GetName(), wave: decision.GetWave()}
		for _, release := range decision.GetReleases() {
			if isInScope(release, scope) {
				found.add(key, release)
			}
		}
	}
	if len(found.keys) == 0 && scope.GetCluster() != "" {
		found.add(groupKey{}, &pawlv1.ReleaseRef{Cluster: scope.GetCluster()})
	}
	return found.groups()
}

func isInScope(release *pawlv1.ReleaseRef, scope *pawlv1.Scope) bool {
	if scope.GetCluster() != "" && scope.GetCluster() != release.GetCluster() {
		return false
	}
	name := scope.GetRelease()
	return name == "" || name == release.GetName() || name == release.GetNamespace()+"/"+release.GetName()
}

// SetClusterLabels stores in an event the labels of the clusters that the event affects.
func (f *Fleet) SetClusterLabels(event *pawlv1.Event) {
	event.Clusters = nil
	for _, name := range Clusters(InEvent(event)) {
		if labels, isKnown := f.labelsByCluster[name]; isKnown {
			event.Clusters = append(event.Clusters, &pawlv1.Cluster{Name: name, Labels: labels})
		}
	}
}
