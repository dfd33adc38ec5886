package preflight

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/dataloss"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkDeletions blocks an upgrade in which Helm would delete an object that holds data. To Helm, an object that is
// renamed is deleted.
func (r *run) checkDeletions() {
	candidates := r.candidate.objects.ByID()
	for _, object := range r.currentObjects() {
		if object.Hook != "" || candidates[object.ID] != nil || isKeptByHelm(object) {
			continue
		}
		consequence := r.consequenceOfDeleting(object)
		if consequence == "" || r.doubtsRename(object.ID, idsOf(r.currentObjects()), idsOf(r.candidate.objects)) {
			continue
		}
		message := fmt.Sprintf("Helm would delete %s, %s", object.ID, consequence)
		r.block(DataLoss, r.findEnablingValue(r.current, object.ID), message)
	}
}

func idsOf(objects manifest.Set) []manifest.ID {
	return lists.Map(objects, func(object *manifest.Object) manifest.ID { return object.ID })
}

// isKeptByHelm reports whether Helm leaves an object in the cluster when a chart stops rendering it.
func isKeptByHelm(object *manifest.Object) bool {
	return object.Text("metadata", "annotations", "helm.sh/resource-policy") == "keep"
}

// consequenceOfDeleting returns "" for an object whose deletion loses no data.
func (r *run) consequenceOfDeleting(object *manifest.Object) string {
	if object.ID.Group == "" && object.ID.Kind == "StatefulSet" && !r.leavesClaimsBehind(object) {
		return ""
	}
	return dataloss.Consequence(describeStorage(object))
}

func describeStorage(object *manifest.Object) dataloss.Object {
	storage := object.Get("spec", "storage")
	return dataloss.Object{
		Group:             object.ID.Group,
		Kind:              object.ID.Kind,
		HasClaimTemplates: len(object.Items("spec", "volumeClaimTemplates")) > 0,
		AsksForStorage:    storage.Text("size") != "" || !storage.Get("volumeClaimTemplate").IsEmpty(),
	}
}

// leavesClaimsBehind reports whether deleting a StatefulSet abandons claims. It does not if the StatefulSet has no
// claims, or if it has one pod whose claims outlive it and are mounted by the candidate.
func (r *run) leavesClaimsBehind(set *manifest.Object) bool {
	replicas := set.Text("spec", "replicas")
	hasOnePod := replicas == "" || replicas == "1"
	keepsClaims := set.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") != "Delete"
	mounts := mountsIn(r.candidate.objects)
	return slices.ContainsFunc(set.Items("spec", "volumeClaimTemplates"), func(template manifest.Value) bool {
		claim := firstClaimOf(set, template)
		isMounted := slices.ContainsFunc(mounts, func(m mount) bool { return m.claim == claim })
		return !hasOnePod || !keepsClaims || !isMounted
	})
}
