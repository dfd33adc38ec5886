package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/rollback"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
)

// FixCommand is what a person asks of pawl fix.
type FixCommand struct {
	// Release is NAME or NAMESPACE/NAME. Clusters is empty for all clusters.
	Release  string
	Clusters []string
	// To is "" for the newest version that the policy allows.
	To string
}

func (c FixCommand) selects(pin *fleet.Pin) bool {
	return pin.Kind.ReadsValues() && slices.ContainsFunc(pin.Members, func(m *fleet.Member) bool {
		isInCluster := len(c.Clusters) == 0 || slices.Contains(c.Clusters, m.Cluster)
		return isInCluster && m.Image == nil && fleet.Selection{Release: c.Release}.Has(m)
	})
}

// Mend decides the pins of one release for pawl fix, and the pins that move with them. No gate and no route applies.
// Either every pin that has a version to take is due, or none is.
func Mend(inputs Inputs, command FixCommand) *Round {
	// A declined pull request does not bind a person who asks for the version.
	inputs.IgnorePullRequests()
	round := newRound(resolveFor(inputs, command))
	round.IsPartial = true
	f := newFixer(round, inputs)

	var pins []*fleet.Pin
	chosen := groupProgress{}
	for _, pin := range round.Fleet.Pins {
		if _, isChosen := chosen[pin]; !isChosen && command.selects(pin) {
			pins = append(pins, pin.CommitGroup.Pins...)
			maps.Copy(chosen, f.chooseByNumbers(pin.CommitGroup, command))
		}
	}
	results := lists.Map(pins, func(pin *fleet.Pin) Result {
		c := chosen[pin].choice
		return Result{
			Commit:       c.finish(pin, fleet.ByCommit, rollback.Failure{}),
			IsPending:    c.isPending,
			Dependencies: chosen[pin].depends,
		}
	})
	round.addGroup(fleet.EvaluationGroup{Pins: pins}, results)
	round.Pins = round.Groups[0]
	if chosen.firstPending(pins) == nil {
		f.mendDue(round.Pins)
	}
	return round
}

// resolveFor gives a release that has no policy the command's version as its policy.
func resolveFor(inputs Inputs, command FixCommand) *fleet.Fleet {
	f := Resolve(inputs)
	lacksPolicy := func(pin *fleet.Pin) bool { return command.selects(pin) && !pin.IsManaged }
	if command.To == "" || !slices.ContainsFunc(f.Pins, lacksPolicy) {
		return f
	}
	version, err := policy.ParseVersion(command.To)
	inputs.Defaults = policy.Settings{}
	if err != nil || inputs.Defaults.Set(policy.KeyChart, "="+version.String(), nil) != nil {
		return f
	}
	return Resolve(inputs)
}

// chooseByNumbers chooses the versions of a commit group by the policies and the quarantines alone.
func (f fixer) chooseByNumbers(group *fleet.CommitGroup, command FixCommand) groupProgress {
	chosen := groupProgress{}
	isTied := map[*fleet.Pin]bool{}
	for _, tied := range group.TiedSets() {
		to := ""
		if slices.ContainsFunc(tied, command.selects) {
			to = command.To
		}
		for _, pin := range tied {
			isTied[pin] = len(tied) > 1
			c, depends := f.chooseForCommand(pin, to)
			chosen[pin] = progress{}.with(requireHistory(pin, c, depends.History), depends)
		}
	}
	return holdTogether(group.Pins, isTied, chosen)
}

