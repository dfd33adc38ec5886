package preflight

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// deployer has the rules in which Flux and Argo CD differ: how a chart is rendered, and how its objects are sent to the
// cluster. Checks ask the run's deployer, and never which tool a release has. A run may be copied, so a deployer keeps
// no state and each method takes the run.
type deployer interface {
	// prepare sets up a new run, before anything is rendered.
	prepare(r *run)
	// describeRelease returns what a side's templates are told. revision numbers the deployments of the release.
	describeRelease(r *run, s *side, revision int) helm.Release
	// readOutput returns a render as the tool takes it from Helm.
	readOutput(s *side, objects manifest.Set) manifest.Set
	// postRender returns what the tool makes of a chart's output. On success it returns a new set that is not nil.
	postRender(r *run, s *side, objects manifest.Set) (manifest.Set, error)
	// postRenderFaults returns what kustomize would refuse in the output of a side's chart.
	postRenderFaults(r *run, s *side, output manifest.Set) []manifest.Fault
	// appliedCRDFolder returns what the cluster gets from a side's crds folders, besides what postRender returns.
	appliedCRDFolder(r *run, s *side) (manifest.Set, error)
	// updatesExistingCRDs reports whether the crds folder changes definitions that the cluster has already.
	updatesExistingCRDs(r *run) bool
	// limitsFileSize reports whether the tool's Helm refuses a chart with a very large file.
	limitsFileSize(r *run) bool

	// applicationOf says how one of a side's objects reaches the cluster.
	applicationOf(r *run, s *side, object *manifest.Object) application
	// requestFor says how an object is sent. deployed is the object that it updates, or nil.
	requestFor(r *run, deployed, object *manifest.Object) request
	// fateOf says what becomes of a deployed object that the chart stops rendering.
	fateOf(r *run, object *manifest.Object) fate
	// outlivesRelease reports whether an object stays in the cluster when its release is removed.
	outlivesRelease(r *run, object *manifest.Object) bool

	// checkChart reports what only this tool refuses in a chart, and checkOutput does so for the candidate's render.
	checkChart(r *run)
	checkOutput(r *run)
	// words returns the parts of messages that name the tool or its settings.
	words() wording
}

func deployerOf(input *pawlv1.RenderInput) deployer {
	if input.GetArgoCd() != nil {
		return argoCD{}
	}
	return flux{}
}

// application is the way in which an object reaches the cluster.
type application int

const (
	// notApplied is a hook that this upgrade does not run. The API server never sees it.
	notApplied application = iota
	// appliedInRelease is an ordinary object. It is created, or it updates the object of the current version.
	appliedInRelease
	// appliedAsHook is a hook that runs. It is created afresh, so none of its fields is immutable.
	appliedAsHook
	// appliedFromCRDFolder is a definition in the crds folder, which Flux applies before Helm renders the chart.
	appliedFromCRDFolder
)

// request is how one object is sent to the API server.
type request struct {
	method validate.Method
	// content is what is sent. It differs from the rendered object if some fields keep their running content.
	content validate.Object
	// refusesUnknownFields is true if the client checks the fields' names itself.
	refusesUnknownFields bool
	// recreation says when the tool deletes the running object and creates it again.
	recreation recreation
}

// recreation is when an object is deleted and created again, in place of an update.
type recreation int

const (
	neverRecreated recreation = iota
	recreatedIfRefused
	alwaysRecreated
)

// fate is what becomes of a deployed object that the chart stops rendering.
type fate int

const (
	deleted fate = iota
	// kept is an object that the tool is told never to delete.
	kept
	// leftForPruning is an object that stays until a person asks for its deletion.
	leftForPruning
)

// wording has the parts of messages that differ between the tools.
type wording struct {
	// deleter is the subject of "would delete".
	deleter string
	// postRenderers names what patches the chart's output.
	postRenderers string
	// kustomizeRefuses starts the message about a render that kustomize cannot read.
	kustomizeRefuses string
	// hookInKustomize ends that message if the fault is in a hook.
	hookInKustomize string
	// applyCRDs says how to have the crds folder applied.
	applyCRDs string
	// kindNotFound says why an object cannot be applied together with its CRD. It is empty if it can be.
	kindNotFound string
}

func (r *run) applicationOf(s *side, object *manifest.Object) application {
	return r.deployer.applicationOf(r, s, object)
}

func (r *run) postRender(s *side, objects manifest.Set) (manifest.Set, error) {
	return r.deployer.postRender(r, s, objects)
}

func (r *run) postRenderFaults(s *side, output manifest.Set) []manifest.Fault {
	return r.deployer.postRenderFaults(r, s, output)
}

func (r *run) updatesExistingCRDs() bool {
	return r.deployer.updatesExistingCRDs(r)
}

func (r *run) requestFor(deployed, object *manifest.Object) request {
	return r.deployer.requestFor(r, deployed, object)
}

func (r *run) fateOf(object *manifest.Object) fate {
	return r.deployer.fateOf(r, object)
}

func (r *run) checkChartForDeployer() {
	r.deployer.checkChart(r)
}

func (r *run) checkOutputForDeployer() {
	r.deployer.checkOutput(r)
}

// crdPolicy returns what is done with the side's crds folder. It is never unspecified.
func (s *side) crdPolicy() pawlv1.CRDPolicy {
	return s.crds
}
