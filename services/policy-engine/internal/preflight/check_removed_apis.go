package preflight

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkRemovedAPIs blocks a candidate that renders an object with an API that the cluster's version does not serve.
func (r *run) checkRemovedAPIs() {
	for _, object := range r.candidate.objects {
		apiVersion := object.Text("apiVersion")
		why := r.kubeVersion.WhyNotServed(apiVersion, object.ID.Kind)
		if why == "" || r.applicationOf(r.candidate, object) == notApplied {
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

func usesAPI(objects manifest.Set, apiVersion, kind string) bool {
	return slices.ContainsFunc(objects, func(object *manifest.Object) bool {
		return object.ID.Kind == kind && object.Text("apiVersion") == apiVersion
	})
}
