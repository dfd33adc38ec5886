package preflight

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/dataloss"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/argosync"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// This file has the checks of what only Argo CD's way of applying refuses or deletes.

const (
	// annotationsLimit is how many bytes the API server accepts in all annotations of an object.
	annotationsLimit = 256 << 10
	// trackingMargin allows for the namespace and the tracking annotation or label that Argo CD adds to an object.
	trackingMargin = 1 << 10
)

// checkSyncRequests blocks an object that kubectl cannot send with the options that Argo CD gives it.
func (r *run) checkSyncRequests() {
	if r.currentObjects() == nil && !r.isNewRelease() {
		return // Nothing shows which faults are the upgrade's.
	}
	for _, object := range r.candidate.objects {
		deployed := findSameObject(r.currentObjects(), object)
		reason, isCertain := r.whyNotSent(r.candidate, deployed, object)
		if reason == "" {
			continue
		}
		message := fmt.Sprintf("Argo CD could not apply %s: %s", object.ID, reason)
		if !isCertain {
			r.markUnverified(message + "; it is within 1 KiB of the limit")
			continue
		}
		isShared := false
		if deployed != nil {
			earlierReason, wasCertain := r.whyNotSent(r.current, nil, deployed)
			isShared = wasCertain && earlierReason == reason
		}
		r.blockUnlessShared(Invalid, message, isShared)
	}
}

// whyNotSent returns "" for an object that kubectl can send.
func (r *run) whyNotSent(s *side, deployed, object *manifest.Object) (reason string, isCertain bool) {
	if r.applicationOf(s, object) == notApplied {
		return "", false
	}
	options := policyOf(s).OptionsFor(deployed, object)
	if options.Conflict() {
		return "kubectl refuses Force=true together with ServerSideApply=true", true
	}
	if object.Hook == "" && object.Text("metadata", "name") == "" && !options.Replace {
		return "it has no metadata.name, and only a hook may have a generated name", true
	}
	if !options.AppliesOnClient() {
		return "", false
	}
	size := annotationsSizeAfterApply(object)
	if size <= annotationsLimit-trackingMargin {
		return "", false
	}
	return "kubectl apply copies the object into an annotation, and the API server accepts at most 256 KiB there; " +
		"add ServerSideApply=true to the Application's syncOptions", size > annotationsLimit
}

func annotationsSizeAfterApply(object *manifest.Object) int {
	encoded, _ := json.Marshal(object.Map()) // It was decoded from JSON.
	size := len("kubectl.kubernetes.io/last-applied-configuration") + len(encoded) + len("\n")
	annotations := object.Get("metadata", "annotations")
	for _, key := range annotations.Keys() {
		size += len(key) + len(annotations.Text(key))
	}
	return size
}

// checkRepeatedObjects notes an object that the candidate is the first to render twice.
func (r *run) checkRepeatedObjects() {
	if policyOf(r.candidate).GetThroughKustomize() {
		return // kustomize refuses such a render, which checkPostRender reports.
	}
	var earlier []manifest.ID
	if r.currentObjects() != nil {
		earlier = repeatedIDs(r.current.chartOutput)
	}
	for _, id := range repeatedIDs(r.candidate.chartOutput) {
		if !slices.Contains(earlier, id) {
			r.note(Invalid, fmt.Sprintf("%s is rendered twice, so Argo CD would warn and apply only the last", id))
		}
	}
}

func repeatedIDs(objects manifest.Set) []manifest.ID {
	var repeated []manifest.ID
	isSeen := map[manifest.ID]bool{}
	for _, object := range objects {
		if isSeen[object.ID] && object.Text("metadata", "name") != "" {
			repeated = append(repeated, object.ID)
		}
		isSeen[object.ID] = true
	}
	return repeated
}

// checkRecreatedData blocks a sync that deletes an object with data in order to create it again. The current version
// may do so too, but it is the upgrade that starts this sync.
func (r *run) checkRecreatedData() {
	for _, deployed := range r.currentObjects() {
		consequence := consequenceOfRecreating(deployed)
		i := slices.IndexFunc(r.candidate.objects, func(o *manifest.Object) bool { return o.ID == deployed.ID })
		if consequence == "" || i < 0 || !r.staysAfterSync(deployed) {
			continue
		}
		object := r.candidate.objects[i]
		var cause string
		switch application := r.applicationOf(r.candidate, object); {
		case application == appliedAsHook && argosync.LifeOf(object) != argosync.Updated:
			cause = "it is a hook, which Argo CD deletes at every sync"
		case application != notApplied && r.requestFor(deployed, object).recreation == alwaysRecreated:
			cause = "it has the sync options Force=true and Replace=true"
		default:
			continue
		}
		r.block(DataLoss, nil, fmt.Sprintf("Argo CD would delete %s, %s; %s", object.ID, consequence, cause))
	}
}

// staysAfterSync reports whether the cluster has one of the current version's objects between two syncs.
func (r *run) staysAfterSync(object *manifest.Object) bool {
	application := r.applicationOf(r.current, object)
	return application == appliedInRelease ||
		(application == appliedAsHook && argosync.LifeOf(object) != argosync.DeletedAfterSync)
}

// consequenceOfRecreating returns "" for an object that can be deleted and created again without a loss of data. A
// new StatefulSet finds the claims of the old one.
func consequenceOfRecreating(object *manifest.Object) string {
	keepsClaims := object.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") != "Delete"
	if object.ID.Group == "" && object.ID.Kind == "StatefulSet" && keepsClaims {
		return ""
	}
	return dataloss.Consequence(describeStorage(object))
}

// checkLastingHooks blocks a change to an immutable field of a hook that no deletion policy removes between syncs.
func (r *run) checkLastingHooks() {
	for _, hook := range r.candidate.objects {
		if r.applicationOf(r.candidate, hook) != appliedAsHook || argosync.LifeOf(hook) != argosync.Updated {
			continue
		}
		i := slices.IndexFunc(r.currentObjects(), func(old *manifest.Object) bool { return old.ID == hook.ID })
		if i < 0 {
			continue
		}
		deployed := r.currentObjects()[i]
		isRecreated := r.requestFor(deployed, hook).recreation != neverRecreated
		if isRecreated || !r.staysAfterSync(deployed) || isGoneByNextUpgrade(deployed) {
			continue
		}
		for _, problem := range r.validateObject(deployed, hook) {
			if problem.Change != nil && problem.Doubt == "" {
				r.block(Immutable, nil, fmt.Sprintf("the API server would refuse to change %s of %s, a hook that "+
					"Argo CD deletes only if it fails; add the deletion policy BeforeHookCreation",
					problem.Field, hook.ID))
			}
		}
	}
}

// checkPruneConfirmations notes each deletion for which the automatic sync would wait.
func (r *run) checkPruneConfirmations() {
	candidates := r.candidate.objects.ByID()
	for _, object := range r.currentObjects() {
		isGone := object.Hook == "" && candidates[object.ID] == nil
		if isGone && policyOf(r.candidate).PruningOf(object) == argosync.PrunedOnceConfirmed {
			r.note(Removed, fmt.Sprintf("the sync would wait until somebody confirms the deletion of %s", object.ID))
		}
	}
}
