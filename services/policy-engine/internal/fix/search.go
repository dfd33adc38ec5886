package fix

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// checksOfChart are the findings that say that a chart cannot be had. No commit to the repository mends them.
var checksOfChart = []string{"missing-chart", "digest", "signature"}

// Search is the first step of Mend. If its result is proved, each release in the result has its edits, which have yet
// to be placed in the files.
func (m *Mender) Search(releases []Release) Result {
	outcomes, stop := m.preflight(releases)
	if stop != nil {
		return *stop
	}
	if !slices.ContainsFunc(outcomes, Outcome.isBlocked) || slices.ContainsFunc(outcomes, Outcome.isBeyondEdits) {
		return Result{Releases: outcomes}
	}
	searches := make([]*pawlv1.FixSearch, len(outcomes))
	isPending := false
	err := ""
	for i, outcome := range outcomes {
		outcomes[i].Edits = nil
		if !outcome.isBlocked() {
			continue
		}
		answer := m.preflights.Ask(searchCheck(outcome.Check))
		isPending = isPending || answer.IsPending()
		err = cmp.Or(err, answer.Error)
		searches[i] = searchIn(answer.Verdict)
		outcomes[i].Edits = searches[i].GetEdits()
	}
	if stop := Unknown(isPending, err); stop != nil {
		return *stop
	}
	return summarize(outcomes, searches)
}

// isBeyondEdits reports whether a release is blocked by something other than a comparison of two charts.
func (o Outcome) isBeyondEdits() bool {
	if !o.isBlocked() {
		return false
	}
	blocking := blockingOf(o.Result.Findings)
	isAboutChart := func(finding *pawlv1.Finding) bool { return slices.Contains(checksOfChart, finding.GetCheck()) }
	hasTwoCharts := o.Check.Before != nil && o.Check.From != nil && o.Check.From != o.Check.To
	isCompared := hasTwoCharts && o.Verdict.GetNotCompared() == ""
	return !isCompared || len(blocking) == 0 || slices.ContainsFunc(blocking, isAboutChart)
}

func searchCheck(check assess.Check) assess.Check {
	check.FixWork = pawlv1.FixWork_FIX_WORK_SEARCH
	check.WithDiff = false
	check.IsDeferred = true
	return check
}

// searchIn returns the search of a verdict. A verdict has none if the renderer was stopped at one of its limits.
func searchIn(verdict *pawlv1.Verdict) *pawlv1.FixSearch {
	if search := verdict.GetFixSearch(); search != nil {
		return search
	}
	return &pawlv1.FixSearch{
		Status: pawlv1.FixStatus_FIX_STATUS_NONE,
		Reason: "the search did not finish: " + whyUnfinished(verdict),
	}
}

func whyUnfinished(verdict *pawlv1.Verdict) string {
	if blocking := blockingOf(verdict.GetFindings()); len(blocking) > 0 {
		return blocking[0].GetMessage()
	}
	return cmp.Or(verdict.GetNotCompared(), "the charts could not be rendered")
}

// summarize joins the searches of a move's releases. A search is nil for a release that is not blocked.
func summarize(outcomes []Outcome, searches []*pawlv1.FixSearch) Result {
	hasEdits := slices.ContainsFunc(outcomes, Outcome.hasEdits)
	unproved := slices.IndexFunc(searches, func(search *pawlv1.FixSearch) bool {
		return search != nil && search.GetStatus() != pawlv1.FixStatus_FIX_STATUS_PROVED
	})
	if unproved < 0 && hasEdits {
		if release, isPrivate := setsPrivateValue(outcomes); isPrivate {
			return suggest(outcomes, nil, fmt.Sprintf("the values of %s come partly from elsewhere, "+
				"so Pawl copies nothing from its render into git", release))
		}
		return Result{Fix: &pawlv1.Fix{Status: pawlv1.FixStatus_FIX_STATUS_PROVED}, Releases: outcomes}
	}
	if unproved < 0 {
		result := suggest(outcomes, nil, "no value can mend what blocks it")
		result.Fix.Status = pawlv1.FixStatus_FIX_STATUS_NONE
		return result
	}
	search := searches[unproved]
	reason := search.GetReason()
	if slices.ContainsFunc(searches, func(other *pawlv1.FixSearch) bool {
		return other != nil && other.GetReason() != reason
	}) {
		reason = fmt.Sprintf("for %s, %s", outcomes[unproved].id(), reason)
	}
	result := suggest(outcomes, nil, reason)
	if search.GetStatus() != pawlv1.FixStatus_FIX_STATUS_NONE || !hasEdits {
		result.Fix.Status = search.GetStatus()
	}
	setRemaining(result.Fix, remainingAfter(outcomes, searches))
	return result
}

// setsPrivateValue returns the first release for which an edit sets a value that may have come from a cluster or from
// another repository. The readers of the edited repository may not be allowed to see such a value.
func setsPrivateValue(outcomes []Outcome) (_ releaseID, isFound bool) {
	for _, outcome := range outcomes {
		setsValue := slices.ContainsFunc(outcome.Edits, func(edit *pawlv1.ValueEdit) bool {
			return edit.GetAction() == pawlv1.ValueAction_VALUE_ACTION_SET
		})
		if setsValue && outcome.Check.After.GetHasPrivateText() {
			return outcome.id(), true
		}
	}
	return releaseID{}, false
}

// remainingAfter returns the findings that would be left if a person made the suggested edits.
func remainingAfter(outcomes []Outcome, searches []*pawlv1.FixSearch) []*pawlv1.Finding {
	var remaining []*pawlv1.Finding
	for i, outcome := range outcomes {
		result := outcome.Result
		if outcome.hasEdits() {
			result = outcome.Rules.Apply(assess.Answer{Verdict: &pawlv1.Verdict{Findings: searches[i].GetRemaining()}})
		}
		remaining = append(remaining, blockingOf(result.Findings)...)
	}
	return remaining
}
