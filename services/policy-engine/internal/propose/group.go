package propose

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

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
	widerKeys  []string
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
	byRoute := map[fleet.Route]routeDecisions{fleet.ByAutoMerge: {}, fleet.ByReview: {}}
	for _, decided := range round.Pins {
		for _, route := range decided.PullRequests {
			route.Decision = proto.CloneOf(route.Decision)
			copies[decided] = append(copies[decided], &route)
			byRoute[route.Route][decided.Pin] = &route
		}
	}
	byPin := map[*fleet.Pin][]*pullRequestUpdate{}
	for _, route := range []fleet.Route{fleet.ByAutoMerge, fleet.ByReview} {
		for _, b := range batchesOf(round, byRoute[route]) {
			for _, update := range b.asPullRequestUpdates(byRoute[route]) {
				byPin[update.pin] = append(byPin[update.pin], update)
			}
		}
	}
	var updates []*pullRequestUpdate
	for _, decided := range round.Pins {
		updates = append(updates, byPin[decided.Pin]...)
	}
	return copies, append(updates, fixUpdates(round, copies)...)
}

func (b batch) asPullRequestUpdates(routes routeDecisions) []*pullRequestUpdate {
	first := routes[b.pins[0]]
	key := b.pullRequestKey(first)
	inseparableID := map[*fleet.Pin]string{}
	for _, pins := range fleet.Inseparable(b.pins) {
		for _, pin := range pins {
			inseparableID[pin] = pins[0].ID()
		}
	}
	updates := make([]*pullRequestUpdate, len(b.pins))
	for i, pin := range b.pins {
		updates[i] = &pullRequestUpdate{
			pin:       pin,
			route:     routes[pin],
			update:    b.updates[i],
			key:       key,
			widerKeys: widerKeys(pin, b.updates[i].GetGroup(), b.wave.Name, first),
			batch:     inseparableID[pin],
			waveRank:  b.wave.Rank,
		}
	}
	return updates
}

func (b batch) pullRequestKey(route *decide.RouteDecision) string {
	switch group := b.updates[0].GetGroup(); {
	case route.Fix != nil:
		// The pins of a rollback that share an edit of values share a pull request too, whatever their waves are.
		return pullRequestKey("rollback", route.FixKey, route.RollbackKey)
	case group != "":
		return namedKey(group, "group", b.wave.Name, route)
	}
	unit := b.unit
	return pullRequestKey(unit.Name+"-"+b.wave.Name,
		unit.Name, string(unit.Kind), unit.Qualifier, b.wave.Name, strconv.Itoa(int(route.Route)), route.RollbackKey)
}

// widerKeys returns the keys of the pull requests that would have a pin's update if there were one pull request for
// each chart, image or group, whatever the application. Earlier releases of Pawl have opened such pull requests.
func widerKeys(pin *fleet.Pin, group, wave string, route *decide.RouteDecision) []string {
	if group != "" {
		return []string{namedKey(group, "group", wave, route)}
	}
	keys := []string{namedKey(pin.Name(), pin.Spec.GetKind().String(), wave, route)}
	if primary := pin.Primary(); primary.Image != nil && primary.Chart != "" {
		keys = append(keys, namedKey(primary.Chart, pawlv1.PinKind_PIN_KIND_CHART.String(), wave, route))
	}
	return keys
}

// namedKey returns the key of the pull request for a chart, an image or a group.
func namedKey(name, kind, wave string, route *decide.RouteDecision) string {
	return pullRequestKey(path.Base(name)+"-"+wave, name, kind, wave, strconv.Itoa(int(route.Route)), route.RollbackKey)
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
	// replaces has the other open pull requests that have some of the updates.
	replaces []*pawlv1.PullRequest
}

func (g *updateGroup) route() fleet.Route { return g.updates[0].route.Route }

func (g *updateGroup) isRollback() bool { return g.updates[0].update.GetRollback() }

func (g *updateGroup) isBundle() bool { return g.updates[0].update.GetBundle() != "" }

// widerKeys leaves out the group's own key.
func (g *updateGroup) widerKeys() []string {
	var keys []string
	for _, update := range g.updates {
		keys = append(keys, update.widerKeys...)
	}
	return slices.DeleteFunc(lists.Set(keys), func(key string) bool { return key == g.key })
}

// takeBatches removes each batch that has a wanted update from the group, and returns the updates of those batches.
func (g *updateGroup) takeBatches(isWanted func(*pullRequestUpdate) bool) []*pullRequestUpdate {
	isTaken := map[string]bool{}
	for _, update := range g.updates {
		isTaken[update.batch] = isTaken[update.batch] || isWanted(update)
	}
	taken := slices.DeleteFunc(slices.Clone(g.updates), func(u *pullRequestUpdate) bool { return !isTaken[u.batch] })
	g.updates = slices.DeleteFunc(g.updates, func(u *pullRequestUpdate) bool { return isTaken[u.batch] })
	return taken
}

func restrictionsOf(updates []*pullRequestUpdate) gate.Restrictions {
	var all gate.Restrictions
	for _, update := range updates {
		all = all.And(update.route.MergeRestrictions)
	}
	return all
}

// groupUpdates sorts updates into pull requests, given the open pull requests by key. The groups are sorted by key.
func groupUpdates(
	round *decide.Round, updates []*pullRequestUpdate, open map[string]*pawlv1.PullRequest,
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
		if isApart || (len(parts) > 1 && !round.Gates.AreEverOpenTogether(restrictionsOf(own).Windows)) {
			groups = append(groups, parts...)
		} else {
			groups = append(groups, &updateGroup{key: key, updates: own})
		}
	}
	for _, group := range slices.Clone(groups) {
		if frozen := splitOffFrozen(group, round.Fleet.Inputs.Now); frozen != nil {
			groups = append(groups, frozen)
		}
	}
	for _, group := range groups {
		group.open = open[group.key]
	}
	slices.SortFunc(groups, func(a, b *updateGroup) int { return cmp.Compare(a.key, b.key) })
	return groups
}

// splitOffFrozen moves the frozen updates of a bundle into a group of their own, so that the others can be merged.
// It returns nil if none or all of them are frozen.
func splitOffFrozen(group *updateGroup, now time.Time) *updateGroup {
	if !group.isBundle() {
		return nil
	}
	isInForce := func(freeze fleet.Freeze) bool { return !freeze.Span.Start.After(now) }
	frozen := group.takeBatches(func(update *pullRequestUpdate) bool {
		return slices.ContainsFunc(update.route.MergeRestrictions.Freezes, isInForce)
	})
	if len(group.updates) == 0 {
		group.updates = frozen
		return nil
	}
	if len(frozen) == 0 {
		return nil
	}
	return &updateGroup{key: pullRequestKey(group.key, "frozen"), updates: frozen}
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
