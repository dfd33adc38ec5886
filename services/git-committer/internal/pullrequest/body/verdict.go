package body

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// concern is how much of a reviewer's attention a pull request needs.
type concern int

const (
	noConcern concern = iota
	needsReading
	blocked
)

var verdictLeads = map[concern]string{
	noConcern:    "**Safe, as far as Pawl can tell.**",
	needsReading: "**Read before you merge.**",
	blocked:      "**Do not merge yet.**",
}

// statement is a sentence of the verdict.
type statement struct {
	concern concern
	text    string
}

// renderVerdict answers "is it safe to merge?" in one paragraph. noteCount is how many notes the body lists.
func renderVerdict(proposal *pawlv1.Proposal, noteCount int) string {
	preflight := judgePreflight(proposal, noteCount)
	waves := judgeWaves(proposal.GetReview().GetEarlierWaves())
	worst := noConcern
	var sentences []string
	for _, s := range []statement{preflight, judgeChange(proposal), waves} {
		if s.text != "" {
			worst = max(worst, s.concern)
			sentences = append(sentences, s.text)
		}
	}
	return verdictLeads[worst] + " " + strings.Join(sentences, " ")
}

func judgePreflight(proposal *pawlv1.Proposal, noteCount int) statement {
	if proposal.GetMarker().GetDraft() {
		return statement{blocked, "Preflight blocks this update."}
	}
	switch proposal.GetMarker().GetPreflight() {
	case pawlv1.Preflight_PREFLIGHT_PASSED:
		if noteCount > 0 {
			return statement{needsReading, "Preflight passed, with " + text.Count(noteCount, "note") + "."}
		}
		return statement{noConcern, "Preflight passed, with nothing to note."}
	case pawlv1.Preflight_PREFLIGHT_UNVERIFIED:
		return statement{needsReading, "Preflight could not check everything."}
	case pawlv1.Preflight_PREFLIGHT_FAILED:
		return statement{needsReading, "Preflight failed, and was overridden."}
	default:
		isChecked := func(u *pawlv1.Update) bool { return u.GetPreflight() == pawlv1.Preflight_PREFLIGHT_PASSED }
		if slices.ContainsFunc(proposal.GetChange().GetUpdates(), isChecked) {
			return statement{needsReading, "Preflight is off for some of these updates."}
		}
		return statement{needsReading, "Preflight is off, so nothing was checked."}
	}
}

// judgeChange points out a change that asks more of a reviewer than a small step does.
func judgeChange(proposal *pawlv1.Proposal) statement {
	marker := proposal.GetMarker()
	isMajor := func(pin *pawlv1.ReviewedPin) bool { return pin.GetSize() == "major" }
	var sentences []string
	if marker.GetRollback() {
		sentences = append(sentences, "This is a rollback.")
	}
	if slices.ContainsFunc(proposal.GetReview().GetPins(), isMajor) {
		sentences = append(sentences, "A major version can break what no manifest shows, so read its release notes.")
	}
	if marker.GetFix() {
		sentences = append(sentences, "The pull request also edits your values.")
	}
	return statement{needsReading, strings.Join(sentences, " ")}
}

// judgeWaves sums up the worst that an earlier wave saw.
func judgeWaves(reports []*pawlv1.WaveReport) statement {
	has := func(outcome pawlv1.WaveOutcome) bool {
		return slices.ContainsFunc(reports, func(r *pawlv1.WaveReport) bool { return r.GetOutcome() == outcome })
	}
	switch {
	case len(reports) == 0:
		return statement{}
	case has(pawlv1.WaveOutcome_WAVE_OUTCOME_FAILING):
		return statement{needsReading, "A release is failing in an earlier wave."}
	case has(pawlv1.WaveOutcome_WAVE_OUTCOME_UNKNOWN):
		return statement{needsReading, "Pawl cannot tell what an earlier wave runs."}
	case has(pawlv1.WaveOutcome_WAVE_OUTCOME_NOT_RUN), has(pawlv1.WaveOutcome_WAVE_OUTCOME_ABSENT):
		return statement{needsReading, "Not all of it has been tried in the earlier waves."}
	case slices.ContainsFunc(reports, (*pawlv1.WaveReport).GetInterrupted):
		return statement{needsReading, "Its healthy time in an earlier wave was interrupted."}
	case !has(pawlv1.WaveOutcome_WAVE_OUTCOME_UNOBSERVED):
		return statement{noConcern, "It has been healthy in the earlier waves."}
	case has(pawlv1.WaveOutcome_WAVE_OUTCOME_HEALTHY):
		return statement{noConcern, "The earlier waves have had it, but its health is observed in only some of them."}
	}
	return statement{noConcern, "The earlier waves have had it, but its health there is not observed."}
}

// renderMerging says when the pull request may be merged, and by whom. It names no opening of a window and no freeze,
// because those change with the clock. The commit status has them.
func renderMerging(proposal *pawlv1.Proposal) string {
	const heading = "**When to merge:** "
	marker := proposal.GetMarker()
	if marker.GetDraft() {
		return heading + howToFinish + "\n"
	}
	when := "whenever the `pawl` status passes."
	switch windows := proposal.GetReview().GetWindows(); {
	case marker.GetRollback():
		when += " No window or freeze holds back a rollback."
	case len(windows) == 0:
		when += " No window limits the time."
	case len(windows) == 1:
		when = "in the window " + codeList(windows, 1) + ". The `pawl` status says whether that is now."
	default:
		const maxWindows = 5
		when = "while the windows " + codeList(windows, maxWindows) + " are all open. " +
			"The `pawl` status says whether that is now."
	}
	switch {
	case marker.GetFix():
		when += " It edits values, so only a person merges it."
	case proposal.GetAutoMerge() && marker.GetRollback():
		when += " Pawl merges it if its checks pass before the rollback expires."
	case proposal.GetAutoMerge():
		when += " Pawl merges it once its checks have passed, unless someone else has committed to it."
	}
	return heading + when + "\n"
}
