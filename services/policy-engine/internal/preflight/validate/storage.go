package validate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

func defaultClaim(claim *corev1.PersistentVolumeClaim) {
	defaultClaimSpec(&claim.Spec)
}

func defaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	fillPointer(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
}

func checkClaim(at place, claim *corev1.PersistentVolumeClaim) {
	checkClaimSpec(at.child("spec"), &claim.Spec)
}

func checkClaimSpec(at place, spec *corev1.PersistentVolumeClaimSpec) {
	checkAccessModes(at.child("accessModes"), spec.AccessModes)
	checkSelector(at.child("selector"), spec.Selector)
	checkStorageSize(at.child("resources", "requests"), spec.Resources.Requests)
	dnsName.optional(at.child("storageClassName"), valueOf(spec.StorageClassName))
	oneOf(at.child("volumeMode"), spec.VolumeMode, "Filesystem", "Block")
	if source := spec.DataSourceRef; source != nil {
		at.child("dataSourceRef", "name").require(source.Name != "")
		at.child("dataSourceRef", "kind").require(source.Kind != "")
	}
}

func checkStorageSize(at place, amounts corev1.ResourceList) {
	size, hasSize := amounts[corev1.ResourceStorage]
	if at.key("storage").require(hasSize) {
		checkPositive(at.key("storage"), &size)
	}
}

func checkAccessModes(at place, modes []corev1.PersistentVolumeAccessMode) {
	at.require(len(modes) > 0)
	eachOneOf(at, modes, "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")
	isExclusive := slices.Contains(modes, corev1.ReadWriteOncePod)
	at.refuseIf(isExclusive && len(asSet(modes)) > 1, "cannot have other modes beside ReadWriteOncePod")
}

// checkClaimChange takes the claim to be bound, as the claims of a running release are.
func checkClaimChange(root place, live, merged *corev1.PersistentVolumeClaim) {
	at := root.child("spec")
	before := &live.Spec
	after := &merged.Spec
	at.child("accessModes").keep(before.AccessModes, after.AccessModes)
	at.child("volumeMode").keep(before.VolumeMode, after.VolumeMode)
	at.child("selector").keep(before.Selector, after.Selector)
	at.child("resources", "limits").keep(before.Resources.Limits, after.Resources.Limits)
	// The server copies either of these two fields to the other.
	at.child("dataSource").keep(dataSourceName(before), dataSourceName(after))

	// The cluster fills in these two fields if the chart leaves them out.
	classDoubt := unless(before.StorageClassName != nil, "the live claim has that class, or has none")
	at.child("storageClassName").keepUnless(classDoubt, before.StorageClassName, after.StorageClassName)
	volumeDoubt := unless(before.VolumeName != "", "the live claim is bound to that volume")
	at.child("volumeName").keepUnless(volumeDoubt, before.VolumeName, after.VolumeName)

	size := after.Resources.Requests.Storage()
	if !size.IsZero() && size.Cmp(*before.Resources.Requests.Storage()) < 0 {
		at.child("resources", "requests").key("storage").keep(before.Resources.Requests.Storage(), size)
	}
}

func dataSourceName(spec *corev1.PersistentVolumeClaimSpec) string {
	if spec.DataSourceRef != nil {
		return spec.DataSourceRef.Name
	}
	return valueOf(spec.DataSource).Name
}

