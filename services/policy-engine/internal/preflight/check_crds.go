package preflight

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate/crd"
)

// newestCRDMinor is the version of Kubernetes whose CRDs package crd knows. A later version may have more fields.
const newestCRDMinor = 37

// checkDefinition checks a CRD that the upgrade adds or changes: that the API server accepts it, and that it still
// fits the objects that git and the other releases have.
func (k *customKinds) checkDefinition(kind string) {
	object := k.changed[kind]
	k.input.BeforeRender(StageCandidate) // Compiling a large CRD has the limits of a render.
	after := loadDefinition(object)
	if after == nil {
		return
	}
	var running definition
	if found := k.runningDefinitions(kind); len(found) > 0 {
		running = found[0]
	}
	if k.answer != nil {
		k.checkAgainstRunning(object, after, running)
		k.checkOtherObjects(kind, after, running)
		return
	}
	k.checkAccepted(object, running)
	if k.exists(kind) {
		k.askForObjects(kind)
	}
}

// checkAgainstRunning checks a CRD as an update again, if the second stage knows better what it replaces.
func (k *customKinds) checkAgainstRunning(object *manifest.Object, after *crd.Definition, running definition) {
	if running.Definition != nil && running.Definition != after && running.origin != originCurrentChart {
		k.checkAccepted(object, running)
	}
}

// checkAccepted blocks a CRD that the API server would refuse in place of the running CRD.
func (k *customKinds) checkAccepted(object *manifest.Object, running definition) {
	options := k.options(object)
	options.ServerSide = options.ServerSide && k.kubeVersion.Minor <= newestCRDMinor
	validate := func(object *manifest.Object) field.ErrorList {
		after := loadDefinition(object)
		switch {
		case after == nil:
			return nil
		case running.Definition == nil || running.Name() != object.ID.Name:
			return after.ValidateCreate(options)
		default:
			return after.ValidateUpdate(running.Definition, running.storedVersions, options)
		}
	}
	// checkInvalid reports a template's change to an immutable field.
	isComparedElsewhere := object.Hook == "" && k.currentObjects().ByID()[object.ID] != nil
	faults := slices.DeleteFunc(validate(object), func(fault *field.Error) bool {
		return isComparedElsewhere && fault.Detail == metavalidation.FieldImmutableErrorMsg
	})
	if len(faults) == 0 {
		return
	}
	if running.Definition != nil {
		faults = withoutFaults(faults, running.ValidateCreate(options))
	}
	madeUp := k.madeUpFields(object)
	for _, fault := range faults[:min(len(faults), maxFaultsPerObject)] {
		check, message := describeRefusedDefinition(object.ID, fault)
		if mayComeFrom(fault, madeUp) {
			k.markUnverified(message + "; " + dependsOnUnknown)
			continue
		}
		hasFault := func(probed *manifest.Object) bool { return includesFault(validate(probed), fault) }
		k.block(check, k.findFaultCause(object.ID, hasFault), message)
	}
}

func describeRefusedDefinition(id manifest.ID, fault *field.Error) (Check, string) {
	if strings.HasPrefix(fault.Field, "status.storedVersions[") {
		return CRD, fmt.Sprintf("%s drops the version %v, in which the cluster has stored objects, so the API server "+
			"would refuse it; first take a chart version that stores a newer version, migrate the objects, and "+
			"remove %[2]v from status.storedVersions", id, fault.BadValue)
	}
	return Invalid, fmt.Sprintf("the API server would refuse %s: %s", id, describeFieldError(fault))
}

// checkOtherObjects blocks a CRD that refuses an object of git or of another release, which the running CRD accepts.
func (k *customKinds) checkOtherObjects(kind string, after *crd.Definition, running definition) {
	id := k.changed[kind].ID
	for _, object := range k.answer.GetResources().GetObjects() {
		if object.GetKind() != kind {
			continue
		}
		k.input.BeforeRender(StageCandidate)
		faults := validateOther(after, object)
		if len(faults) > 0 && running.Definition != nil {
			faults = withoutFaults(faults, validateOther(running.Definition, object))
		}
		for _, fault := range faults[:min(len(faults), maxFaultsPerObject)] {
			message := describeMisfit(id, object, fault)
			switch {
			case mayComeFrom(fault, object.GetMadeUpFields()):
				k.markUnverified(message + "; " + dependsOnUnknown)
			case running.Definition == nil && fault.Field != "apiVersion":
				k.markUnverified(message + "; Pawl does not know whether the running CRD accepts it")
			default:
				k.block(CRD, nil, message+"; change that object first")
			}
		}
	}
	if unread := k.answer.GetUnreadReleases(); len(unread) > 0 {
		k.markUnverified("the changed CRDs were not checked against the objects of the releases that Pawl cannot " +
			"render: " + text.List(unread, maxNamesInNote))
	}
}

// validateOther validates an object that the release does not have. It does so as for a create, because ratcheting
// would only put the failure off until the object is edited or restored. It does so as for server-side apply, because
// Flux applies git's objects in that way, and because any other way drops an unknown field without a word.
func validateOther(definition *crd.Definition, object *pawlv1.CustomObject) field.ErrorList {
	var content manifest.Map
	if json.Unmarshal(object.GetJson(), &content) != nil {
		return definition.ValidateServed(object.GetApiVersion())
	}
	return definition.ValidateObject(content, nil, crd.Options{ServerSide: true})
}

func describeMisfit(definitionID manifest.ID, object *pawlv1.CustomObject, fault *field.Error) string {
	kind, _, _ := strings.Cut(object.GetKind(), ".")
	id := manifest.ID{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
	subject := fmt.Sprintf("%s (%s)", id, problem.Where(object.GetLocation()))
	if object.GetRelease() != "" {
		subject = fmt.Sprintf("%s of the release %s", id, object.GetRelease())
	}
	if fault.Field == "apiVersion" {
		return fmt.Sprintf("%s stops serving %s, which %s uses", definitionID, object.GetApiVersion(), subject)
	}
	return fmt.Sprintf("%s no longer fits %s: %s", definitionID, subject, describeFieldError(fault))
}
