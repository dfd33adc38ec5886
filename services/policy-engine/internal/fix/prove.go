package fix

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// proofOfMove is the proofs of all the releases that some edits of files change.
type proofOfMove struct {
	// moving has each release of the move, with the edits made.
	moving []Outcome
	// staying has the other releases whose values change, as they are before the edits.
	staying []*pawlv1.Release
	// objection is the first reason why a proof fails, and err is the first transient error.
	objection, err string
	isPending      bool
}

// note takes in the answer to one release's proof.
func (p *proofOfMove) note(release releaseID, answer assess.Answer) {
	p.isPending = p.isPending || answer.IsPending()
	p.err = cmp.Or(p.err, answer.Error)
	switch proof := answer.Verdict.GetFixProof(); {
	case answer.Verdict == nil:
	case proof == nil || answer.Verdict.GetNotCompared() != "":
		p.object(release, "the edit cannot be proved: "+whyUnfinished(answer.Verdict))
	case len(proof.GetObjections()) > 0:
		p.object(release, proof.GetObjections()[0])
	}
}

func (p *proofOfMove) object(release releaseID, reason string) {
	p.objection = cmp.Or(p.objection, fmt.Sprintf("for %s, %s", release, reason))
}

// prove asks for the proof of every release that the scanner's build has changed.
func (m *Mender) prove(outcomes []Outcome, answer *pawlv1.FileEditAnswer) proofOfMove {
	changed := map[releaseID]*pawlv1.Release{}
	for _, release := range answer.GetChangedReleases() {
		changed[idOf(release)] = release
	}
	var proof proofOfMove
	// The proof of one release of an umbrella chart renders the parent with all its dependencies.
	isProvedUmbrella := map[string]bool{}
	for _, outcome := range outcomes {
		built := changed[outcome.id()]
		delete(changed, outcome.id())
		switch {
		case built != nil:
			outcome = m.proveMoving(&proof, outcome, built)
			isProvedUmbrella[fleet.UmbrellaID(built)] = built.GetUmbrella() != nil
		case outcome.hasEdits():
			proof.object(outcome.id(), "the edit does not change the values")
		}
		proof.moving = append(proof.moving, outcome)
	}
	for _, built := range answer.GetChangedReleases() {
		if changed[idOf(built)] != nil && !isProvedUmbrella[fleet.UmbrellaID(built)] {
			m.proveStaying(&proof, built)
		}
	}
	return proof
}

// proveMoving compares a release on its present chart with the built release on the new chart.
func (m *Mender) proveMoving(proof *proofOfMove, outcome Outcome, built *pawlv1.Release) Outcome {
	check := outcome.Check
	check.After = built
	check.FixWork = pawlv1.FixWork_FIX_WORK_PROOF
	check.WithDiff = true
	check.IsDeferred = true
	answer := m.preflights.Ask(check)
	proof.note(outcome.id(), answer)
	if len(check.Moves) > 0 && answer.Verdict != nil {
		// The proof has the pins' new texts in the values on both sides. The findings must cover those texts' change.
		check.Moves = nil
		check.FixWork = pawlv1.FixWork_FIX_WORK_UNSPECIFIED
		answer = m.preflights.Ask(check)
		proof.isPending = proof.isPending || answer.IsPending()
		proof.err = cmp.Or(proof.err, answer.Error)
	}
	rules := outcome.Rules
	rules.Mode = max(rules.Mode, assess.Warn)
	outcome.Verdict = answer.Verdict
	outcome.Result = rules.Apply(answer)
	if outcome.isBlocked() && len(blockingOf(outcome.Result.Findings)) == 0 {
		proof.object(outcome.id(), outcome.Result.Objection)
	}
	return outcome
}

// proveStaying asks whether a release that keeps its chart also keeps its render.
func (m *Mender) proveStaying(proof *proofOfMove, built *pawlv1.Release) {
	id := idOf(built)
	render := m.renderOf(id)
	if render == nil {
		proof.object(id, "the edit would create the release")
		return
	}
	proof.staying = append(proof.staying, render.Release)
	if err := assess.CheckRenderable(render.Release); err != nil {
		proof.object(id, "which reads the same values, the edit cannot be proved: "+err.Error())
		return
	}
	chart := assess.RunningArchive(render.Chart, render.Release)
	proof.note(id, m.preflights.Ask(assess.Check{
		Before:     render.Release,
		After:      built,
		Cluster:    render.Cluster,
		From:       chart,
		To:         chart,
		IsDeferred: true,
		FixWork:    pawlv1.FixWork_FIX_WORK_PROOF,
	}))
}

// renderOf returns the render of one of the fleet's releases, or nil.
func (m *Mender) renderOf(id releaseID) *fleet.Render {
	if m.renders == nil {
		m.renders = map[releaseID]*fleet.Render{}
		for _, pin := range m.fleet.Pins {
			for _, member := range pin.Members {
				if render := m.fleet.RenderOf(member); render.Chart == member {
					m.renders[idOf(render.Release)] = render
				}
			}
		}
	}
	return m.renders[id]
}

func blockingOf(findings []*pawlv1.Finding) []*pawlv1.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(finding *pawlv1.Finding) bool {
		return !finding.GetBlocking()
	})
}

func blockingIn(outcomes []Outcome) []*pawlv1.Finding {
	var blocking []*pawlv1.Finding
	for _, outcome := range outcomes {
		blocking = append(blocking, blockingOf(outcome.Result.Findings)...)
	}
	return blocking
}
