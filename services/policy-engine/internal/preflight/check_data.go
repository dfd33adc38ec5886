package preflight

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/dataloss"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkDeletions blocks an upgrade that would delete an object that holds data. An object that is renamed is deleted.
func (r *run) checkDeletions() {
	candidates := r.candidate.objects.ByID()
	for _, object := range r.currentObjects() {
		if object.Hook != "" || candidates[object.ID] != nil || r.fateOf(object) == kept {
			continue
		}
		consequence := r.consequenceOfDeleting(object)
		if consequence == "" || r.doubtsRename(object.ID, idsOf(r.currentObjects()), idsOf(r.candidate.objects)) {
			continue
		}
		if r.fateOf(object) == leftForPruning {
			r.reportUnprunedData(object, consequence)
			continue
		}
		message := fmt.Sprintf("%s would delete %s, %s", r.deployer.words().deleter, object.ID, consequence)
		r.block(DataLoss, r.findEnablingValue(r.current, object.ID), message)
	}
}

// reportUnprunedData reports an object with data that stays until somebody has it pruned. That blocks only if a new
// object takes its place. A claim that is replaced is a matter for checkMounts.
func (r *run) reportUnprunedData(object *manifest.Object, consequence string) {
	deployed := r.currentObjects().ByID()
	keepsOwnData := func(o *manifest.Object) bool {
		storage := describeStorage(o)
		return storage.HasClaimTemplates || storage.IsOperatorsStore()
	}
	i := slices.IndexFunc(r.candidate.objects, func(other *manifest.Object) bool {
		isNew := other.Hook == "" && deployed[other.ID] == nil
		return isNew && (keepsOwnData(other) || other.ID.Kind == "PersistentVolumeClaim")
	})
	if i >= 0 && keepsOwnData(object) {
		r.block(DataLoss, r.findEnablingValue(r.current, object.ID), fmt.Sprintf("%s is no longer rendered, and the "+
			"new %s would start without its data", object.ID, r.candidate.objects[i].ID))
		return
	}
	r.note(DataLoss, fmt.Sprintf("%s is no longer rendered and stays for now; pruning would delete it, %s",
		object.ID, consequence))
}

func idsOf(objects manifest.Set) []manifest.ID {
	return lists.Map(objects, func(object *manifest.Object) manifest.ID { return object.ID })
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
