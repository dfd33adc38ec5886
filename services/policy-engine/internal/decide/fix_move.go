package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
)

// pinVersions has the version that each pin of a move takes.
type pinVersions map[*fleet.Pin]*candidate.Version

// groupMove is the move that a fix makes with one commit group.
type groupMove struct {
	// lead is the chart's pin that needs the fix, and pins has every pin that moves, in the order of the group.
	lead     *Decided
	pins     []*Decided
	versions pinVersions
	// timing is when a pull request may be opened, and obstacle says why none may be opened at all.
	timing   gate.Timing
	obstacle string
	// isRemoval is true if the move passes preflight as it is, and the fix only removes superseded keys.
	isRemoval bool

	// key is the same for the moves that would share a pull request, and subject is the pin that it is named after.
	key      string
	subject  *fleet.Pin
	releases fix.Move
	// result is that of the search, until the move has been mended together with its siblings.
	result fix.Result
}

func (m groupMove) version() *candidate.Version { return m.versions[m.lead.Pin] }

func (m groupMove) label() string { return m.lead.Pin.Kind.Label(m.version()) }

func (m groupMove) isDue() bool { return m.obstacle == "" && m.timing.IsPastGates() }

func (m groupMove) isUnknown() bool { return isUnknown(m.result) }

func isUnknown(result fix.Result) bool { return result.IsPending() || result.IsTransient }

// mayGoByPullRequest reports whether the setting fix allows a pull request for everything that the move touches.
func (m groupMove) mayGoByPullRequest() bool {
	for _, decided := range m.pins {
		size := decided.Pin.Kind.SizeOf(m.versions[decided.Pin])
		isOff := func(member *fleet.Member) bool { return member.Setting(size, policy.KeyFix).Text == policy.FixOff }
		if decided.Pin.IsDirect() || slices.ContainsFunc(decided.Pin.Touched(), isOff) {
			return false
		}
	}
	return true
}

// mayBeDraft reports whether the move's delivery is a pull request.
func (m groupMove) mayBeDraft() bool { return m.lead.Pin.RouteOf(m.version()) != fleet.ByCommit }

// input returns what the steps of the pipeline need to answer questions about a pin, whatever its route.
func (f fixer) input(pin *fleet.Pin) pinInput {
	in := f.round.Inspect(pin, fleet.ByCommit).in
	in.progressOf = func(*fleet.Pin) progress {
		return progress{filter: routeFilter{route: fleet.ByFix, takesSmallerSteps: true}}
	}
	return in
}

// versionsWith returns the versions of a commit group for a fix of one pin. The pin's peers take the same version.
// Another pin joins if its own update cannot be made without the fix, or if it would keep the fix from being made.
func (f fixer) versionsWith(group []*Decided, lead *Decided, version *candidate.Version) pinVersions {
	in := f.input(lead.Pin)
	versions := pinVersions{lead.Pin: version}
	for _, peer := range in.peers {
		versions[peer] = in.equivalent(peer, version)
	}
	isPlanned := func(route RouteDecision) bool { return route.Planned != nil }
	movesWithoutFix := slices.ContainsFunc(lead.routes(), isPlanned)
	for _, other := range group {
		if versions[other.Pin] != nil || (movesWithoutFix && slices.ContainsFunc(other.routes(), isPlanned)) {
			continue
		}
		if taken := other.takenVersion(); taken != nil {
			versions[other.Pin] = taken
		} else if blocked := blockedVersions(other); len(blocked) > 0 {
			versions[other.Pin] = blocked[0]
		}
	}
	return versions
}

