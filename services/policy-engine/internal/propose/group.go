package propose

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
)

// pullRequestUpdate is one pin's update that is due by pull request.
type pullRequestUpdate struct {
	pin *fleet.Pin
	// route is this round's own copy of the pin's decision, to which the state of the pull request is added.
	route  *decide.RouteDecision
	update *pawlv1.Update
	// key is that of the pull request, and batch is the same for the pins that were decided together.
	key, batch string
	waveRank   int
}

// label names the target for people.
func (u *pullRequestUpdate) label() string {
	if u.route.Planned == nil {
		return u.update.GetTo()
	}
	return u.pin.Kind.Label(u.route.Planned)
}

// movedDigest returns the new digest if only the digest moves, and otherwise "".
func (u *pullRequestUpdate) movedDigest() string {
	if !u.pin.Kind.FollowsDigest() {
		return ""
	}
	return candidate.BareDigest(u.update.GetDigest())
}

// pullRequestUpdates returns copies of each pin's decisions on the routes by pull request, and the updates that are
// due among them, in the order of the round's pins.
func pullRequestUpdates(round *decide.Round) (map[*decide.Decided][]*decide.RouteDecision, []*pullRequestUpdate) {
	copies := map[*decide.Decided][]*decide.RouteDecision{}
	byPin := map[*fleet.Pin][]*pullRequestUpdate{}
	for _, group := range round.Groups {
		for i := range group[0].PullRequests {
			routes := map[*fleet.Pin]*decide.RouteDecision{}
			for _, decided := range group {
				route := decided.PullRequests[i]
				route.Decision = proto.CloneOf(route.Decision)
				routes[decided.Pin] = &route
				copies[decided] = append(copies[decided], &route)
			}
			routeOf := func(decided *decide.Decided) *decide.RouteDecision { return routes[decided.Pin] }
			for _, b := range batchesOf(round, group, routeOf) {
				for _, update := range b.asPullRequestUpdates(routes) {
					byPin[update.pin] = append(byPin[update.pin], update)
				}
			}
		}
	}
	var updates []*pullRequestUpdate
	for _, decided := range round.Pins {
		updates = append(updates, byPin[decided.Pin]...)
	}
	return copies, append(updates, fixUpdates(round, copies)...)
}

func (b batch) asPullRequestUpdates(routes map[*fleet.Pin]*decide.RouteDecision) []*pullRequestUpdate {
	primary := slices.MinFunc(b.updates, func(a, b *pawlv1.Update) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetName(), b.GetName()))
	})
	name := primary.GetName()
	kind := primary.GetKind().String()
	if primary.GetGroup() != "" {
		name = primary.GetGroup()
		kind = "group"
	}
	wave := fleet.LastWave(b.pins...)
	first := routes[b.pins[0]]
	key := pullRequestKey(path.Base(name)+"-"+wave.Name,
		name, kind, wave.Name, strconv.Itoa(int(first.Route)), first.RollbackKey)
	if first.Fix != nil {
		// The pins of a rollback that share an edit of values share a pull request too, whatever their waves are.
		key = pullRequestKey("rollback", first.FixKey, first.RollbackKey)
	}
	updates := make([]*pullRequestUpdate, len(b.pins))
	for i, pin := range b.pins {
		updates[i] = &pullRequestUpdate{
			pin:      pin,
			route:    routes[pin],
			update:   b.updates[i],
			key:      key,
			batch:    primary.GetPinId(),
			waveRank: wave.Rank,
		}
	}
	return updates
}

var notInBranchName = regexp.MustCompile(`[^a-z0-9]+`)

const (
	maxReadableKey = 60
	keyHashLength  = 6
)

// pullRequestKey starts with a readable text. It ends with a hash of some parts, which keeps it apart from keys that
// read alike.
func pullRequestKey(readable string, parts ...string) string {
	readable = notInBranchName.ReplaceAllString(strings.ToLower(readable), "-")
	readable = strings.Trim(readable[:min(len(readable), maxReadableKey)], "-")
	return strings.TrimPrefix(readable+"-"+text.HashID(parts...)[:keyHashLength], "-")
}

// updateGroup is the updates that go in one pull request.
type updateGroup struct {
	key     string
	updates []*pullRequestUpdate
	// open is nil if the group has no pull request yet.
	open *pawlv1.PullRequest
}

func (g *updateGroup) route() fleet.Route { return g.updates[0].route.Route }

// priority is lower for a group with a better claim to a place among the open pull requests.
func (g *updateGroup) priority() int {
	if g.isDraft() {
		return int(g.route()) + 1
	}
	return int(g.route())
}

func restrictionsOf(updates []*pullRequestUpdate) gate.Restrictions {
	var all gate.Restrictions
	for _, update := range updates {
		all = all.And(update.route.MergeRestrictions)
	}
	return all
}

// groupUpdates sorts updates into pull requests, given the open pull requests by key. The groups that have the first
// claim to a place among the open pull requests come first.
func groupUpdates(
	gates *gate.Evaluator, updates []*pullRequestUpdate, open map[string]*pawlv1.PullRequest,
) []*updateGroup {
	byKey := map[string][]*pullRequestUpdate{}
	for _, update := range updates {
		byKey[update.key] = append(byKey[update.key], update)
	}
	var groups []*updateGroup
	for key, own := range byKey {
		if own[0].route.Route == fleet.ByFix {
			groups = append(groups, &updateGroup{key: key, updates: own}) // its pins were proved together
			continue
		}
		parts := splitByWindows(key, own)
		// Once apart, the parts stay apart. Otherwise the last would be closed and opened again when the others merge.
		isApart := slices.ContainsFunc(parts, func(part *updateGroup) bool { return open[part.key] != nil })
		if isApart || (len(parts) > 1 && !gates.AreEverOpenTogether(restrictionsOf(own).Windows)) {
			groups = append(groups, parts...)
		} else {
			groups = append(groups, &updateGroup{key: key, updates: own})
		}
	}
	for _, group := range groups {
		group.open = open[group.key]
	}
	slices.SortFunc(groups, func(a, b *updateGroup) int {
		return cmp.Or(
			cmp.Compare(a.priority(), b.priority()),
			cmp.Compare(b.updates[0].waveRank, a.updates[0].waveRank),
			cmp.Compare(a.key, b.key),
		)
	})
	return groups
}

// splitByWindows sorts updates by their windows, and keeps together what was decided together.
func splitByWindows(key string, updates []*pullRequestUpdate) []*updateGroup {
	byBatch := map[string]gate.Restrictions{}
	for _, update := range updates {
		byBatch[update.batch] = byBatch[update.batch].And(update.route.MergeRestrictions)
	}
	parts := map[string]*updateGroup{}
	for _, update := range updates {
		partKey := pullRequestKey(key, lists.Set(byBatch[update.batch].WindowNames())...)
		if parts[partKey] == nil {
			parts[partKey] = &updateGroup{key: partKey}
		}
		parts[partKey].updates = append(parts[partKey].updates, update)
	}
	return slices.Collect(maps.Values(parts))
}
