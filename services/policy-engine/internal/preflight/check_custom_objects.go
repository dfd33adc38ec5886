package preflight

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pawl-dev/pawl/services/internal/customkind"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate/crd"
)

// checkCustomObjects checks each custom object that the upgrade adds or changes, or whose CRD it changes.
func (k *customKinds) checkCustomObjects() {
	previous := map[manifest.ID]*manifest.Object{}
	for _, object := range k.currentObjects() {
		previous[object.ID] = object
	}
	for _, object := range k.candidate.objects {
		isOfCustomKind := isCustom(object) || object.ID.Kind == customkind.DefinitionKind
		if !isOfCustomKind || k.applicationOf(k.candidate, object) == notApplied {
			continue
		}
		before := previous[object.ID]
		if k.answer == nil && !k.checkLabels(object, before) {
			continue
		}
		kind := kindOf(object)
		if !isCustom(object) || (k.changed[kind] == nil && hasSameContent(before, object)) {
			continue
		}
		if object.Hook != "" {
			before = nil // Helm creates a hook afresh.
		}
		switch {
		case k.applied[kind] != nil:
			k.checkWithOwnDefinition(object, before)
		case k.answer == nil:
			k.askForDefinition(kind)
		default:
			k.checkWithRunningDefinition(object, before)
		}
	}
}

// checkLabels checks the labels and annotations of a custom object or a CRD, for which no schema is needed. It returns
// true if it has reported nothing. before is the current version's object, or nil.
func (k *customKinds) checkLabels(object, before *manifest.Object) bool {
	faults := crd.ValidateLabels(object.Map())
	if len(faults) > 0 && before != nil {
		faults = withoutFaults(faults, crd.ValidateLabels(before.Map()))
	}
	for _, fault := range faults[:min(len(faults), maxFaultsPerObject)] {
		message := fmt.Sprintf("the API server would refuse %s: %s", object.ID, describeFieldError(fault))
		if containsStandIn(fmt.Sprint(fault.BadValue)) {
			k.markUnverified(message + "; " + dependsOnUnknown)
			continue
		}
		hasFault := func(probed *manifest.Object) bool { return includesFault(crd.ValidateLabels(probed.Map()), fault) }
		k.blockIfCertain(object, hasFault, message)
	}
	return len(faults) == 0
}

// hasSameContent reports whether two objects differ in nothing but their metadata, as most do after an upgrade.
func hasSameContent(before, after *manifest.Object) bool {
	if before == nil {
		return false
	}
	content := maps.Clone(before.Map())
	content["metadata"] = after.Map()["metadata"]
	return reflect.DeepEqual(content, after.Map())
}

// checkWithOwnDefinition checks an object whose CRD the upgrade applies.
func (k *customKinds) checkWithOwnDefinition(object, before *manifest.Object) {
	kind := kindOf(object)
	own := definition{Definition: loadDefinition(k.applied[kind]), origin: "of the new chart"}
	if k.answer == nil && !k.checkValid(object, before, []definition{own}) {
		return
	}
	// Helm looks up the kind of each object before it applies any of them. Only hooks are looked up later.
	isTemplate := k.applied[kind].Hook != manifest.CRDFolder
	kindNotFound := k.deployer.words().kindNotFound
	if kindNotFound == "" || !isTemplate || object.Hook != "" || k.isServed(object) {
		return
	}
	if k.answer == nil {
		k.askForDefinition(kind)
		return
	}
	if !slices.ContainsFunc(k.runningDefinitions(kind), func(d definition) bool { return d.mayServe(object) }) {
		k.blockUse(object, kindNotFound)
	}
}

// checkWithRunningDefinition checks an object whose CRD the upgrade leaves as it is.
func (k *customKinds) checkWithRunningDefinition(object, before *manifest.Object) {
	definitions := k.runningDefinitions(kindOf(object))
	if len(definitions) > 0 && !k.checkValid(object, before, definitions) {
		return
	}
	switch {
	case k.isServed(object):
	case len(definitions) > 0 && k.answer.GetIsObserved():
		k.markUnverified(describeUse(object, "which the cluster does not serve yet"))
	case len(definitions) > 0:
	case k.skipped[kindOf(object)] != nil:
		k.blockUse(object, "which only the chart's crds folder defines, and the upgrade does not apply that CRD; "+
			k.deployer.words().applyCRDs)
	case k.answer.GetIsObserved():
		k.blockUse(object, "which the cluster does not serve; install its CRD first")
	default:
		k.markUnverified(describeUse(object, "and neither git nor a release is known to define that kind"))
	}
}

// isServed reports whether the cluster evidently serves an object's kind at its version before the upgrade.
func (k *customKinds) isServed(object *manifest.Object) bool {
	apiVersion := object.Text("apiVersion")
	return slices.Contains(k.cluster().GetApiVersions(), apiVersion+"/"+object.ID.Kind) ||
		usesAPI(k.currentObjects(), apiVersion, object.ID.Kind)
}

