package preflight

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

var (
	// positionPattern matches the parts of an error that say where in the templates it arose.
	positionPattern     = regexp.MustCompile(`\(?[\w./-]+:\d+(:\d+)?\)?|line \d+|executing "[^"]*"`)
	includeChainPattern = regexp.MustCompile(`(?s)^.*error calling (include|tpl): `)
	// namedValuePattern captures the path in a part of an error such as "at <.Values.a.b>".
	namedValuePattern = regexp.MustCompile(`<[^>]*\.Values\.([\w.]+)`)
)

// failureMessage returns the message of a failed render, without the chain of includes that led to the failure.
func failureMessage(failure error) string {
	return includeChainPattern.ReplaceAllString(failure.Error(), "")
}

// isSameFailure reports whether two renders have failed with one message, wherever in the templates that was.
func isSameFailure(a, b error) bool {
	if a == nil || b == nil {
		return false
	}
	return positionPattern.ReplaceAllString(a.Error(), "") == positionPattern.ReplaceAllString(b.Error(), "")
}

func isSamePosition(a, b error) bool {
	return positionPattern.FindString(failureMessage(a)) == positionPattern.FindString(failureMessage(b))
}

// valueNamedIn returns the value that a failure's message names as .Values.PATH, or nil.
func valueNamedIn(failure error) path {
	match := namedValuePattern.FindStringSubmatch(failureMessage(failure))
	if match == nil {
		return nil
	}
	return strings.Split(match[1], ".")
}

// findFailingValue returns the value on which the candidate's render fails, or nil. A value that is not set can be
// found only if the message names it.
func (r *run) findFailingValue() path {
	renders := func(_ manifest.Set, err error) bool { return err == nil }
	if at := r.findCause(r.candidate, renders); at != nil {
		return at
	}
	if at := valueNamedIn(r.candidate.err); at != nil {
		return at
	}
	failsDifferently := func(_ manifest.Set, err error) bool { return !isSameFailure(err, r.candidate.err) }
	return r.findCause(r.candidate, failsDifferently)
}

// failureDependsOnStandIn reports whether the candidate might render with the real contents of its stand-ins and
// placeholders. It tries other contents in their place: if those make any difference, the real contents may too.
func (r *run) failureDependsOnStandIn() bool {
	failure := r.candidate.err
	madeUp := slices.DeleteFunc(leafPaths(r.candidate.values), func(at path) bool { return !r.isMadeUp(at) })
	if len(madeUp) == 0 {
		return false
	}
	if containsStandIn(failure.Error()) {
		return true
	}
	for _, contentFor := range standInReplacers(r.candidate) {
		values := r.candidate.values
		for _, at := range madeUp {
			values = at.setIn(values, contentFor(at))
		}
		_, err := r.probe(r.candidate, values)
		if err == nil {
			return true
		}
		// A failure at another position was caused by the guess, and says nothing about the first failure.
		if !errors.Is(err, errNoProbes) && !isSameFailure(err, failure) && isSamePosition(err, failure) {
			return true
		}
	}
	return false
}
