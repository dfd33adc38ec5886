package validate

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The bounds of the lifetime of a service account's token.
const (
	minTokenSeconds = 600
	maxTokenSeconds = 1 << 32
)

// filePath is the format of a file's path within a volume.
var filePath = formatOf(isFilePath, "must be a relative path that neither contains nor starts with '..'")

func isFilePath(text string) bool {
	return isRelativePath(text) && !strings.HasPrefix(text, "..")
}

// volumesByName has a pod's volumes. The source is nil for a volume that a StatefulSet adds.
type volumesByName map[string]*corev1.VolumeSource

func (v volumesByName) checkReference(at place, name string) {
	if _, exists := v[name]; at.require(name != "") && !exists {
		at.refuseValue(name, "must name one of the pod's volumes")
	}
}

func checkVolumes(list place, volumes []corev1.Volume, claimed []string) volumesByName {
	byName := volumesByName{}
	names := seen{}
	for i := range volumes {
		at := list.index(i)
		volume := &volumes[i]
		if slices.Contains(claimed, volume.Name) {
			continue // The claim takes the place of this volume.
		}
		dnsLabel.required(at.child("name"), volume.Name)
		names.unique(at.child("name"), volume.Name)
		exactlyOne(at, &volume.VolumeSource, "source")
		checkVolumeSource(at, &volume.VolumeSource)
		byName[volume.Name] = &volume.VolumeSource
	}
	for _, name := range claimed {
		byName[name] = nil
	}
	return byName
}

func checkVolumeSource(at place, source *corev1.VolumeSource) {
	checkHostPath(at.child("hostPath"), source.HostPath)
	checkNFS(at.child("nfs"), source.NFS)
	if limit := valueOf(source.EmptyDir).SizeLimit; limit != nil && limit.Sign() < 0 {
		at.child("emptyDir", "sizeLimit").refuseValue(limit.String(), "must not be negative")
	}
	if claim := source.PersistentVolumeClaim; claim != nil {
		at.child("persistentVolumeClaim", "claimName").require(claim.ClaimName != "")
	}
	if secret := source.Secret; secret != nil {
		at.child("secret", "secretName").require(secret.SecretName != "")
		checkFileMode(at.child("secret", "defaultMode"), secret.DefaultMode)
		checkKeyFiles(at.child("secret", "items"), secret.Items, nil)
	}
	if configMap := source.ConfigMap; configMap != nil {
		at.child("configMap", "name").require(configMap.Name != "")
		checkFileMode(at.child("configMap", "defaultMode"), configMap.DefaultMode)
		checkKeyFiles(at.child("configMap", "items"), configMap.Items, nil)
	}
	if downward := source.DownwardAPI; downward != nil {
		checkFileMode(at.child("downwardAPI", "defaultMode"), downward.DefaultMode)
		checkDownwardFiles(at.child("downwardAPI", "items"), downward.Items, nil)
	}
	if source.Projected != nil {
		checkProjected(at.child("projected"), source.Projected)
	}
	if csi := source.CSI; csi != nil {
		driverName.required(at.child("csi", "driver"), csi.Driver)
		if csi.NodePublishSecretRef != nil {
			dnsName.required(at.child("csi", "nodePublishSecretRef", "name"), csi.NodePublishSecretRef.Name)
		}
	}
	if source.Ephemeral != nil {
		checkClaimTemplate(at.child("ephemeral", "volumeClaimTemplate"), source.Ephemeral.VolumeClaimTemplate)
	}
}

func checkClaimTemplate(at place, template *corev1.PersistentVolumeClaimTemplate) {
	if !at.require(template != nil) {
		return
	}
	checkLabels(at.child("metadata", "labels"), template.Labels)
	checkAnnotations(at.child("metadata", "annotations"), template.Annotations)
	at.child("metadata", "name").refuseIf(template.Name != "", "cannot be set")
	checkClaimSpec(at.child("spec"), &template.Spec)
}

func checkHostPath(at place, source *corev1.HostPathVolumeSource) {
	if source == nil {
		return
	}
	noBacksteps.required(at.child("path"), source.Path)
	oneOf(at.child("type"), source.Type,
		"", "DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice")
}

func checkNFS(at place, source *corev1.NFSVolumeSource) {
	if source == nil {
		return
	}
	at.child("server").require(source.Server != "")
	if !path.IsAbs(source.Path) {
		at.child("path").refuseValue(source.Path, "must be an absolute path")
	}
}

func checkFileMode(at place, mode *int32) {
	if mode != nil && (*mode < 0 || *mode > 0o777) {
		at.refuseValue(*mode, "must be from 0 to 0777 in octal, which is 511")
	}
}

// checkFile checks a file of a volume. paths is nil for a volume whose files may have the same path.
func checkFile(at place, filename string, mode *int32, paths seen) {
	filePath.required(at.child("path"), filename)
	checkFileMode(at.child("mode"), mode)
	if paths != nil {
		paths.unique(at.child("path"), filename)
	}
}

func checkKeyFiles(list place, files []corev1.KeyToPath, paths seen) {
	for i, file := range files {
		list.index(i).child("key").require(file.Key != "")
		checkFile(list.index(i), file.Path, file.Mode, paths)
	}
}

func checkDownwardFiles(list place, files []corev1.DownwardAPIVolumeFile, paths seen) {
	for i, file := range files {
		at := list.index(i)
		checkFile(at, file.Path, file.Mode, paths)
		hasResource := file.ResourceFieldRef != nil
		at.refuseIf((file.FieldRef != nil) == hasResource, "must have either fieldRef or resourceFieldRef")
		checkFieldSelector(at.child("fieldRef"), file.FieldRef, fieldsForFiles)
		checkResourceSelector(at.child("resourceFieldRef"), file.ResourceFieldRef)
		if hasResource {
			at.child("resourceFieldRef", "containerName").require(file.ResourceFieldRef.ContainerName != "")
		}
	}
}

func checkProjected(volume place, projected *corev1.ProjectedVolumeSource) {
	checkFileMode(volume.child("defaultMode"), projected.DefaultMode)
	paths := seen{}
	for i := range projected.Sources {
		at := volume.child("sources").index(i)
		source := &projected.Sources[i]
		at.refuseIf(len(setFields(source)) > 1, "must have only one source")
		if source.Secret != nil {
			at.child("secret", "name").require(source.Secret.Name != "")
			checkKeyFiles(at.child("secret", "items"), source.Secret.Items, paths)
		}
		if source.ConfigMap != nil {
			at.child("configMap", "name").require(source.ConfigMap.Name != "")
			checkKeyFiles(at.child("configMap", "items"), source.ConfigMap.Items, paths)
		}
		checkDownwardFiles(at.child("downwardAPI", "items"), valueOf(source.DownwardAPI).Items, paths)
		if token := source.ServiceAccountToken; token != nil {
			at = at.child("serviceAccountToken")
			between(at.child("expirationSeconds"), token.ExpirationSeconds, minTokenSeconds, maxTokenSeconds)
			filePath.required(at.child("path"), token.Path)
		}
	}
}