func defaultPersistentVolume(volume *corev1.PersistentVolume) {
	fillPointer(&volume.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	if volume.Spec.HostPath != nil {
		fillPointer(&volume.Spec.HostPath.Type, corev1.HostPathUnset)
	}
}

func checkPersistentVolume(root place, volume *corev1.PersistentVolume) {
	at := root.child("spec")
	spec := &volume.Spec
	checkAccessModes(at.child("accessModes"), spec.AccessModes)
	checkStorageSize(at.child("capacity"), spec.Capacity)
	at.child("capacity").refuseIf(len(spec.Capacity) > 1, "must have nothing but storage")
	oneOf(at.child("persistentVolumeReclaimPolicy"), &spec.PersistentVolumeReclaimPolicy,
		"", "Retain", "Delete", "Recycle")
	oneOf(at.child("volumeMode"), spec.VolumeMode, "Filesystem", "Block")
	dnsName.optional(at.child("storageClassName"), spec.StorageClassName)
	if spec.NodeAffinity != nil {
		at.child("nodeAffinity", "required").require(spec.NodeAffinity.Required != nil)
		checkNodeSelector(at.child("nodeAffinity", "required"), spec.NodeAffinity.Required)
	}

	exactlyOne(at, &spec.PersistentVolumeSource, "source")
	checkHostPath(at.child("hostPath"), spec.HostPath)
	checkNFS(at.child("nfs"), spec.NFS)
	if spec.Local != nil {
		noBacksteps.required(at.child("local", "path"), spec.Local.Path)
		at.child("nodeAffinity").refuseIf(spec.NodeAffinity == nil, "is required for a local volume")
	}
	if csi := spec.CSI; csi != nil {
		driverName.required(at.child("csi", "driver"), csi.Driver)
		at.child("csi", "volumeHandle").require(csi.VolumeHandle != "")
		checkSecretReference(at.child("csi", "controllerPublishSecretRef"), csi.ControllerPublishSecretRef)
		checkSecretReference(at.child("csi", "controllerExpandSecretRef"), csi.ControllerExpandSecretRef)
		checkSecretReference(at.child("csi", "nodePublishSecretRef"), csi.NodePublishSecretRef)
	}
}

func checkSecretReference(at place, reference *corev1.SecretReference) {
	if reference != nil {
		dnsName.required(at.child("name"), reference.Name)
		dnsLabel.required(at.child("namespace"), reference.Namespace)
	}
}

func checkPersistentVolumeChange(root place, live, merged *corev1.PersistentVolume) {
	at := root.child("spec")
	source := merged.Spec.PersistentVolumeSource.DeepCopy()
	if live.Spec.CSI != nil && source.CSI != nil && live.Spec.CSI.ControllerExpandSecretRef == nil {
		source.CSI.ControllerExpandSecretRef = nil // This field may be set once.
	}
	at.keep(&live.Spec.PersistentVolumeSource, source)
	at.child("volumeMode").keep(live.Spec.VolumeMode, merged.Spec.VolumeMode)
	if live.Spec.NodeAffinity != nil {
		doubt := unless(at.minor() < 35, "the feature MutablePVNodeAffinity is on")
		at.child("nodeAffinity").keepUnless(doubt, live.Spec.NodeAffinity, merged.Spec.NodeAffinity)
	}
}

func defaultStorageClass(class *storagev1.StorageClass) {
	fillPointer(&class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
	fillPointer(&class.VolumeBindingMode, storagev1.VolumeBindingImmediate)
}

func checkStorageClass(at place, class *storagev1.StorageClass) {
	labelKey.required(at.child("provisioner"), strings.ToLower(class.Provisioner))
	oneOf(at.child("reclaimPolicy"), class.ReclaimPolicy, "", "Delete", "Retain")
	oneOf(at.child("volumeBindingMode"), class.VolumeBindingMode, "Immediate", "WaitForFirstConsumer")
	_, hasEmptyKey := class.Parameters[""]
	at.child("parameters").refuseIf(hasEmptyKey, "must not have an empty key")
	terms := seen{}
	for i, term := range class.AllowedTopologies {
		terms.unique(at.child("allowedTopologies").index(i), contentText(term))
		isEmpty := len(term.MatchLabelExpressions) == 0
		at.child("allowedTopologies").index(i).child("matchLabelExpressions").require(!isEmpty)
		keys := seen{}
		for j, expression := range term.MatchLabelExpressions {
			item := at.child("allowedTopologies").index(i).child("matchLabelExpressions").index(j)
			labelKey.required(item.child("key"), expression.Key)
			keys.unique(item.child("key"), expression.Key)
			item.child("values").require(len(expression.Values) > 0)
			item.child("values").refuseIf(len(asSet(expression.Values)) < len(expression.Values), "must be unique")
		}
	}
}

func checkStorageClassChange(at place, live, merged *storagev1.StorageClass) {
	at.child("provisioner").keep(live.Provisioner, merged.Provisioner)
	at.child("parameters").keep(live.Parameters, merged.Parameters)
	at.child("reclaimPolicy").keep(live.ReclaimPolicy, merged.ReclaimPolicy)
	at.child("volumeBindingMode").keep(live.VolumeBindingMode, merged.VolumeBindingMode)
}

func defaultCSIDriver(driver *storagev1.CSIDriver) {
	spec := &driver.Spec
	fillPointer(&spec.AttachRequired, true)
	fillPointer(&spec.PodInfoOnMount, false)
	fillPointer(&spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
	if len(spec.VolumeLifecycleModes) == 0 {
		spec.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
	}
}

func checkCSIDriver(root place, driver *storagev1.CSIDriver) {
	at := root.child("spec")
	oneOf(at.child("fsGroupPolicy"), driver.Spec.FSGroupPolicy, "ReadWriteOnceWithFSType", "File", "None")
	eachOneOf(at.child("volumeLifecycleModes"), driver.Spec.VolumeLifecycleModes, "Persistent", "Ephemeral")
	audiences := seen{}
	for i, request := range driver.Spec.TokenRequests {
		item := at.child("tokenRequests").index(i)
		audiences.unique(item.child("audience"), request.Audience)
		between(item.child("expirationSeconds"), request.ExpirationSeconds, minTokenSeconds, maxTokenSeconds)
	}
}

func checkCSIDriverChange(root place, live, merged *storagev1.CSIDriver) {
	at := root.child("spec")
	at.child("attachRequired").keep(live.Spec.AttachRequired, merged.Spec.AttachRequired)
	at.child("volumeLifecycleModes").keep(live.Spec.VolumeLifecycleModes, merged.Spec.VolumeLifecycleModes)
	if at.minor() < 29 {
		at.child("podInfoOnMount").keep(live.Spec.PodInfoOnMount, merged.Spec.PodInfoOnMount)
		at.child("fsGroupPolicy").keep(live.Spec.FSGroupPolicy, merged.Spec.FSGroupPolicy)
	}
}
