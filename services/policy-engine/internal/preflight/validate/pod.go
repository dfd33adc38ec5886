package validate

import (
	"math"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	sysctlPattern = regexp.MustCompile(`^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$`)
	sysctlName    = formatOf(isSysctlName, "must be the name of a sysctl")
	searchDomain  = formatOf(isSearchDomain, "must be a DNS name")
)

func isSysctlName(text string) bool {
	return len(text) <= 253 && sysctlPattern.MatchString(text)
}

func isSearchDomain(text string) bool {
	return text == "." || len(validation.IsDNS1123SubdomainWithUnderscore(strings.TrimSuffix(text, "."))) == 0
}

func checkPod(at place, pod *corev1.Pod) {
	spec := at.child("spec")
	checkPodSpec(spec, &pod.Spec, nil)
	for i, container := range pod.Spec.Containers {
		if container.Image != strings.TrimSpace(container.Image) {
			image := spec.child("containers").index(i).child("image")
			image.refuseValue(container.Image, "must have no space around it")
		}
	}
}

// checkPodChange allows only new images, further tolerations, a shorter deadline and fewer scheduling gates.
func checkPodChange(at place, live, merged *corev1.Pod) {
	for _, toleration := range live.Spec.Tolerations {
		isKept := slices.ContainsFunc(merged.Spec.Tolerations, func(other corev1.Toleration) bool {
			other.TolerationSeconds = toleration.TolerationSeconds
			return equality.Semantic.DeepEqual(toleration, other)
		})
		if !isKept {
			at.child("spec", "tolerations").keep(live.Spec.Tolerations, merged.Spec.Tolerations)
			break
		}
	}
	before := live.Spec.ActiveDeadlineSeconds
	after := merged.Spec.ActiveDeadlineSeconds
	if before != nil && (after == nil || *after > *before) {
		at.child("spec", "activeDeadlineSeconds").keep(before, after)
	}
	isGated := len(live.Spec.SchedulingGates) > 0
	fixedBefore := fixedPartOfPod(&live.Spec, isGated)
	fixedAfter := fixedPartOfPod(&merged.Spec, isGated)
	running := allContainers(fixedBefore)
	for i, container := range allContainers(fixedAfter) {
		if i < len(running) && container.Image != running[i].Image {
			container.Image = running[i].Image
			container.ImagePullPolicy = running[i].ImagePullPolicy // Its default follows the image.
		}
	}
	at.child("spec").keep(fixedBefore, fixedAfter)
}

func fixedPartOfPod(spec *corev1.PodSpec, isGated bool) *corev1.PodSpec {
	fixed := spec.DeepCopy()
	fixed.Tolerations = nil
	fixed.ActiveDeadlineSeconds = nil
	fixed.DeprecatedServiceAccount = ""
	fill(&fixed.ServiceAccountName, "default") // Admission has filled it in.
	if isGated {
		clearPlacement(fixed)
	}
	return fixed
}

// clearPlacement clears the fields that may change for as long as no pod has been scheduled.
func clearPlacement(spec *corev1.PodSpec) {
	spec.SchedulingGates = nil
	spec.NodeSelector = nil
	spec.Tolerations = nil
	fillPointer(&spec.Affinity, corev1.Affinity{})
	spec.Affinity.NodeAffinity = nil
}

// checkPodTemplate checks a workload's template. claimed has the volumes that the workload adds to each pod.
func checkPodTemplate(at place, template *corev1.PodTemplateSpec, claimed []string) {
	checkLabels(at.child("metadata", "labels"), template.Labels)
	checkAnnotations(at.child("metadata", "annotations"), template.Annotations)
	checkPodSpec(at.child("spec"), &template.Spec, claimed)
}

func checkPodSpec(at place, spec *corev1.PodSpec, claimed []string) {
	volumes := checkVolumes(at.child("volumes"), spec.Volumes, claimed)
	checkContainers(at, spec, volumes)
	at.child("ephemeralContainers").refuseIf(len(spec.EphemeralContainers) > 0, "cannot be set by a chart")

	oneOf(at.child("restartPolicy"), &spec.RestartPolicy, "Always", "OnFailure", "Never")
	oneOf(at.child("preemptionPolicy"), spec.PreemptionPolicy, "PreemptLowerPriority", "Never")
	between(at.child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 1, math.MaxInt32)
	dnsName.optional(at.child("serviceAccountName"), spec.ServiceAccountName)
	dnsName.optional(at.child("nodeName"), spec.NodeName)
	dnsName.optional(at.child("priorityClassName"), spec.PriorityClassName)
	dnsName.ifSet(at.child("runtimeClassName"), spec.RuntimeClassName)
	if spec.OS != nil {
		oneOf(at.child("os", "name"), &spec.OS.Name, "linux", "windows")
	}
	for i, gate := range spec.ReadinessGates {
		labelKey.required(at.child("readinessGates").index(i).child("conditionType"), string(gate.ConditionType))
	}
	sharesProcesses := valueOf(spec.ShareProcessNamespace)
	at.child("shareProcessNamespace").refuseIf(sharesProcesses && spec.HostPID, "cannot be combined with hostPID")
	hasOwnUsers := spec.HostUsers != nil && !*spec.HostUsers
	if hasOwnUsers && at.minor() >= 33 {
		at.child("hostUsers").refuseIf(spec.HostPID || spec.HostIPC, "cannot be false with hostPID or hostIPC")
	}
	checkPodDNS(at, spec)
	checkPodSecurity(at.child("securityContext"), spec.SecurityContext)
	checkScheduling(at, spec)
}

