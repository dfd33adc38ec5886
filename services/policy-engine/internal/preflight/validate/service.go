package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func defaultService(service *corev1.Service) {
	spec := &service.Spec
	fill(&spec.Type, corev1.ServiceTypeClusterIP)
	fill(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	for i := range spec.Ports {
		port := &spec.Ports[i]
		fill(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
}

func hasNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
}

func isReachedFromOutside(spec *corev1.ServiceSpec) bool {
	return hasNodePorts(spec) || (spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0)
}

func checkService(root place, service *corev1.Service) {
	if root.minor() < 36 && dnsLabel.fits(service.Name) {
		letterLabel.check(root.child("metadata", "name"), service.Name)
	}
	at := root.child("spec")
	spec := &service.Spec
	checkServicePorts(at.child("ports"), spec)
	checkLabels(at.child("selector"), spec.Selector)
	ipAddress.each(at.child("externalIPs"), spec.ExternalIPs)
	oneOf(at.child("sessionAffinity"), &spec.SessionAffinity, "None", "ClientIP")
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		timeout := valueOf(valueOf(spec.SessionAffinityConfig).ClientIP).TimeoutSeconds
		between(at.child("sessionAffinityConfig", "clientIP", "timeoutSeconds"), timeout, 1, 86400)
	}
	oneOf(at.child("internalTrafficPolicy"), spec.InternalTrafficPolicy, "Cluster", "Local")
	if at.minor() >= 31 {
		oneOf(at.child("trafficDistribution"), spec.TrafficDistribution,
			"PreferClose", "PreferSameZone", "PreferSameNode")
	}
	if !oneOf(at.child("type"), &spec.Type, "ClusterIP", "NodePort", "LoadBalancer", "ExternalName") {
		return
	}
	checkServiceAddresses(at, spec)
	checkExternalTraffic(at, spec)
	checkLoadBalancer(at, spec)
}

func checkServicePorts(list place, spec *corev1.ServiceSpec) {
	needsPorts := spec.ClusterIP != corev1.ClusterIPNone && spec.Type != corev1.ServiceTypeExternalName
	list.require(len(spec.Ports) > 0 || !needsPorts)
	names := seen{}
	numbers := seen{}
	nodePorts := seen{}
	for i, port := range spec.Ports {
		at := list.index(i)
		at.child("name").refuseIf(port.Name == "" && len(spec.Ports) > 1, "is required if there are several ports")
		dnsLabel.optional(at.child("name"), port.Name)
		names.unique(at.child("name"), port.Name)
		checkPortNumber(at.child("port"), port.Port)
		numbers.unique(at.child("port"), fmt.Sprintf("%d/%s", port.Port, port.Protocol))
		checkProtocol(at.child("protocol"), &port.Protocol)
		if port.TargetPort != intstr.FromInt32(port.Port) {
			checkPortOrName(at.child("targetPort"), port.TargetPort)
		}
		labelKey.ifSet(at.child("appProtocol"), port.AppProtocol)
		if port.NodePort == 0 {
			continue
		}
		at.child("nodePort").refuseIf(spec.Type == corev1.ServiceTypeClusterIP, "cannot be set with the type ClusterIP")
		if hasNodePorts(spec) && (port.NodePort < 30000 || port.NodePort > 32767) {
			at.child("nodePort").add(Problem{
				Reason: "must be from 30000 to 32767",
				Value:  fmt.Sprint(port.NodePort),
				Doubt:  "the cluster has another range of node ports",
			})
		}
		nodePorts.unique(at.child("nodePort"), fmt.Sprintf("%d/%s", port.NodePort, port.Protocol))
	}
}

func checkServiceAddresses(at place, spec *corev1.ServiceSpec) {
	if spec.Type == corev1.ServiceTypeExternalName {
		dnsName.required(at.child("externalName"), strings.TrimSuffix(spec.ExternalName, "."))
		const reason = "cannot be set with the type ExternalName"
		at.child("clusterIP").refuseIf(spec.ClusterIP != "", reason)
		at.child("ipFamilies").refuseIf(len(spec.IPFamilies) > 0, reason)
		at.child("ipFamilyPolicy").refuseIf(spec.IPFamilyPolicy != nil, reason)
		return
	}
	if spec.ClusterIP == corev1.ClusterIPNone {
		at.child("clusterIP").refuseIf(hasNodePorts(spec), "cannot be None with the types NodePort and LoadBalancer")
	} else {
		ipAddress.optional(at.child("clusterIP"), spec.ClusterIP)
	}
	oneOf(at.child("ipFamilyPolicy"), spec.IPFamilyPolicy, "SingleStack", "PreferDualStack", "RequireDualStack")
	eachOneOf(at.child("ipFamilies"), spec.IPFamilies, "IPv4", "IPv6")
	families := seen{}
	for i, family := range spec.IPFamilies {
		families.unique(at.child("ipFamilies").index(i), string(family))
	}
}

func checkExternalTraffic(at place, spec *corev1.ServiceSpec) {
	policy := at.child("externalTrafficPolicy")
	oneOf(policy, &spec.ExternalTrafficPolicy, "", "Cluster", "Local")
	isMisplaced := spec.ExternalTrafficPolicy != "" && !isReachedFromOutside(spec)
	policy.refuseIf(isMisplaced, "needs the type NodePort or LoadBalancer, or externalIPs")
	if spec.HealthCheckNodePort != 0 {
		port := at.child("healthCheckNodePort")
		port.refuseIf(!hasHealthCheck(spec), "needs the type LoadBalancer and the externalTrafficPolicy Local")
	}
}

func hasHealthCheck(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeLoadBalancer && spec.ExternalTrafficPolicy == "Local"
}

func checkLoadBalancer(at place, spec *corev1.ServiceSpec) {
	if spec.Type != corev1.ServiceTypeLoadBalancer {
		const reason = "needs the type LoadBalancer"
		at.child("loadBalancerSourceRanges").refuseIf(len(spec.LoadBalancerSourceRanges) > 0, reason)
		at.child("loadBalancerClass").refuseIf(spec.LoadBalancerClass != nil, reason)
		at.child("allocateLoadBalancerNodePorts").refuseIf(spec.AllocateLoadBalancerNodePorts != nil, reason)
		return
	}
	labelKey.ifSet(at.child("loadBalancerClass"), spec.LoadBalancerClass)
	for i, source := range spec.LoadBalancerSourceRanges {
		addressRange.check(at.child("loadBalancerSourceRanges").index(i), strings.TrimSpace(source))
	}
}

func checkServiceChange(root place, live, merged *corev1.Service) {
	at := root.child("spec")
	before := &live.Spec
	after := &merged.Spec
	clearFieldsOfOldType(before, after)
	if before.Type == corev1.ServiceTypeLoadBalancer && after.Type == corev1.ServiceTypeLoadBalancer {
		at.child("loadBalancerClass").keep(before.LoadBalancerClass, after.LoadBalancerClass)
	}
	if hasHealthCheck(before) && hasHealthCheck(after) && after.HealthCheckNodePort != 0 {
		doubt := unless(before.HealthCheckNodePort != 0, "the live Service has that port already")
		at.child("healthCheckNodePort").keepUnless(doubt, before.HealthCheckNodePort, after.HealthCheckNodePort)
	}
	if before.Type == corev1.ServiceTypeExternalName || after.Type == corev1.ServiceTypeExternalName {
		return
	}
	// The server keeps the address of a Service that leaves it out.
	if after.ClusterIP == "" {
		if before.ClusterIP == corev1.ClusterIPNone && hasNodePorts(after) {
			at.child("clusterIP").keep(before.ClusterIP, after.ClusterIP)
		}
		fill(&after.ClusterIP, before.ClusterIP)
		return
	}
	mayBeLiveAddress := before.ClusterIP == "" && isIPAddress(after.ClusterIP)
	doubt := unless(!mayBeLiveAddress, "the live Service has that address already")
	at.child("clusterIP").keepUnless(doubt, before.ClusterIP, after.ClusterIP)
}

// clearFieldsOfOldType clears, as the server does, each unchanged field that only the Service's old type allows.
func clearFieldsOfOldType(before, after *corev1.ServiceSpec) {
	if before.Type != corev1.ServiceTypeExternalName && after.Type == corev1.ServiceTypeExternalName {
		clearIfEqual(&after.ClusterIP, before.ClusterIP)
		if slices.Equal(before.IPFamilies, after.IPFamilies) || len(before.IPFamilies) == 0 {
			after.IPFamilies = nil
		}
		if valueOf(after.IPFamilyPolicy) == cmp.Or(valueOf(before.IPFamilyPolicy), corev1.IPFamilyPolicySingleStack) {
			after.IPFamilyPolicy = nil
		}
	}
	if hasNodePorts(before) && !hasNodePorts(after) {
		clearKeptNodePorts(before.Ports, after.Ports)
	}
	if hasHealthCheck(before) && !hasHealthCheck(after) {
		clearIfEqual(&after.HealthCheckNodePort, before.HealthCheckNodePort)
	}
	if isReachedFromOutside(before) && !isReachedFromOutside(after) {
		clearIfEqual(&after.ExternalTrafficPolicy, cmp.Or(before.ExternalTrafficPolicy, "Cluster"))
	}
	if before.Type != corev1.ServiceTypeLoadBalancer || after.Type == corev1.ServiceTypeLoadBalancer {
		return
	}
	if valueOf(after.LoadBalancerClass) == valueOf(before.LoadBalancerClass) {
		after.LoadBalancerClass = nil
	}
	allocated := before.AllocateLoadBalancerNodePorts == nil || *before.AllocateLoadBalancerNodePorts
	if valueOf(after.AllocateLoadBalancerNodePorts) == allocated {
		after.AllocateLoadBalancerNodePorts = nil
	}
}

func clearKeptNodePorts(before, after []corev1.ServicePort) {
	for _, port := range after {
		isSame := func(old corev1.ServicePort) bool { return old.NodePort == port.NodePort }
		if port.NodePort != 0 && !slices.ContainsFunc(before, isSame) {
			return
		}
	}
	for i := range after {
		after[i].NodePort = 0
	}
}

func clearIfEqual[T comparable](target *T, old T) {
	if *target == old {
		var zero T
		*target = zero
	}
}