// chooseForCommand chooses the version that a person has named, or else the newest version that is allowed.
func (f fixer) chooseForCommand(pin *fleet.Pin, to string) (choice, Dependencies) {
	if stop, depends := stopEarly(f.round.Gates, pin); stop != nil {
		return *stop, depends
	}
	in := f.input(pin)
	candidates, digests, obstacle := findCandidates(in)
	depends := Dependencies{Digests: digests}
	if obstacle != nil {
		return stoppedBy(pin, obstacle), depends
	}
	if to != "" {
		isOther := func(version *candidate.Version) bool { return !pin.Primary().IsNamed(version, to) }
		candidates = slices.DeleteFunc(slices.Clone(candidates), isOther)
		if len(candidates) == 0 {
			return withoutNamedVersion(pin, to), depends
		}
	}
	options, _ := applyPolicy(in, candidates)
	options = applyQuarantines(in.history, options)
	allowed, historyDepends := allowedOnRoute(in, options)
	depends = depends.and(historyDepends)
	switch {
	case len(allowed.versions) == 0 && to != "":
		return newChoice(pin, pawlv1.State_STATE_BLOCKED, allowed.excluded.reason), depends
	case len(allowed.versions) == 0:
		return withoutAllowedVersion(pin, applyStep(in, options, allowed)), depends
	}
	// With the setting step, a pin finishes its series before it leaves.
	staysInSeries := func(version *candidate.Version) bool { return !in.step().LeavesSeries(version) }
	version := allowed.versions[max(slices.IndexFunc(allowed.versions, staysInSeries), 0)]
	if unsafe := pin.WhyUnsafe(); unsafe != "" || pin.IsDirect() {
		reason := fmt.Sprintf("%s is allowed, but %s", pin.Kind.Label(version), cmp.Or(unsafe, "it is not in git"))
		return newChoice(pin, pawlv1.State_STATE_BLOCKED, reason), depends
	}
	c := newChoice(pin, pawlv1.State_STATE_UPDATE, "")
	c.target = pin.Kind.PinText(version)
	c.plan = plan{version: version}
	return c, depends
}

func withoutNamedVersion(pin *fleet.Pin, to string) choice {
	primary := pin.Primary()
	switch {
	case candidate.IsSameVersion(to, primary.Version):
		return newChoice(pin, pawlv1.State_STATE_CURRENT, "it has "+to+" already")
	case primary.Index.Find(to) != nil:
		reason := fmt.Sprintf("%s is not newer than %s; to go back, use pawl rollback", to, pin.Current())
		return newChoice(pin, pawlv1.State_STATE_BLOCKED, reason)
	}
	reason := fmt.Sprintf("%s lists no version %s of %s", primary.Source.GetAddress(), to, pin.Name())
	return newChoice(pin, pawlv1.State_STATE_BLOCKED, reason)
}

// mendDue preflights the versions that the pins have chosen, and mends them all together.
func (f fixer) mendDue(all []*Decided) {
	due := slices.DeleteFunc(slices.Clone(all), func(decided *Decided) bool { return !decided.Commit.IsDue() })
	if len(due) == 0 {
		return
	}
	versions := pinVersions{}
	for _, decided := range due {
		versions[decided.Pin] = decided.Commit.Planned
	}
	move, ordinary := f.releasesOf(lists.Map(due, func(decided *Decided) *fleet.Pin { return decided.Pin }), versions)
	due[0].addDependencies(Dependencies{Digests: ordinary.Digests})
	result := f.mendOrTidy(move, ordinary)
	for _, decided := range due {
		pin := decided.Pin
		c := f.chooseWithFix(pin, versions[pin], result)
		switch {
		case result.IsPending():
			decided.IsPending = true
			c = c.withState(pawlv1.State_STATE_WAITING, "the search for an edit of the values has not ended yet")
		case result.IsTransient:
			c = c.withState(pawlv1.State_STATE_ERROR, result.Fix.GetReason())
		case !result.IsProved() && ordinary.Objection != "":
			c.withheld = c.target
			c.target = ""
			c.targetDigest = ""
			c = c.withState(pawlv1.State_STATE_BLOCKED, ordinary.Objection)
		}
		decided.Commit = f.finishWithFix(c, pin, fleet.ByCommit, &result)
		if pin.Kind.ReadsValues() {
			label := pin.Kind.Label(versions[pin])
			decided.Commit.Decision.Fix = result.FixFor(label, hasRelease(f.round.Fleet, pin))
		}
	}
}

// mendOrTidy mends a move that is blocked. From a move that is not blocked, it removes any superseded keys.
func (f fixer) mendOrTidy(move fix.Move, ordinary assess.Result) fix.Result {
	if unknown := fix.Unknown(ordinary.IsPending, ordinary.Error); unknown != nil {
		return *unknown
	}
	if ordinary.Objection == "" {
		if removal := f.mender.RemoveSuperseded(move); removal.Fix != nil {
			return removal
		}
	}
	return f.mender.Mend(move)
}
