package validate

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The defaults of a pod matter to the rules, and also because a Job's template and a Pod cannot change: a chart that
// starts to spell out a default has changed nothing.

const defaultFileMode = 0o644

func defaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	defaultPodSpec(spec)
	fillPointer(&spec.EnableServiceLinks, true)
	for _, container := range allContainers(spec) {
		container.Resources.Requests = withMissingFrom(container.Resources.Requests, container.Resources.Limits)
		if !spec.HostNetwork {
			continue
		}
		for i := range container.Ports {
			fill(&container.Ports[i].HostPort, container.Ports[i].ContainerPort)
		}
	}
}

// withMissingFrom returns a copy of amounts that also has the resources that only fallback has.
func withMissingFrom(amounts, fallback corev1.ResourceList) corev1.ResourceList {
	complete := corev1.ResourceList{}
	maps.Copy(complete, fallback)
	maps.Copy(complete, amounts)
	return complete
}

func allContainers(spec *corev1.PodSpec) []*corev1.Container {
	var containers []*corev1.Container
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			containers = append(containers, &list[i])
		}
	}
	return containers
}

func defaultPodSpec(spec *corev1.PodSpec) {
	fill(&spec.DNSPolicy, corev1.DNSClusterFirst)
	fill(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&spec.SchedulerName, corev1.DefaultSchedulerName)
	fill(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	fillPointer(&spec.SecurityContext, corev1.PodSecurityContext{})
	fillPointer(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	for _, container := range allContainers(spec) {
		defaultContainer(container)
	}
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
}

func defaultContainer(container *corev1.Container) {
	fill(&container.ImagePullPolicy, defaultPullPolicy(container.Image))
	fill(&container.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill(&container.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range container.Ports {
		fill(&container.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, variable := range container.Env {
		defaultFieldSelector(valueOf(variable.ValueFrom).FieldRef)
	}
	defaultProbe(container.LivenessProbe)
	defaultProbe(container.ReadinessProbe)
	defaultProbe(container.StartupProbe)
	lifecycle := valueOf(container.Lifecycle)
	defaultHTTPGet(valueOf(lifecycle.PostStart).HTTPGet)
	defaultHTTPGet(valueOf(lifecycle.PreStop).HTTPGet)
}

func defaultPullPolicy(image string) corev1.PullPolicy {
	name, _, hasDigest := strings.Cut(image, "@")
	_, tag, hasTag := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || (!hasTag && !hasDigest) {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func defaultFieldSelector(selector *corev1.ObjectFieldSelector) {
	if selector != nil {
		fill(&selector.APIVersion, "v1")
	}
}

func defaultProbe(probe *corev1.Probe) {
	if probe == nil {
		return
	}
	fill(&probe.TimeoutSeconds, 1)
	fill(&probe.PeriodSeconds, 10)
	fill(&probe.SuccessThreshold, 1)
	fill(&probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil {
		fillPointer(&probe.GRPC.Service, "")
	}
}

func defaultHTTPGet(action *corev1.HTTPGetAction) {
	if action != nil {
		fill(&action.Path, "/")
		fill(&action.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultVolume(source *corev1.VolumeSource) {
	if *source == (corev1.VolumeSource{}) {
		source.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	if source.Secret != nil {
		fillPointer(&source.Secret.DefaultMode, defaultFileMode)
	}
	if source.ConfigMap != nil {
		fillPointer(&source.ConfigMap.DefaultMode, defaultFileMode)
	}
	if source.HostPath != nil {
		fillPointer(&source.HostPath.Type, corev1.HostPathUnset)
	}
	if source.DownwardAPI != nil {
		fillPointer(&source.DownwardAPI.DefaultMode, defaultFileMode)
		defaultDownwardFiles(source.DownwardAPI.Items)
	}
	if template := valueOf(source.Ephemeral).VolumeClaimTemplate; template != nil {
		defaultClaimSpec(&template.Spec)
	}
	if source.Projected == nil {
		return
	}
	fillPointer(&source.Projected.DefaultMode, defaultFileMode)
	for _, projection := range source.Projected.Sources {
		defaultDownwardFiles(valueOf(projection.DownwardAPI).Items)
		if projection.ServiceAccountToken != nil {
			fillPointer(&projection.ServiceAccountToken.ExpirationSeconds, 3600)
		}
	}
}

func defaultDownwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultFieldSelector(file.FieldRef)
	}
}
