package preflight

import "github.com/pawl-dev/pawl/services/internal/secretkey"

// checkRender blocks a candidate that fails to render. A failure that the current version shares, or that may be due
// to something that Pawl has made up, is not the upgrade's fault: then the versions count as not compared.
func (r *run) checkRender() {
	failure := r.candidate.err
	if failure == nil {
		r.reportCurrentFailure()
		return
	}
	message := failureMessage(failure)
	// No value is to blame if the templates have run and a later step has failed, or if the chart cannot be installed.
	isOutsideTemplates := r.candidate.chartOutput != nil || r.candidate.chartErr != nil
	switch {
	case r.current != nil && isSameFailure(r.current.err, failure):
		r.markNotCompared("the current version fails to render in the same way: " + message)
	case isOutsideTemplates:
		r.block(Render, nil, message)
	case secretkey.AppearsIn(failure.Error()):
		r.markNotCompared("it fails to render with a masked key, and might not with the real name: " + message)
	case r.failureDependsOnStandIn():
		r.markNotCompared("it fails to render with stand-ins, and might not with the real values: " + message)
	default:
		r.blockTemplateFailure(message)
	}
}

// reportCurrentFailure records it if the current version fails to render while the candidate renders.
func (r *run) reportCurrentFailure() {
	if !r.currentFails() {
		return
	}
	message := failureMessage(r.current.err)
	switch {
	case r.fixesBrokenValues():
		r.markUnverified("the chart does not render with the earlier values: " + message)
	case r.currentFailsInAnyCluster():
		r.markCurrentBroken(message)
	default:
		r.markNotCompared("the current version does not render: " + message)
	}
}

// fixesBrokenValues reports whether the case is a person's change to values that are fully known. If the chart does
// not render with those values, the cluster cannot have rendered it either.
func (r *run) fixesBrokenValues() bool {
	return r.current.hasOnlyKnownValues() && r.isSameChart() && len(r.input.Case.GetImages()) == 0
}

func (r *run) blockTemplateFailure(message string) {
	at := r.findFailingValue()
	mayBeMissingValue := at == nil || r.candidate.knownValues.Text(at...) == ""
	hint := r.preservedValuesHint(valueNamedIn(r.candidate.err))
	if hint == "" && r.candidate.input.GetHasUnknownValues() && mayBeMissingValue {
		hint = "; if an unknown input has what is missing, supply that input with assume in pawl.yaml"
	}
	r.block(Render, at, message+hint)
}
