package preflight

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/helm"
)

// targets returns each targetPath whose input is unknown. The cluster has a value there.
func (r *run) targets() []path {
	var spelled []string
	for _, s := range r.sides() {
		spelled = append(spelled, s.GetUnknownTargets()...)
	}
	targets := lists.Map(lists.Set(spelled), func(target string) path { return helm.SetKeys(target) })
	return slices.DeleteFunc(targets, func(at path) bool { return len(at) == 0 })
}

// assumeTargets puts a placeholder at each target. That is the current chart's default if there is one,
// as the default has the right form.
func (r *run) assumeTargets() {
	targets := r.targets()
	if len(targets) == 0 {
		return
	}
	first := r.sides()[0]
	values := r.allValues(first)
	var assumed assumptions
	for _, at := range targets {
		switch content := values.Get(at...); {
		case content.Text() == "":
			assumed = assumed.withValue(assumedValue{at: at, content: placeholderFor(at)})
		case first.mayGet(at) && content.Map() == nil:
			assumed = assumed.withValue(assumedValue{at: at, content: content.Copy()})
		}
	}
	r.assume(assumed)
}

// checkTargetsWithDefaults looks for lost values among the targets whose placeholder is the chart's default.
// It gives them other contents, since a candidate that ignores such a value may fall back on the same default.
func (r *run) checkTargetsWithDefaults() {
	assumed := r.assumed
	var varied []path
	for _, at := range r.targets() {
		if r.assumed.hasValue(at) && r.old.values.Text(at...) != placeholderFor(at).Text() {
			assumed = assumed.withValue(assumedValue{at: at, content: altered(at, r.old.values).Get(at...)})
			varied = append(varied, at)
		}
	}
	if len(varied) == 0 || r.CurrentChart == r.CandidateChart || r.NoProbes != "" {
		return
	}
	if other := r.under(assumed); other.old.err == nil && other.new.err == nil {
		other.checkLostAmong(varied)
	}
}
