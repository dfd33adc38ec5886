package preflight

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/argoversion"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/argosync"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// firstMinorWithFieldValidation is the version of Kubernetes from which kubectl leaves unknown fields to the server.
// Argo CD does not ask the server to refuse those fields.
const firstMinorWithFieldValidation = 25

// argoCD deploys a release as Argo CD does: it runs helm template, and applies the output with kubectl.
type argoCD struct{}

func policyOf(s *side) argosync.Policy {
	return argosync.Policy{ArgoCDSync: s.input.GetArgoCd()}
}

func (argoCD) prepare(r *run) {
	r.parser.Hooks = manifest.CombineHooks
	for _, s := range r.sides() {
		s.crds = pawlv1.CRDPolicy_CRD_POLICY_CREATE_REPLACE
		if policyOf(s).GetSkipCrds() {
			s.crds = pawlv1.CRDPolicy_CRD_POLICY_SKIP
		}
	}
}

// describeRelease describes an install without a cluster to look objects up in.
func (argoCD) describeRelease(r *run, s *side, revision int) helm.Release {
	policy := policyOf(s)
	apis := policy.GetApiVersions()
	if len(apis) == 0 {
		apis = slices.Concat(r.apis, r.assumed.apis)
	}
	// Argo CD drops what follows the patch number, such as -eks-a1b2c3d.
	version := strings.TrimPrefix(cmp.Or(policy.GetKubeVersion(), r.kubeVersion.Full), "v")
	if end := strings.IndexAny(version, "-+"); end >= 0 {
		version = version[:end]
	}
	return helm.Release{
		Name:        s.input.GetName(),
		Namespace:   cmp.Or(policy.GetTemplateNamespace(), s.input.GetNamespace()),
		Revision:    revision,
		IsTemplate:  true,
		KubeVersion: "v" + version,
		APIVersions: append(helm.TemplateAPIs(), apis...),
	}
}

func (argoCD) readOutput(s *side, objects manifest.Set) manifest.Set {
	return argosync.MarkHooks(policyOf(s).TemplateOutput(objects))
}

// postRender adds the crds folder, which helm template prints before the templates. The output of an entry of
// helmCharts then passes through its kustomizations.
func (argoCD) postRender(r *run, s *side, objects manifest.Set) (manifest.Set, error) {
	objects, err := r.withPrintedCRDs(s, objects)
	if err != nil {
		return nil, err
	}
	if policyOf(s).GetThroughKustomize() {
		objects, err = r.parser.Kustomize(objects, s.input.GetPostRenderers())
		if err != nil {
			return nil, err
		}
	}
	return r.parser.WithoutUnusedTests(argosync.WithoutRepeats(argosync.MarkHooks(objects))), nil
}

func (r *run) withPrintedCRDs(s *side, objects manifest.Set) (manifest.Set, error) {
	if policyOf(s).GetSkipCrds() {
		return objects, nil
	}
	documents, err := s.chart.EnabledCRDs(s.values.Map())
	if err != nil {
		return nil, err
	}
	folder, err := r.parser.Parse(documents)
	return slices.Concat(folder, objects), err
}

func (argoCD) postRenderFaults(r *run, s *side, output manifest.Set) []manifest.Fault {
	if !policyOf(s).GetThroughKustomize() {
		return nil
	}
	printed, _ := r.withPrintedCRDs(s, output) // A folder that does not parse has failed the render.
	return r.parser.Faults(printed, s.input.GetPostRenderers())
}

// appliedCRDFolder returns nothing, because postRender makes ordinary objects of the folder.
func (argoCD) appliedCRDFolder(*run, *side) (manifest.Set, error) {
	return nil, nil
}

func (argoCD) updatesExistingCRDs(r *run) bool {
	return !policyOf(r.candidate).GetSkipCrds()
}

func (argoCD) limitsFileSize(r *run) bool {
	return argoversion.OrNewest(policyOf(r.candidate).GetVersion()).AtLeast(3, 1)
}

func (argoCD) applicationOf(_ *run, _ *side, object *manifest.Object) application {
	switch {
	case object.Hook == "":
		return appliedInRelease
	case argosync.RunsInSync(object):
		return appliedAsHook
	default:
		return notApplied
	}
}

func (argoCD) requestFor(r *run, deployed, object *manifest.Object) request {
	policy := policyOf(r.candidate)
	options := policy.OptionsFor(deployed, object)
	sent := request{method: validate.ClientSideApply, content: policy.SentContent(deployed, object)}
	switch {
	case options.Replace:
		sent.method = validate.Replace
	case options.ServerSide:
		sent.method = validate.ServerSideApply
	default:
		sent.refusesUnknownFields = options.Validate && r.kubeVersion.Minor < firstMinorWithFieldValidation
	}
	switch {
	case options.AlwaysRecreates(object):
		sent.recreation = alwaysRecreated
	case options.RecreatesIfRefused(deployed, object):
		sent.recreation = recreatedIfRefused
	}
	return sent
}

func (argoCD) fateOf(r *run, object *manifest.Object) fate {
	switch policyOf(r.candidate).PruningOf(object) {
	case argosync.Pruned:
		return deleted
	case argosync.NeverPruned:
		return kept
	default:
		return leftForPruning
	}
}

func (argoCD) outlivesRelease(r *run, object *manifest.Object) bool {
	return policyOf(r.candidate).OutlivesApplication(object)
}

// checkChart says which steps of the kustomizations were left out of both renders.
func (argoCD) checkChart(r *run) {
	for i, step := range postRenderersOf(r.candidate) {
		fields := lists.Map(step.Items("unfollowed"), manifest.Value.AsString)
		if len(fields) > 0 {
			r.markUnverified("the chart's output was checked without the " + strings.Join(fields, " and ") + " of " +
				r.candidate.postRendererFile(i))
		}
	}
}

func (argoCD) checkOutput(r *run) {
	r.checkSyncRequests()
	r.checkRepeatedObjects()
	if r.currentObjects() != nil {
		r.checkRecreatedData()
		r.checkLastingHooks()
		r.checkPruneConfirmations()
		r.checkRegeneratedSecrets()
	}
}

func (argoCD) words() wording {
	return wording{
		deleter:          "Argo CD",
		postRenderers:    "kustomize",
		kustomizeRefuses: "kustomize would refuse the chart's output: ",
		applyCRDs:        "turn skipCrds off, or set includeCRDs in an entry of helmCharts",
	}
}
