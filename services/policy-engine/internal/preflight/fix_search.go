package preflight

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix/search"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// OutOfBudget returns the verdict of a search for a fix that could not finish.
func OutOfBudget(reason string) *pawlv1.Verdict {
	result := &pawlv1.FixSearch{Status: pawlv1.FixStatus_FIX_STATUS_OUT_OF_BUDGET, Reason: sanitize(reason)}
	return &pawlv1.Verdict{FixSearch: result}
}

// searchForFix answers a case with FIX_WORK_SEARCH. It gives package search the renders and the proof.
func (r *run) searchForFix() *pawlv1.Verdict {
	r.input.SkipsNoteProbes = true
	r.runChecks()
	findings := blockingIn(r.verdict)
	if reason := r.whyNoSearch(findings); reason != "" {
		result := &pawlv1.FixSearch{Status: pawlv1.FixStatus_FIX_STATUS_NONE, Reason: reason, Remaining: findings}
		return &pawlv1.Verdict{FixSearch: result}
	}
	values := manifest.Map{}
	_ = json.Unmarshal(r.candidate.input.GetValues(), &values) // The scanner has written valid JSON.
	work := &fixWork{unedited: r, isUneditedChecked: true}
	return &pawlv1.Verdict{FixSearch: search.Run(search.Upgrade{
		Values:      manifest.Value{Raw: values},
		Current:     r.searchSide(r.current),
		Candidate:   r.searchSide(r.candidate),
		Findings:    findings,
		Prove:       work.tryEdits,
		IsOutOfTime: func() bool { return !r.hasCPUFor(StageProbe) },
	})}
}

func (r *run) whyNoSearch(findings []*pawlv1.Finding) string {
	switch {
	case r.currentObjects() == nil:
		return "the current version cannot be rendered, so nothing shows what its values do"
	case r.candidate.chartErr != nil:
		return "the new chart cannot be installed with any values"
	case len(findings) == 0:
		return "the render shows nothing that an edit of the values could mend"
	}
	return ""
}

func (r *run) searchSide(s *side) search.Side {
	withValues := func(values manifest.Value) *side {
		changed := *s
		changed.knownValues = values
		if s == r.candidate && r.preservesValues() {
			changed.knownValues.Raw = mergeValues(r.current.knownValues.Copy().Raw, values.Raw)
		}
		changed.values = r.assumed.valuesFor(&changed)
		return &changed
	}
	return search.Side{
		Chart: s.chart,
		Render: func(values manifest.Value) (manifest.Set, error) {
			return r.render(s, withValues(values).values, upgradeRevision, StageProbe)
		},
		Validate: func(values manifest.Value) []helm.Violation {
			violations, _ := r.validateValues(withValues(values))
			if len(violations) == 0 {
				return nil
			}
			tolerated, _ := r.validateValues(r.current)
			return slices.DeleteFunc(violations, func(violation helm.Violation) bool {
				return r.realValueMayPass(violation) || slices.ContainsFunc(tolerated, func(other helm.Violation) bool {
					return slices.Equal(violation.Path, other.Path) && violation.Message == other.Message
				})
			})
		},
	}
}

// tryEdits makes the same preflight and the same proof as a case with FIX_WORK_PROOF would for the edited values.
func (w *fixWork) tryEdits(edits []*pawlv1.ValueEdit) search.Outcome {
	input := w.unedited.input
	edited, err := editedInput(cmp.Or(input.Case.GetCandidate(), input.Case.GetCurrent()), edits)
	if err != nil {
		return search.Outcome{Proof: objection(err.Error()), Blocking: blockingIn(w.unedited.verdict)}
	}
	input.Case = proto.CloneOf(input.Case)
	input.Case.Candidate = edited
	r := startRun(input)
	r.runChecks()
	return search.Outcome{Proof: w.prove(r), Blocking: blockingIn(r.verdict)}
}

// editedInput returns a render input as the scanner would build it after some edits.
func editedInput(input *pawlv1.RenderInput, edits []*pawlv1.ValueEdit) (*pawlv1.RenderInput, error) {
	values, err := valueedit.ApplyJSON(input.GetValues(), edits)
	if err != nil {
		return nil, err
	}
	edited := proto.CloneOf(input)
	edited.Values = values
	for _, edit := range edits {
		if edit.GetSource() == nil || edit.GetTarget() == nil {
			continue
		}
		source := valueedit.PathOf(edit.GetSource()).String()
		for _, standIn := range input.GetStandIns() {
			rest, isBelow := strings.CutPrefix(standIn, source)
			if isBelow && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				edited.StandIns = append(edited.StandIns, valueedit.PathOf(edit.GetTarget()).String()+rest)
			}
		}
	}
	edited.StandIns = lists.Set(edited.GetStandIns())
	return edited, nil
}

func blockingIn(verdict *pawlv1.Verdict) []*pawlv1.Finding {
	return slices.DeleteFunc(slices.Clone(verdict.GetFindings()), func(finding *pawlv1.Finding) bool {
		return !finding.GetBlocking()
	})
}
