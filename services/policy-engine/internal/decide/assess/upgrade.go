package assess

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
)

// Assessor preflights the moves of some pins.
type Assessor struct {
	// Preflights is nil to go by version numbers alone.
	Preflights Preflights
	// Renders has the renders of those pins.
	Renders *fleet.Renders
	Gates   *gate.Evaluator
	History *history.Reader
	// LeftToRemoval has the ids of the pins whose upgrades with superseded values are refused, as a fix makes them.
	LeftToRemoval []string
}

// Upgrade is a pin's move to a candidate, and what else moves in the pin's releases.
type Upgrade struct {
	gate.Update
	// IsDue is false if a gate holds the upgrade back.
	IsDue bool
	// MoveOf returns the version to render another pin at, or nil for that pin's current version.
	MoveOf func(other *fleet.Pin) *candidate.Version
}

// Upgrade preflights an upgrade for every member of the pin. The strictest of the members' modes counts for all.
func (a Assessor) Upgrade(upgrade Upgrade) Result {
	digests := a.readDigests(upgrade.Update)
	if !digests.isClear() {
		return digests
	}
	pin := upgrade.Pin
	mode := ModeOf(pin.Kind.SizeOf(upgrade.Version), pin.Members...)
	if mode == Off || a.Preflights == nil {
		return Join(digests, Result{Status: pawlv1.Preflight_PREFLIGHT_SKIPPED})
	}
	result := Join(digests, a.renderAll(upgrade, mode))
	if inputOf(pin).isFetchedByRender() {
		if result.HasSupersededValues && result.isClear() && slices.Contains(a.LeftToRemoval, pin.ID()) {
			result.Objection = pin.Kind.Label(upgrade.Version) + " goes together with the removal of its old keys"
		}
		return result
	}
	// A tag's manifest is requested last, so that the registry is asked only about tags that would be taken.
	for _, m := range pin.Members {
		if !result.isClear() {
			break
		}
		result = Join(result, a.inspect(m, upgrade.Version, mode))
	}
	return result
}

// readDigests requests the digests that an update needs before it can be rendered.
func (a Assessor) readDigests(update gate.Update) Result {
	if !update.Pin.WritesDigest() {
		return a.ReadAges(update)
	}
	// Without the new digest the tag must not move, because the cluster would go on running the old digest.
	written := a.lookUpDigest(update.Pin.Primary(), update.Version)
	if update.Version.Digest() == "" {
		return written
	}
	return Join(Result{Digests: written.Digests}, a.ReadAges(update))
}

// ReadAges requests what the minimum age needs to know of a tag: its digest, because the age of a replaced tag starts
// again, and its date if that counts.
func (a Assessor) ReadAges(update gate.Update) Result {
	var results []Result
	for _, ageCheck := range a.Gates.AgeChecks(update) {
		if !ageCheck.Member.Index.IsRegistry {
			continue
		}
		result := a.lookUpDigest(ageCheck.Member, ageCheck.Version)
		result.Digests[0].Created = ageCheck.LacksDate
		if ageCheck.LacksDate && result.isClear() {
			result.IsPending = true
		}
		results = append(results, result)
	}
	return Join(results...)
}

// lookUpDigest returns a result with one digest request.
func (a Assessor) lookUpDigest(m *fleet.Member, version *candidate.Version) Result {
	return resultOfLookup(m, version, m.Pin.Kind.LookUpDigest(m.Source, version))
}

// inspect checks that a member's registry has an image for a candidate, and that the image can replace the current one.
func (a Assessor) inspect(m *fleet.Member, version *candidate.Version, mode Mode) Result {
	listed := m.Index.Find(m.TextFor(version))
	result := a.lookUpDigest(m, listed)
	if result.Objection != "" || m.Pin.Kind.FollowsDigest() {
		return result
	}
	inspection := candidate.Inspect(m.Source, m.Index.Find(m.Version), listed)
	for _, lookup := range inspection.Lookups {
		result = Join(result, resultOfLookup(m, listed, lookup))
	}
	if inspection.LostPlatforms == nil || !result.isClear() {
		return result
	}
	// No node may need those platforms, so accept and the mode warn can overrule this finding.
	verdict := &pawlv1.Verdict{Findings: []*pawlv1.Finding{inspection.LostPlatforms}}
	return Join(result, a.RulesFor(m, version, mode).Apply(Answer{Verdict: verdict}))
}