func (d definition) mayServe(object *manifest.Object) bool {
	return d.Definition == nil || len(d.ValidateServed(object.Text("apiVersion"))) == 0
}

func describeUse(object *manifest.Object, rest string) string {
	return fmt.Sprintf("%s uses %s, %s", object.ID, object.Text("apiVersion"), rest)
}

// blockUse blocks an object whose kind the cluster would not have.
func (k *customKinds) blockUse(object *manifest.Object, rest string) {
	isPresent := func(*manifest.Object) bool { return true }
	k.block(Invalid, k.findFaultCause(object.ID, isPresent), describeUse(object, rest))
}

// checkValid reports an object that every one of some CRDs refuses. It returns true if it has reported nothing.
// before is the object that is updated, or nil.
func (k *customKinds) checkValid(object, before *manifest.Object, definitions []definition) bool {
	k.input.BeforeRender(StageCandidate) // Compiling and running a CRD's rules has the limits of a render.
	accepts := func(d definition) bool { return len(k.validateObject(d, object, before)) == 0 }
	if slices.ContainsFunc(definitions, accepts) {
		return true
	}
	refuser := definitions[0]
	shared := k.currentFaults(kindOf(object))
	madeUp := k.madeUpFields(object)
	blocked := 0
	for _, fault := range k.validateObject(refuser, object, before) {
		message := fmt.Sprintf("the API server would refuse %s, by the CRD %s: %s",
			object.ID, refuser.origin, describeFieldError(fault))
		mayBeSupplied := fault.Type == field.ErrorTypeRequired && k.candidate.input.GetHasUnknownValues()
		switch {
		case includesFault(shared, fault):
			k.markUnverified(message + "; the current version has the same fault")
		case mayBeSupplied || mayComeFrom(fault, madeUp):
			k.markUnverified(message + "; " + dependsOnUnknown)
		case k.onlyServerSideRefuses(refuser, object, before, fault) && k.currentContradictsMethod():
			k.markUnverified(message + ", unless " + methodDoubt)
		case blocked < maxFaultsPerObject:
			blocked++
			hasFault := func(probed *manifest.Object) bool {
				return includesFault(k.validateObject(refuser, probed, before), fault)
			}
			k.blockIfCertain(object, hasFault, message+k.adviseOnSkipped(object, before))
		}
	}
	return false
}

// onlyServerSideRefuses reports whether client-side apply would avoid a fault. before is the updated object, or nil.
func (k *customKinds) onlyServerSideRefuses(d definition, object, before *manifest.Object, fault *field.Error) bool {
	options := k.options(object)
	options.ServerSide = false
	var old manifest.Map
	if before != nil {
		old = before.Map()
	}
	return !includesFault(d.ValidateObject(object.Map(), old, options), fault)
}

// blockIfCertain blocks an object's fault, unless it may be due to a value that Pawl does not know.
func (k *customKinds) blockIfCertain(object *manifest.Object, hasFault func(*manifest.Object) bool, message string) {
	isMended := func(other *manifest.Object) bool { return !hasFault(other) }
	if doubt := k.newEmptyValueSearch().doubtAbout(object, isMended); doubt != "" {
		k.markUnverified(message + ", unless " + doubt)
		return
	}
	k.blockUnlessMadeUp(k.findFaultCause(object.ID, hasFault), message)
}

// blockUnlessMadeUp blocks unless the cause is a made-up value, which a template may have encoded or cut.
func (k *customKinds) blockUnlessMadeUp(cause path, message string) {
	if len(cause) > 0 && k.isMadeUp(cause) {
		k.markUnverified(message + "; " + dependsOnUnknown)
		return
	}
	k.block(Invalid, cause, message)
}

// adviseOnSkipped returns the end of a message, if the CRD that the upgrade skips would accept the object.
func (k *customKinds) adviseOnSkipped(object, before *manifest.Object) string {
	skipped := k.skipped[kindOf(object)]
	if skipped == nil || len(k.validateObject(definition{Definition: loadDefinition(skipped)}, object, before)) > 0 {
		return ""
	}
	return "; to apply the newer CRD in the chart's crds folder, " + k.deployer.words().applyCRDs
}

func (k *customKinds) validateObject(d definition, object, before *manifest.Object) field.ErrorList {
	if d.Definition == nil {
		return nil
	}
	var old manifest.Map
	if before != nil {
		old = before.Map()
	}
	return d.ValidateObject(object.Map(), old, k.options(object))
}

// currentFaults returns what the running CRD finds wrong with the current version's objects of a kind. Those objects
// are deployed, so such a fault means that Pawl is wrong about the CRD or about how the release is applied.
func (k *customKinds) currentFaults(kind string) field.ErrorList {
	var faults field.ErrorList
	for _, running := range k.runningDefinitions(kind) {
		for _, object := range k.currentObjects() {
			if isCustom(object) && kindOf(object) == kind {
				faults = append(faults, k.validateObject(running, object, nil)...)
			}
		}
	}
	return faults
}
