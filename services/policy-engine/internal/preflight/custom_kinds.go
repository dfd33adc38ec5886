package preflight

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/customkind"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate/crd"
)

// Custom kinds are checked in up to two stages, because most upgrades need nothing but their own two charts.
//
// The first stage checks what the charts alone decide. If it needs more, its verdict has a query for the CRDs or the
// objects of some kinds. Package dispatch collects those from git, the cluster and the other releases, and runs the
// case again with the answer. That second stage runs only the checks of custom kinds.

const (
	// firstRatchetingMinor is the version of Kubernetes from which an update may keep a field that is no longer valid.
	firstRatchetingMinor = 30

	originCurrentChart = "of the current chart"
	dependsOnUnknown   = "this may be due to a value that Pawl cannot read"
)

// customKinds is what one run knows about custom kinds. Its maps are keyed by customkind.Name.
type customKinds struct {
	*run
	// before has the CRDs of the current chart, whether they are templates or in its crds folder.
	before map[string]*manifest.Object
	// applied has the candidate's CRDs that the cluster has after the upgrade, and changed those among them whose
	// spec is new or differs.
	applied, changed map[string]*manifest.Object
	// skipped has the CRDs in the candidate's crds folder that Flux does not apply.
	skipped map[string]*manifest.Object
	// answer is nil in the first stage.
	answer *pawlv1.KindsAnswer
}

// definition is a CRD that the cluster has, or may have.
type definition struct {
	// Definition is nil if the CRD is known to exist but its schema is not known.
	*crd.Definition
	// origin completes a phrase that starts with "the CRD".
	origin         string
	storedVersions []string
}

// checkCustomKinds checks the CRDs that the upgrade changes, and the custom objects that it changes or affects.
func (r *run) checkCustomKinds() {
	if r.currentObjects() == nil && !r.isNewRelease() {
		return
	}
	k := r.newCustomKinds()
	for _, kind := range slices.Sorted(maps.Keys(k.changed)) {
		k.checkDefinition(kind)
	}
	k.checkCustomObjects()
}

// runSecondStage returns only what the checks of custom kinds find with the case's answer.
func (r *run) runSecondStage() *pawlv1.Verdict {
	r.verdict = &pawlv1.Verdict{} // The first stage has reported on the renders.
	if r.candidate.err == nil {
		r.checkCustomKinds()
	}
	return r.verdict
}

func (r *run) newCustomKinds() *customKinds {
	k := &customKinds{
		run:     r,
		before:  map[string]*manifest.Object{},
		applied: map[string]*manifest.Object{},
		changed: map[string]*manifest.Object{},
		skipped: map[string]*manifest.Object{},
		answer:  r.input.Case.GetKindsAnswer(),
	}
	if r.current != nil {
		k.before = r.definitionsOf(r.current)
	}
	for kind, object := range r.definitionsOf(r.candidate) {
		if !k.isApplied(kind, object) {
			k.skipped[kind] = object
			continue
		}
		k.applied[kind] = object
		if !hasSameSpec(k.before[kind], object) {
			k.changed[kind] = object
		}
	}
	return k
}

// definitionsOf returns a side's CRDs by the kinds that they define. A template replaces a file of the crds folder,
// as it is applied later. A skipped folder is read only if a custom object or a survey may need it.
func (r *run) definitionsOf(s *side) map[string]*manifest.Object {
	objects := s.objects
	if !r.updatesExistingCRDs() && r.needsSkippedCRDs() {
		folder, _ := r.readCRDFolder(s) // A folder that Flux skips need not even parse.
		objects = slices.Concat(folder, objects)
	}
	definitions := map[string]*manifest.Object{}
	for _, object := range objects {
		if object.ID.Kind != customkind.DefinitionKind || object.ID.Group != "" {
			continue
		}
		kind := customkind.Name(object.Text("spec", "group"), object.Text("spec", "names", "kind"))
		if object.Hook != manifest.CRDFolder || definitions[kind] == nil {
			definitions[kind] = object
		}
	}
	return definitions
}

func (r *run) needsSkippedCRDs() bool {
	return r.input.Case.GetSurvey() != nil || slices.ContainsFunc(r.candidate.objects, isCustom)
}

// isApplied reports whether the upgrade gives the cluster one of the candidate's CRDs.
func (k *customKinds) isApplied(kind string, object *manifest.Object) bool {
	switch k.applicationOf(k.candidate, object) {
	case notApplied:
		return false
	case appliedFromCRDFolder:
		creates := k.candidate.crdPolicy() != pawlv1.CRDPolicy_CRD_POLICY_SKIP
		return k.updatesExistingCRDs() || (creates && !k.exists(kind))
	default:
		return true
	}
}

