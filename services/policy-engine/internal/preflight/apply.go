package preflight

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/fluxversion"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// This file answers how helm-controller sends the candidate's objects to the cluster.

// application is the way in which an object reaches the cluster.
type application int

const (
	// notApplied is a hook that this upgrade does not run. The API server never sees it.
	notApplied application = iota
	// appliedInRelease is an ordinary object. Helm creates it, or updates the object of the current version.
	appliedInRelease
	// appliedAsHook is a hook that runs. Helm creates it afresh, so none of its fields is immutable.
	appliedAsHook
	// appliedFromCRDFolder is a definition in the crds folder, which Flux applies before Helm renders the chart.
	appliedFromCRDFolder
)

// followFluxSettings prepares a new run to render as the cluster's Flux would.
func (r *run) followFluxSettings() {
	r.parser.Hooks = r.hookStrategy()
	for _, s := range r.sides() {
		s.crds = r.resolveCRDPolicy(s.input)
	}
	r.preserveValues()
}

// applicationOf says how one of a side's objects reaches the cluster.
func (r *run) applicationOf(s *side, object *manifest.Object) application {
	switch {
	case object.Hook == "":
		return appliedInRelease
	case object.Hook == manifest.CRDFolder:
		return appliedFromCRDFolder
	case slices.ContainsFunc(r.hookEvents(s), object.RunsOn):
		return appliedAsHook
	default:
		return notApplied
	}
}

// hookEvents returns the events whose hooks run when a side is deployed.
func (r *run) hookEvents(s *side) []string {
	var events []string
	if s.input.GetTests() {
		events = append(events, "test", "test-success")
	}
	if r.isNewRelease() && !s.input.GetInstallDisablesHooks() {
		events = append(events, "pre-install", "post-install")
	}
	if !r.isNewRelease() && !s.input.GetDisableHooks() {
		events = append(events, "pre-upgrade", "post-upgrade")
	}
	return events
}

// hasFlux reports whether the release is deployed by Flux 2 of at least the given minor version.
func (r *run) hasFlux(minor int) bool {
	if r.candidate.input.GetHelmOperator() {
		return false
	}
	return fluxversion.OrNewest(r.cluster().GetFluxVersion()).AtLeast(2, minor)
}

// appliesOnServer reports whether the upgrade uses server-side apply, which came with Flux 2.8. A release that does
// not choose keeps the method of its previous revision. Git does not say what that was, so it is taken to be the
// default for new releases, which is server-side apply.
func (r *run) appliesOnServer() bool {
	isDisabled := r.candidate.input.GetServerSideApply() == pawlv1.ServerSideApply_SERVER_SIDE_APPLY_DISABLED
	return r.hasFlux(8) && !isDisabled
}

// replacesObjects reports whether the upgrade sends each object with a PUT, and not as a patch. The API server
// refuses a change to an immutable field either way.
func (r *run) replacesObjects() bool {
	return r.candidate.input.GetForce() && !r.appliesOnServer()
}

// crdPolicy returns what Flux does with the side's crds folder. It is never unspecified.
func (s *side) crdPolicy() pawlv1.CRDPolicy {
	return s.crds
}

func (r *run) resolveCRDPolicy(input *pawlv1.RenderInput) pawlv1.CRDPolicy {
	const unspecified = pawlv1.CRDPolicy_CRD_POLICY_UNSPECIFIED
	switch {
	case r.isNewRelease() && input.GetInstallCrdPolicy() != unspecified:
		return input.GetInstallCrdPolicy()
	case input.GetHasDefaultCrdPolicy() && !r.hasFlux(2):
		return pawlv1.CRDPolicy_CRD_POLICY_SKIP
	case input.GetCrdPolicy() != unspecified:
		return input.GetCrdPolicy()
	case input.GetCrds():
		return pawlv1.CRDPolicy_CRD_POLICY_CREATE_REPLACE
	default:
		return pawlv1.CRDPolicy_CRD_POLICY_SKIP
	}
}

// updatesExistingCRDs reports whether the crds folder changes definitions that the cluster has already. Create does
// so under server-side apply, where Helm creates an object by a patch.
func (r *run) updatesExistingCRDs() bool {
	policy := r.candidate.crdPolicy()
	if policy == pawlv1.CRDPolicy_CRD_POLICY_CREATE {
		return r.appliesOnServer()
	}
	return policy == pawlv1.CRDPolicy_CRD_POLICY_CREATE_REPLACE
}
