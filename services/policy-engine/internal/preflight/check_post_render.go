package preflight

import (
	"fmt"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkPostRender blocks a candidate whose output Helm alone would accept and Flux would not. Flux passes every render
// through kustomize, which is stricter about keys and about the objects' identities.
func (r *run) checkPostRender() {
	faults := r.postRenderFaults(r.candidate, r.candidate.outputWithTests)
	if len(faults) == 0 {
		return
	}
	var currentFaults []manifest.Fault
	if r.currentObjects() != nil {
		currentFaults = r.postRenderFaults(r.current, r.current.outputWithTests)
	}
	nextFaults := sync.OnceValue(func() []manifest.Fault {
		output, err := r.renderWithTests(r.candidate, r.candidate.values, nextUpgradeRevision, StageCandidate)
		if err != nil {
			return faults
		}
		return r.postRenderFaults(r.candidate, output)
	})
	for _, fault := range faults[:min(len(faults), maxFindings)] {
		message := r.describeFault(fault)
		switch {
		case hasFault(currentFaults, fault):
			r.markUnverified(message + "; the current version has the same fault")
		case !hasFault(nextFaults(), fault):
			// The revision seeds the random functions, and Pawl's random values are more alike than real ones.
			r.markUnverified(message + "; the name differs at each upgrade, so it may be unique in the cluster")
		default:
			r.reportPostRenderFault(fault, message)
		}
	}
}

func (r *run) reportPostRenderFault(fault manifest.Fault, message string) {
	var cause path
	// Probes drop the test hooks that do not run, so they cannot show the cause of a fault in such a hook.
	if slices.Contains(r.candidate.chartOutput, fault.Object) {
		cause = r.findCause(r.candidate, func(output manifest.Set, err error) bool {
			return err == nil && !hasFault(r.parser.Faults(output, nil), fault)
		})
	}
	if containsStandIn(fault.Object.ID.Name+lastKeyOf(fault)) || (cause != nil && r.isMadeUp(cause)) {
		r.markUnverified(message + "; that may be due to a stand-in")
		return
	}
	r.block(Invalid, cause, message)
}

func lastKeyOf(fault manifest.Fault) string {
	if len(fault.Field) == 0 {
		return ""
	}
	return path(fault.Field).lastKey()
}

// hasFault reports whether a render has a certain fault. A bad key is recognised in any object of the same kind and at
// any depth, because an upgrade may rename the object or reorder a list.
func hasFault(faults []manifest.Fault, wanted manifest.Fault) bool {
	return slices.ContainsFunc(faults, func(fault manifest.Fault) bool {
		if fault.Kind != wanted.Kind || fault.Object.ID.Kind != wanted.Object.ID.Kind {
			return false
		}
		if fault.Kind == manifest.RepeatedObject {
			return fault.Object.ID == wanted.Object.ID
		}
		return lastKeyOf(fault) == lastKeyOf(wanted)
	})
}

func (r *run) describeFault(fault manifest.Fault) string {
	words := r.deployer.words()
	id := fault.Object.ID
	field := path(fault.Field).format(fault.Object.Value)
	var problem string
	switch fault.Kind {
	case manifest.RepeatedKey:
		problem = fmt.Sprintf("%s has the key %s twice", id, field)
	case manifest.NonStringKey:
		problem = fmt.Sprintf("%s has the key %s, which is not a string unless it is quoted", id, field)
	case manifest.RepeatedObject:
		problem = fmt.Sprintf("%s is rendered twice", id)
	case manifest.MissingName:
		problem = fmt.Sprintf("an object of the kind %s has no metadata.name", id.Kind)
	}
	if fault.Object.Hook != "" {
		problem += words.hookInKustomize
	}
	return words.kustomizeRefuses + problem
}
