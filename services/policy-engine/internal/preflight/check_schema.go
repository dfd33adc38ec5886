package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

// checkSchema blocks values that fail the candidate's values.schema.json. A violation that the current version shares,
// or that may be due to something that Pawl has made up, only counts as unverified.
func (r *run) checkSchema() {
	violations, remoteRefs := r.validateValues(r.candidate)
	if len(remoteRefs) > 0 {
		r.note(RemoteSchema, "the parts of the schema that are in other documents were not fetched or applied: "+
			text.List(lists.Set(remoteRefs), 3))
	}
	if len(violations) == 0 {
		return
	}
	currentViolations, _ := r.validateValues(r.current)
	for _, violation := range violations {
		at := path(violation.Path)
		subject := "the value of " + at.format(r.candidate.values)
		isShared := slices.ContainsFunc(currentViolations, func(other helm.Violation) bool {
			return at.equals(other.Path) && other.Message == violation.Message
		})
		switch {
		case isShared:
			r.markUnverified(fmt.Sprintf("%s fails the current version's schema too: %s", subject, violation.Message))
		case secretkey.AppearsIn(violation.RefusedKey):
			r.markUnverified("the key " + violation.RefusedKey +
				" is masked, so the schema's rule for its name cannot be checked")
		case r.realValueMayPass(violation):
			r.markUnverified(subject + " is a stand-in, so the schema cannot be checked there")
		default:
			r.block(Schema, at, violation.Message+r.preservedValuesHint(at))
		}
	}
}

// validateValues checks a side's values against its chart's schemas. The side may be nil.
func (r *run) validateValues(s *side) (violations []helm.Violation, remoteRefs []string) {
	if s == nil || s.input.GetSkipSchema() || s.chartErr != nil {
		return nil, nil
	}
	r.input.BeforeRender(s.stage)
	prepared, err := s.chart.Prepare(s.values.Map())
	if err != nil {
		return nil, nil // The render has failed with the same error, which checkRender reports.
	}
	return prepared.Validate()
}

// realValueMayPass reports whether a violation is about a made-up content or type, which the real value may not share.
func (r *run) realValueMayPass(violation helm.Violation) bool {
	at := path(violation.Path)
	if !r.isMadeUp(at) {
		return false
	}
	if violation.IsAboutContent {
		return true
	}
	hasUnknownType := strings.Contains(r.candidate.values.Text(at...), unknownPrefix) || r.assumed.isPlaceholder(at)
	return hasUnknownType && !violation.IsUnknownKey
}