func resultOfLookup(m *fleet.Member, version *candidate.Version, lookup candidate.DigestLookup) Result {
	result := Result{
		Digests:   []*pawlv1.DigestRequest{lookup.Request},
		IsPending: lookup.IsPending,
		Error:     lookup.Error,
		Objection: lookup.Objection,
	}
	if lookup.Finding != nil {
		result.Status = pawlv1.Preflight_PREFLIGHT_FAILED
		result.Findings = attribute([]*pawlv1.Finding{lookup.Finding}, m, nil, version.Listed.GetVersion())
	}
	return result
}

// renderAll checks each of the pin's releases once, even if the pin feeds several images of one release.
func (a Assessor) renderAll(upgrade Upgrade, mode Mode) Result {
	var results []Result
	isChecked := map[*fleet.Render]bool{}
	for _, m := range upgrade.Pin.Members {
		render := a.Renders.For(m)
		if isChecked[render] {
			continue
		}
		isChecked[render] = true
		results = append(results, a.RulesFor(m, upgrade.Version, mode).Apply(a.Render(m, upgrade)))
	}
	return Join(results...)
}

// RulesFor returns the rules for one member's move to a candidate.
func (a Assessor) RulesFor(m *fleet.Member, version *candidate.Version, mode Mode) Rules {
	return Rules{
		Member:  m,
		Release: a.Renders.For(m).Release,
		Version: m.TextFor(version),
		Size:    m.Pin.Kind.SizeOf(version),
		Mode:    mode,
	}
}

// Render asks how one member's release fares in an upgrade.
func (a Assessor) Render(m *fleet.Member, upgrade Upgrade) Answer {
	if !m.IsRendered {
		return Answer{Verdict: &pawlv1.Verdict{}} // the scanner has built the edit
	}
	render := a.Renders.For(m)
	// The pin of a release's chart has found a chart to render, but the pin of an image may not have.
	if err := CheckRenderable(render.Release); err != nil && m != render.Chart {
		return NotCompared(err.Error())
	}
	check, isKnown := a.CheckFor(m, upgrade)
	if !isKnown {
		return Answer{}
	}
	return withoutOtherPins(a.Preflights.Ask(check), upgrade.Pin)
}

// CheckFor returns the check of a rendered member's release in an upgrade. It returns false while a digest is unknown.
func (a Assessor) CheckFor(m *fleet.Member, upgrade Upgrade) (_ Check, isKnown bool) {
	render := a.Renders.For(m)
	check := newCheck(render)
	check.WithDiff = upgrade.Route != fleet.ByCommit
	check.IsDeferred = !upgrade.IsDue
	for _, input := range render.InputPins {
		version := upgrade.Version
		if input != upgrade.Pin {
			version = upgrade.MoveOf(input)
		}
		if version != nil && !addMove(&check, render, input, version) {
			return Check{}, false
		}
	}
	if check.To == nil {
		check.From = RunningArchive(render.Chart, render.Release)
		check.To = check.From
	}
	return check, true
}

func newCheck(render *fleet.Render) Check {
	return Check{Before: render.Release, After: render.Release, Cluster: render.Cluster, Moves: map[string]string{}}
}

// withoutOtherPins drops the findings that are only about the image of another pin.
func withoutOtherPins(answer Answer, pin *fleet.Pin) Answer {
	isOthers := func(finding *pawlv1.Finding) bool { return finding.GetPinId() != "" && finding.GetPinId() != pin.ID() }
	if findings := answer.Verdict.GetFindings(); slices.ContainsFunc(findings, isOthers) {
		answer.Verdict = &pawlv1.Verdict{
			Findings:     slices.DeleteFunc(slices.Clone(findings), isOthers),
			Unverified:   answer.Verdict.GetUnverified(),
			NotCompared:  answer.Verdict.GetNotCompared(),
			WatchedNames: answer.Verdict.GetWatchedNames(),

			SupersededValues: answer.Verdict.GetSupersededValues(),
		}
	}
	return answer
}
