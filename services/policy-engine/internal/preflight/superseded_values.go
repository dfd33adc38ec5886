package preflight

import (
	"slices"
	"strconv"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix/proof"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// listSupersededValues lists the old keys that an earlier fix has left beside its new keys, for the last wave's update
// to remove. A proof lists none, as its values are edited already.
func (r *run) listSupersededValues() {
	isOrdinary := r.input.Case.GetFixWork() == pawlv1.FixWork_FIX_WORK_UNSPECIFIED
	if !isOrdinary || r.input.SkipsNoteProbes || len(blockingIn(r.verdict)) > 0 {
		return
	}
	for _, at := range r.supersededValues(StageNoteProbe) {
		if !secretkey.AppearsIn(at.String()) {
			r.verdict.SupersededValues = append(r.verdict.SupersededValues, at.Message())
		}
	}
}

// isSuperseded reports whether the candidate gets the whole effect of a value from another key that the user has set.
func (r *run) isSuperseded(at path) bool {
	return slices.ContainsFunc(r.supersededValues(StageProbe), func(old valueedit.Path) bool {
		return at.isWithin(old.Keys())
	})
}

// supersededValues renders nothing unless the values have both a key that may be new and a key that may be old.
func (r *run) supersededValues(stage Stage) []valueedit.Path {
	if r.superseded != nil && r.superseded.run == r {
		return r.superseded.paths
	}
	r.superseded = &supersededValues{run: r}
	if r.isSameChart() || !r.mayProbe() {
		return nil
	}
	newKeys, oldKeys := r.keysOfOneVersion()
	if len(newKeys) == 0 || len(oldKeys) == 0 {
		return nil
	}
	// Only the charts' difference matters, so both get the candidate's values.
	current := r.proofSide(r.current, stage)
	current.Values = r.candidate.values
	objects, err := current.Render(current.Values)
	if err != nil {
		return nil
	}
	current.Objects = objects
	typed := func(at path) valueedit.Path { return at.typed(current.Values) }
	prover := proof.New(current, isAPIServerDefault)
	candidate := r.proofSide(r.candidate, stage)
	r.superseded.paths = prover.Superseded(candidate, lists.Map(newKeys, typed), lists.Map(oldKeys, typed))
	return r.superseded.paths
}

// supersededValues is what a run has found. A fork has other values, so it does not use its parent's result.
type supersededValues struct {
	run   *run
	paths []valueedit.Path
}

// keysOfOneVersion returns the values that may be meant only for the candidate, and those that may be meant only for
// the current chart.
func (r *run) keysOfOneVersion() (newKeys, oldKeys []path) {
	values := r.candidate.knownValues
	current := newKeyIndex(r.current)
	candidate := newKeyIndex(r.candidate)
	var undeclared []path
	for _, at := range leafPaths(values) {
		isDeclared := declares(candidate.defaults, at)
		if isDeclared && declares(current.defaults, at) && current.depthOf(at) == candidate.depthOf(at) {
			continue
		}
		switch change := candidate.familiarity(at) - current.familiarity(at); {
		case change > 0:
			newKeys = append(newKeys, at)
		case change < 0:
			oldKeys = append(oldKeys, at)
		case !isDeclared:
			undeclared = append(undeclared, at)
		}
	}
	// A chart may read a key that has no default, so one key of a pair may look the same in both charts.
	copiesOf := func(keys []path) []path {
		return slices.DeleteFunc(slices.Clone(undeclared), func(at path) bool {
			hasSameContent := func(other path) bool { return values.Text(other...) == values.Text(at...) }
			return !slices.ContainsFunc(keys, hasSameContent)
		})
	}
	return slices.Concat(newKeys, copiesOf(oldKeys)), slices.Concat(oldKeys, copiesOf(newKeys))
}

// keyIndex says which keys a chart knows, without a render.
type keyIndex struct {
	chart       *helm.Chart
	defaults    manifest.Value
	isMentioned map[string]bool
}

func newKeyIndex(s *side) keyIndex {
	return keyIndex{chart: s.chart, defaults: s.defaults(), isMentioned: map[string]bool{}}
}

// depthOf counts the keys at the start of a path that the defaults have.
func (k keyIndex) depthOf(at path) int {
	for i, key := range at {
		if _, exists := k.defaults.Get(at[:i]...).Map()[key]; !exists {
			return i
		}
	}
	return len(at)
}

// familiarity is higher the more of a path's keys the chart has in its defaults, or at least in its templates.
func (k keyIndex) familiarity(at path) int {
	depth := k.depthOf(at)
	score := 2 * depth
	for _, key := range at[depth:] {
		if _, isKnown := k.isMentioned[key]; !isKnown {
			k.isMentioned[key] = k.chart.Mentions("." + key)
		}
		if k.isMentioned[key] {
			score++
		}
	}
	return score
}

// typed converts the path to the form that tells indexes from keys.
func (p path) typed(values manifest.Value) valueedit.Path {
	steps := make(valueedit.Path, len(p))
	for i, key := range p {
		steps[i] = valueedit.Key(key)
		if index, err := strconv.Atoi(key); err == nil && values.Get(p[:i]...).IsList() {
			steps[i] = valueedit.Index(index)
		}
	}
	return steps
}