func checkPodDNS(at place, spec *corev1.PodSpec) {
	dnsLabel.optional(at.child("hostname"), spec.Hostname)
	dnsLabel.optional(at.child("subdomain"), spec.Subdomain)
	for i, alias := range spec.HostAliases {
		ipAddress.required(at.child("hostAliases").index(i).child("ip"), alias.IP)
		dnsName.each(at.child("hostAliases").index(i).child("hostnames"), alias.Hostnames)
	}
	oneOf(at.child("dnsPolicy"), &spec.DNSPolicy, "ClusterFirst", "ClusterFirstWithHostNet", "Default", "None")

	config := valueOf(spec.DNSConfig)
	servers := at.child("dnsConfig", "nameservers")
	needsServers := spec.DNSPolicy == corev1.DNSNone
	servers.refuseIf(needsServers && len(config.Nameservers) == 0, "is required with dnsPolicy None")
	servers.refuseIf(len(config.Nameservers) > 3, "must have at most 3 items")
	ipAddress.each(servers, config.Nameservers)
	at.child("dnsConfig", "searches").refuseIf(len(config.Searches) > 32, "must have at most 32 items")
	searchDomain.each(at.child("dnsConfig", "searches"), config.Searches)
	for i, option := range config.Options {
		at.child("dnsConfig", "options").index(i).child("name").require(option.Name != "")
	}
}

func checkPodSecurity(at place, context *corev1.PodSecurityContext) {
	checkUserOrGroup(at.child("runAsUser"), context.RunAsUser)
	checkUserOrGroup(at.child("runAsGroup"), context.RunAsGroup)
	checkUserOrGroup(at.child("fsGroup"), context.FSGroup)
	for i := range context.SupplementalGroups {
		checkUserOrGroup(at.child("supplementalGroups").index(i), &context.SupplementalGroups[i])
	}
	oneOf(at.child("fsGroupChangePolicy"), context.FSGroupChangePolicy, "OnRootMismatch", "Always")
	names := seen{}
	for i, sysctl := range context.Sysctls {
		name := at.child("sysctls").index(i).child("name")
		sysctlName.required(name, sysctl.Name)
		names.unique(name, sysctl.Name)
	}
	checkProfiles(at, context.SeccompProfile, context.AppArmorProfile)
}

func checkContainerSecurity(at place, context *corev1.SecurityContext) {
	if context == nil {
		return
	}
	checkUserOrGroup(at.child("runAsUser"), context.RunAsUser)
	checkUserOrGroup(at.child("runAsGroup"), context.RunAsGroup)
	checkProfiles(at, context.SeccompProfile, context.AppArmorProfile)
	if context.AllowPrivilegeEscalation == nil || *context.AllowPrivilegeEscalation {
		return
	}
	escalation := at.child("allowPrivilegeEscalation")
	escalation.refuseIf(valueOf(context.Privileged), "cannot be false in a privileged container")
	isAdmin := slices.Contains(valueOf(context.Capabilities).Add, "CAP_SYS_ADMIN")
	escalation.refuseIf(isAdmin, "cannot be false with the capability CAP_SYS_ADMIN")
}

func checkUserOrGroup(at place, id *int64) {
	between(at, id, 0, math.MaxInt32)
}

func checkProfiles(at place, seccomp *corev1.SeccompProfile, appArmor *corev1.AppArmorProfile) {
	if seccomp != nil {
		checkProfile(at.child("seccompProfile"), string(seccomp.Type), seccomp.LocalhostProfile)
		relativePath.ifSet(at.child("seccompProfile", "localhostProfile"), seccomp.LocalhostProfile)
	}
	if appArmor != nil && at.minor() >= 30 {
		checkProfile(at.child("appArmorProfile"), string(appArmor.Type), appArmor.LocalhostProfile)
	}
}

func checkProfile(at place, profileType string, localProfile *string) {
	if oneOf(at.child("type"), &profileType, "RuntimeDefault", "Localhost", "Unconfined") {
		isConsistent := (profileType == "Localhost") == (localProfile != nil)
		at.child("localhostProfile").refuseIf(!isConsistent, "must be set just for the type Localhost")
	}
}