// exists reports whether the cluster evidently has some version of a kind before the upgrade.
func (k *customKinds) exists(kind string) bool {
	isListed := func(api string) bool { return customkind.Name(api, api[strings.LastIndex(api, "/")+1:]) == kind }
	isUsed := func(object *manifest.Object) bool { return isCustom(object) && kindOf(object) == kind }
	return k.before[kind] != nil ||
		slices.ContainsFunc(k.cluster().GetApiVersions(), isListed) ||
		slices.ContainsFunc(k.currentObjects(), isUsed)
}

// runningDefinitions returns the CRDs that the cluster may have for a kind before the upgrade, from the best source
// that has any. It returns several if several charts have the CRD, as nothing shows which was applied last.
func (k *customKinds) runningDefinitions(kind string) []definition {
	var observed, inGit, inCharts []definition
	for _, found := range k.answer.GetResources().GetDefinitions() {
		switch {
		case found.GetKind() != kind:
		case found.GetIsObserved():
			observed = append(observed, unpackDefinition(found, "in the cluster"))
		case found.GetRelease() == "":
			inGit = append(inGit, unpackDefinition(found, "at "+problem.Where(found.GetLocation())))
		default:
			inCharts = append(inCharts, unpackDefinition(found, "of the release "+found.GetRelease()))
		}
	}
	var own []definition
	if object := k.before[kind]; object != nil {
		own = append(own, definition{Definition: loadDefinition(object), origin: originCurrentChart})
	}
	switch {
	case len(observed) > 0:
		return observed
	case len(own) > 0 && k.applied[kind] != nil:
		return own
	case len(inGit) > 0:
		return inGit
	default:
		return append(inCharts, own...)
	}
}

// askForDefinition has the second stage run with a kind's CRDs.
func (k *customKinds) askForDefinition(kind string) {
	query := k.queryAbout(kind)
	query.Definitions = lists.Set(append(query.GetDefinitions(), kind))
}

// askForObjects has the second stage run with a kind's CRDs and objects.
func (k *customKinds) askForObjects(kind string) {
	query := k.queryAbout(kind)
	query.Objects = lists.Set(append(query.GetObjects(), kind))
}

// queryAbout returns the verdict's query. The verdict now depends on the files that have a kind's CRD or objects, so
// the kind's group joins the names whose mention in a changed file makes the update stale.
func (k *customKinds) queryAbout(kind string) *pawlv1.KindsQuery {
	_, group, _ := strings.Cut(kind, ".")
	k.verdict.WatchedNames = lists.Set(append(k.verdict.GetWatchedNames(), group))
	k.verdict.KindsQuery = cmp.Or(k.verdict.GetKindsQuery(), &pawlv1.KindsQuery{})
	return k.verdict.GetKindsQuery()
}

func (k *customKinds) options(object *manifest.Object) crd.Options {
	isServerSide := k.requestFor(nil, object).method == validate.ServerSideApply
	return crd.Options{ServerSide: isServerSide, NoRatcheting: k.kubeVersion.Minor < firstRatchetingMinor}
}

// loadDefinition returns nil for a CRD of an API whose schemas Pawl does not read.
func loadDefinition(object *manifest.Object) *crd.Definition {
	if object.Text("apiVersion") != customkind.DefinitionAPI {
		return nil
	}
	return crd.Load(customkind.Essence(object.Map()))
}

func unpackDefinition(packed *pawlv1.CustomDefinition, origin string) definition {
	unpacked := definition{origin: origin, storedVersions: packed.GetStoredVersions()}
	if content, err := customkind.Unpack(packed.GetPacked()); err == nil {
		unpacked.Definition = crd.Load(content)
	}
	return unpacked
}

// hasSameSpec reports whether two CRDs differ in nothing but their labels, annotations and descriptions.
func hasSameSpec(before, after *manifest.Object) bool {
	if before == nil {
		return false
	}
	if before.ID == after.ID && reflect.DeepEqual(before.Get("spec"), after.Get("spec")) {
		return true
	}
	return reflect.DeepEqual(customkind.Essence(before.Map()), customkind.Essence(after.Map()))
}

func isCustom(object *manifest.Object) bool { return object.ID.Group != "" }

func kindOf(object *manifest.Object) string { return customkind.Name(object.ID.Group, object.ID.Kind) }
