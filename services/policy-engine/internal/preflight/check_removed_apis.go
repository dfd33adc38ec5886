package preflight

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkRemovedAPIs blocks a candidate that renders an object with an API that the cluster's version does not serve.
func (r *run) checkRemovedAPIs() {
	for _, object := range r.candidate.objects {
		if r.applicationOf(r.candidate, object) == notApplied {
			continue
		}
		apiVersion := object.Text("apiVersion")
		why := r.kubeVersion.WhyNotServed(apiVersion, object.ID.Kind)
		if why == "" {
			r.checkAPIIsOn(object)
			continue
		}
		message := fmt.Sprintf("%s uses %s, which %s, and %s", object.ID, apiVersion, why, r.describeKubeVersion())
		if usesAPI(r.currentObjects(), apiVersion, object.ID.Kind) {
			r.markUnverified(message + "; the current version uses it too")
		} else {
			r.block(RemovedAPI, r.findEnablingValue(r.candidate, object.ID), message)
		}
	}
}

// checkAPIIsOn blocks an alpha or beta API that is off by default, unless something shows that the cluster has turned
// it on. Clusters usually turn on a whole API version, so any kind of it in the running version counts.
func (r *run) checkAPIIsOn(object *manifest.Object) {
	apiVersion := object.Text("apiVersion")
	if !kubeversion.IsOffByDefault(apiVersion, object.ID.Kind) {
		return
	}
	isReported := slices.Contains(r.cluster().GetApiVersions(), apiVersion+"/"+object.ID.Kind)
	isInUse := slices.ContainsFunc(r.currentObjects(), func(running *manifest.Object) bool {
		return running.Text("apiVersion") == apiVersion
	})
	if isReported || isInUse {
		return
	}
	message := fmt.Sprintf("%s uses %s, which Kubernetes does not serve by default; "+
		"if the cluster has turned it on, let Pawl observe the cluster", object.ID, apiVersion)
	r.block(RemovedAPI, r.findEnablingValue(r.candidate, object.ID), message)
}

func usesAPI(objects manifest.Set, apiVersion, kind string) bool {
	return slices.ContainsFunc(objects, func(object *manifest.Object) bool {
		return object.ID.Kind == kind && object.Text("apiVersion") == apiVersion
	})
}
