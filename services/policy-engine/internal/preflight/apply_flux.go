package preflight

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/fluxversion"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// flux deploys a release as helm-controller does, with helm install and helm upgrade. Its other methods are in
// post_render.go and crd_folder.go.
type flux struct{}

func (flux) prepare(r *run) {
	r.parser.Hooks = r.hookStrategy()
	for _, s := range r.sides() {
		s.crds = r.resolveCRDPolicy(s.input)
	}
	r.preserveValues()
}

func (flux) describeRelease(r *run, s *side, revision int) helm.Release {
	return helm.Release{
		Name:        s.input.GetName(),
		Namespace:   s.input.GetNamespace(),
		Revision:    revision,
		KubeVersion: r.kubeVersion.Full,
		APIVersions: append(slices.Clip(r.apis), r.assumed.apis...),
		Lookup:      r.lookup,
	}
}

func (flux) readOutput(_ *side, objects manifest.Set) manifest.Set {
	return objects
}

// limitsFileSize is true from Flux 2.6 on, which has no setting for the limit.
func (flux) limitsFileSize(r *run) bool {
	return r.hasFlux(6)
}

func (flux) applicationOf(r *run, s *side, object *manifest.Object) application {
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

// requestFor sends every object in the same way. The API server refuses a change to an immutable field even if the
// upgrade is forced.
func (flux) requestFor(r *run, _, object *manifest.Object) request {
	sent := request{method: validate.ClientSideApply, content: object.Map()}
	isForced := r.candidate.input.GetForce()
	switch {
	case r.fluxAppliesOnServer():
		sent.method = validate.ServerSideApply
	case isForced && r.hasFlux(8):
		sent.method = validate.StrictReplace
	case isForced:
		sent.method = validate.Replace
	}
	return sent
}

func (flux) fateOf(_ *run, object *manifest.Object) fate {
	if hasKeepPolicy(object) {
		return kept
	}
	return deleted
}

// outlivesRelease is true of the CRDs of the crds folder, and of the objects that Helm is told to keep.
func (flux) outlivesRelease(r *run, object *manifest.Object) bool {
	isTemplated := func(other *manifest.Object) bool { return other.ID == object.ID && other.Hook == "" }
	isCRD := object.ID.Kind == "CustomResourceDefinition"
	return hasKeepPolicy(object) || (isCRD && !slices.ContainsFunc(r.candidate.chartOutput, isTemplated))
}

func (flux) checkChart(r *run) {
	r.checkChartSize()
}

func (flux) checkOutput(r *run) {
	r.checkReleaseSize()
}

func (flux) words() wording {
	return wording{
		deleter:          "Helm",
		postRenderers:    "the post-renderers",
		kustomizeRefuses: "Flux would refuse the render, which it passes through kustomize: ",
		hookInKustomize:  "; it is a hook, and postRenderStrategy: nohooks keeps hooks out of kustomize",
		applyCRDs:        "set spec.upgrade.crds to CreateReplace",
		kindNotFound: "which the same upgrade adds with a template, so Helm would not find the kind; " +
			"apply the CRD first",
	}
}

func hasKeepPolicy(object *manifest.Object) bool {
	return object.Text("metadata", "annotations", "helm.sh/resource-policy") == "keep"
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
	if r.candidate.input.GetHelmOperator() || r.candidate.input.GetArgoCd() != nil {
		return false
	}
	return fluxversion.OrNewest(r.cluster().GetFluxVersion()).AtLeast(2, minor)
}

// fluxAppliesOnServer reports whether the upgrade uses server-side apply, which came with Flux 2.8. A release that does
// not choose keeps the method of its previous revision. Git does not say what that was, so it is taken to be the
// default for new releases, which is server-side apply.
func (r *run) fluxAppliesOnServer() bool {
	isDisabled := r.candidate.input.GetServerSideApply() == pawlv1.ServerSideApply_SERVER_SIDE_APPLY_DISABLED
	return r.hasFlux(8) && !isDisabled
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
func (flux) updatesExistingCRDs(r *run) bool {
	policy := r.candidate.crdPolicy()
	if policy == pawlv1.CRDPolicy_CRD_POLICY_CREATE {
		return r.fluxAppliesOnServer()
	}
	return policy == pawlv1.CRDPolicy_CRD_POLICY_CREATE_REPLACE
}