// newMove returns a move with what the gates, the declined pull requests and the group's other pins say of it.
func (f fixer) newMove(group []*Decided, lead *Decided, versions pinVersions) groupMove {
	move := groupMove{lead: lead, versions: versions, subject: lead.Pin}
	var updates []gate.Update
	for _, decided := range group {
		version := versions[decided.Pin]
		if version == nil {
			move.obstacle = cmp.Or(move.obstacle, whyHoldsBack(decided, lead))
			continue
		}
		move.pins = append(move.pins, decided)
		move.obstacle = cmp.Or(move.obstacle, objectToDeclined(decided.Pin, version, fleet.ByFix).reason)
		updates = append(updates, gate.Update{Pin: decided.Pin, Version: version, Route: fleet.ByFix})
	}
	move.timing = f.round.Gates.Evaluate(updates...)
	lead.addDependencies(Dependencies{ValidUntil: move.timing.ValidUntil})
	return move
}

// whyHoldsBack says why a pin that does not move keeps another pin of its commit group from moving, or returns "".
func whyHoldsBack(decided, lead *Decided) string {
	isTied := slices.ContainsFunc(decided.Pin.CommitGroup.TiedSets(), func(tied []*fleet.Pin) bool {
		return slices.Contains(tied, decided.Pin) && slices.Contains(tied, lead.Pin)
	})
	for _, route := range decided.routes() {
		decision := route.Decision
		if route.Planned == nil && holdsOthersBack(choice{state: decision.GetState()}, isTied) {
			return fmt.Sprintf("it moves with %s (%s), which cannot move: %s",
				decided.Pin.Name(), decided.Pin.Where(), decision.GetReason())
		}
	}
	return ""
}

// withReleases returns a move with its releases. Its result is pending or transient if a digest is not known.
func (f fixer) withReleases(move groupMove) groupMove {
	pins := lists.Map(move.pins, func(decided *Decided) *fleet.Pin { return decided.Pin })
	releases, ordinary := f.releasesOf(pins, move.versions)
	move.releases = releases
	move.lead.addDependencies(Dependencies{Digests: ordinary.Digests})
	if unknown := fix.Unknown(ordinary.IsPending, ordinary.Error); unknown != nil {
		move.result = *unknown
	}
	return move
}

// releasesOf returns the releases that some pins move, and the pins' ordinary preflight. All other pins are rendered
// as they are in git, because that is what the fix's commit builds on.
func (f fixer) releasesOf(pins []*fleet.Pin, versions pinVersions) (fix.Move, assess.Result) {
	assessor := assess.Assessor{
		Preflights: f.preflights,
		Renders:    f.round.Fleet.RendersOf(pins),
		Gates:      f.round.Gates,
		History:    f.round.History,
	}
	var move fix.Move
	var ordinary assess.Result
	isAdded := map[*fleet.Render]bool{}
	// The settings of a release's chart count before those of its images.
	for _, pin := range slices.SortedStableFunc(slices.Values(pins), chartsFirst) {
		version := versions[pin]
		upgrade := assess.Upgrade{
			Update: gate.Update{Pin: pin, Version: version, Route: pin.RouteOf(version)},
			MoveOf: func(other *fleet.Pin) *candidate.Version { return versions[other] },
		}
		ordinary = assess.Join(ordinary, assessor.Upgrade(upgrade))
		move.PinEdits = append(move.PinEdits, pin.VersionEdits(pin.Kind.PinText(version), digestOf(pin, version))...)
		mode := assess.ModeOf(pin.Kind.SizeOf(version), pin.Members...)
		for _, m := range pin.Members {
			render := assessor.Renders.For(m)
			canRender := m.IsRendered && (m == render.Chart || assess.CheckRenderable(render.Release) == nil)
			if !canRender || isAdded[render] {
				continue
			}
			if check, isKnown := assessor.CheckFor(m, upgrade); isKnown {
				isAdded[render] = true
				rules := assessor.RulesFor(m, version, mode)
				move.Releases = append(move.Releases, fix.Release{Check: check, Rules: rules})
			}
		}
	}
	return move, ordinary
}

// digestOf returns the digest that is written with a version, or "".
func digestOf(pin *fleet.Pin, version *candidate.Version) string {
	if !pin.WritesDigest() {
		return ""
	}
	return version.Digest()
}

