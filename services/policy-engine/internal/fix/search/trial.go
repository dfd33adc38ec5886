package search

import (
	"errors"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

var errOutOfBudget = errors.New("the budget is spent")

// budget is how much work a search may still do.
type budget struct {
	renders, proofs int
}

// The work that is kept back from finding an edit, to make it smaller and to see whether it is the only one.
var reserve = budget{renders: 150, proofs: 20}

// budgetFor gives a large chart fewer renders, so that a search takes about as long for any chart.
func budgetFor(chart *helm.Chart) budget {
	const (
		templateBytes = 400 << 20
		minRenders    = 400
		maxRenders    = 2000
		maxProofs     = 50
	)
	return budget{renders: min(max(templateBytes/(chart.TemplateSize()+1), minRenders), maxRenders), proofs: maxProofs}
}

// spend takes one render or one proof from the budget, and reports whether there was one.
func (s *searcher) spend(left *int) bool {
	s.isOutOfTime = s.isOutOfTime || s.IsOutOfTime()
	s.isSpent = s.isSpent || s.isOutOfTime || *left == 0
	if !s.isSpent {
		*left--
	}
	return !s.isSpent
}

func (s *searcher) render(side Side, values manifest.Value) (manifest.Set, error) {
	if !s.spend(&s.left.renders) {
		return nil, errOutOfBudget
	}
	s.renders++
	return side.Render(values)
}

// trial is a draft with what the new chart makes of it.
type trial struct {
	draft
	// added has the edits by which the draft differs from the one before.
	added []edit
	// edited are the values with the draft applied.
	edited manifest.Value
	// isVoid is true if the edits do not apply, or the budget did not allow the render.
	isVoid     bool
	violations []helm.Violation
	// failure is the message of the failed render, or of the violations. It is empty if the chart accepts the values.
	failure string
	difference
}

func (t *trial) isAccepted() bool {
	return !t.isVoid && t.failure == ""
}

// try renders the new chart with a draft and some more edits.
func (s *searcher) try(d draft, added ...edit) *trial {
	t := &trial{draft: d.with(added...), added: added}
	edited, err := valueedit.Apply(t.values.Map(), t.messages())
	if err != nil || !s.spend(&s.left.renders) {
		t.isVoid = true
		return t
	}
	s.renders++
	t.edited = manifest.Value{Raw: edited}
	t.violations = slices.SortedFunc(slices.Values(s.Candidate.Validate(t.edited)), func(a, b helm.Violation) int {
		return strings.Compare(describeViolation(a), describeViolation(b))
	})
	for _, violation := range t.violations {
		t.failure += describeViolation(violation) + "\n"
	}
	if t.failure != "" {
		return t
	}
	objects, err := s.Candidate.Render(t.edited)
	if err != nil {
		t.failure = err.Error()
		return t
	}
	t.difference = s.compare(objects)
	return t
}

func describeViolation(violation helm.Violation) string {
	return strings.Join(violation.Path, ".") + ": " + violation.Message
}

// prove returns what the proof says about a draft. A draft without edits changes nothing, so it never proves out.
func (s *searcher) prove(d draft) Outcome {
	writes := d.writes()
	for _, at := range d.deletions() {
		writes = append(writes, at.String())
	}
	if len(writes) == 0 {
		return Outcome{Blocking: s.Findings}
	}
	id := strings.Join(slices.Sorted(slices.Values(writes)), "\n")
	if _, isKnown := s.outcomes[id]; !isKnown {
		if !s.spend(&s.left.proofs) {
			return Outcome{Blocking: s.Findings}
		}
		s.outcomes[id] = s.Prove(d.messages())
	}
	return s.outcomes[id]
}

func (o Outcome) holds() bool {
	return o.Proof != nil && len(o.Proof.GetObjections()) == 0
}

// isProved reports whether a trial may be proposed.
func (s *searcher) isProved(t *trial) bool {
	return t.isAccepted() && s.isHarmless(t) && s.strandedSwitch(t) == nil && s.prove(t.draft).holds()
}

// isHarmless reports whether a trial deletes nothing that had an effect, and sets nothing that is made up.
func (s *searcher) isHarmless(t *trial) bool {
	return !slices.ContainsFunc(t.edits, t.isMadeUp) && s.haveNoEffect(t.deletions())
}

func (t *trial) isMadeUp(e edit) bool {
	if e.origin != fromGuess {
		return e.origin == fromMarker
	}
	for fact := range t.extra {
		if strings.Contains(fact.Line, strings.ToLower(e.content.Text())) {
			return true
		}
	}
	return false
}

// haveNoEffect reports whether the current chart renders the same without some values.
func (s *searcher) haveNoEffect(paths []path) bool {
	if len(paths) == 0 {
		return true
	}
	objects, err := s.render(s.Current, s.valuesWithout(paths))
	if err != nil {
		return false
	}
	removed, added := s.before.Compare(objects, s.noise)
	return len(removed)+len(added) == 0
}

func (s *searcher) valuesWithout(paths []path) manifest.Value {
	deletions := make([]*pawlv1.ValueEdit, len(paths))
	for i, at := range paths {
		deletions[i] = deletion(at)
	}
	edited, _ := valueedit.Apply(s.Values.Map(), deletions) // The paths come from these values.
	return manifest.Value{Raw: edited}
}