// requestKey is the same for the moves of one release in one wave.
func (m groupMove) requestKey() string {
	pin := m.lead.Pin
	return text.HashID(pin.Name(), pin.Primary().Application, pin.Unit.Wave, strconv.FormatBool(m.isRemoval))
}

// windows returns every window that may restrict the merge, whatever the version and its approvals are.
func (m groupMove) windows() gate.Restrictions {
	var all gate.Restrictions
	for _, pin := range m.lead.Pin.CommitGroup.Pins {
		for _, member := range pin.Touched() {
			all = all.And(gate.Restrictions{Windows: member.PolicyFor(m.lead.Pin.Kind.SizeOf(m.version())).Windows})
		}
	}
	return all
}

// shareAWindow reports whether the windows of some moves are ever open together.
func (f fixer) shareAWindow(moves []groupMove) bool {
	var all gate.Restrictions
	for _, move := range moves {
		all = all.And(move.windows())
	}
	return len(all.Windows) <= 1 || f.round.Gates.AreEverOpenTogether(all.Windows)
}

// byRequest sorts moves into those that may share a pull request, and gives each its key. Moves whose windows
// are never open together get a pull request for each set of windows.
func (f fixer) byRequest(moves []groupMove) [][]groupMove {
	var requests [][]groupMove
	keyInFleet := func(move groupMove) string { return move.requestKey() + move.lead.Pin.Repository.Name }
	for _, siblings := range partition(moves, keyInFleet) {
		keyOf := groupMove.requestKey
		if !f.shareAWindow(siblings) {
			keyOf = func(move groupMove) string {
				return text.HashID(append(lists.Set(move.windows().WindowNames()), move.requestKey())...)
			}
		}
		for i := range siblings {
			siblings[i].key = keyOf(siblings[i])
		}
		requests = append(requests, partition(siblings, keyOf)...)
	}
	return requests
}

// partition sorts moves by a key, and keeps their order.
func partition(moves []groupMove, keyOf func(groupMove) string) [][]groupMove {
	var parts [][]groupMove
	positions := map[string]int{}
	for _, move := range moves {
		key := keyOf(move)
		if _, isKnown := positions[key]; !isKnown {
			positions[key] = len(parts)
			parts = append(parts, nil)
		}
		parts[positions[key]] = append(parts[positions[key]], move)
	}
	return parts
}

// moveSet is moves that are placed and proved together, and their result.
type moveSet struct {
	moves  []groupMove
	result fix.Result
}

// splitIntoSets puts together the moves that can be in one pull request, so that no move holds up a better one.
func splitIntoSets(siblings []groupMove) []moveSet {
	parts := partition(siblings, func(move groupMove) string {
		return fmt.Sprint(move.label(), move.result.IsProved(), move.isDue(), move.mayGoByPullRequest(),
			move.mayBeDraft() && !move.result.IsProved())
	})
	return lists.Map(parts, func(moves []groupMove) moveSet { return moveSet{moves: moves} })
}

func (s moveSet) joined() fix.Move {
	var all fix.Move
	for _, move := range s.moves {
		all.Releases = append(all.Releases, move.releases.Releases...)
		all.PinEdits = append(all.PinEdits, move.releases.PinEdits...)
	}
	return all
}

// rank is lower for a set with a better claim to the pull request.
func (s moveSet) rank() int {
	switch {
	case s.result.IsReady():
		return 0
	case s.result.IsProved():
		return 1
	}
	return 2
}

// hasRelease returns a test for the releases that a pin feeds.
func hasRelease(f *fleet.Fleet, pin *fleet.Pin) func(*pawlv1.Release) bool {
	return func(release *pawlv1.Release) bool {
		return slices.ContainsFunc(pin.Members, func(m *fleet.Member) bool { return f.RenderOf(m).Release == release })
	}
}
