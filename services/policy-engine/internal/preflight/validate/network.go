package validate

import (
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"
)

var (
	literalPath    = formatOf(isLiteralPath, "must start with '/', and have no '//', '/.', '/..' or '%2F' as a part")
	controllerName = formatOf(isControllerName, "must be a domain and a path, such as example.com/ingress")
)

func isLiteralPath(path string) bool {
	contains := func(part string) bool { return strings.Contains(path, part) }
	hasBadPart := slices.ContainsFunc([]string{"//", "/./", "/../", "%2f", "%2F"}, contains)
	hasBadEnd := strings.HasSuffix(path, "/.") || strings.HasSuffix(path, "/..")
	return strings.HasPrefix(path, "/") && !hasBadPart && !hasBadEnd
}

func isControllerName(text string) bool {
	return len(text) <= 250 && len(validation.IsDomainPrefixedPath(nil, text)) == 0
}

func checkIngress(root place, ingress *networkingv1.Ingress) {
	at := root.child("spec")
	spec := &ingress.Spec
	at.refuseIf(len(spec.Rules) == 0 && spec.DefaultBackend == nil, "must have rules or a defaultBackend")
	dnsName.ifSet(at.child("ingressClassName"), spec.IngressClassName)
	class, isAnnotated := ingress.Annotations["kubernetes.io/ingress.class"]
	if isAnnotated && spec.IngressClassName != nil && !root.report.isUpdate && class != *spec.IngressClassName {
		at.child("ingressClassName").refuseValue(*spec.IngressClassName+", not "+class,
			"must equal the annotation kubernetes.io/ingress.class")
	}
	if spec.DefaultBackend != nil {
		checkBackend(at.child("defaultBackend"), *spec.DefaultBackend)
	}
	for i, tls := range spec.TLS {
		for j, host := range tls.Hosts {
			checkHost(at.child("tls").index(i).child("hosts").index(j), host)
		}
		dnsName.optional(at.child("tls").index(i).child("secretName"), tls.SecretName)
	}
	for i, rule := range spec.Rules {
		checkIngressRule(at.child("rules").index(i), rule)
	}
}

func checkHost(at place, host string) {
	if strings.Contains(host, "*") {
		wildcardName.check(at, host)
	} else {
		dnsName.required(at, host)
	}
}

func checkIngressRule(rule place, content networkingv1.IngressRule) {
	if isIPAddress(content.Host) {
		rule.child("host").refuseValue(content.Host, "must be a DNS name, not an IP address")
	} else if content.Host != "" {
		checkHost(rule.child("host"), content.Host)
	}
	if content.HTTP == nil {
		return
	}
	rule.child("http", "paths").require(len(content.HTTP.Paths) > 0)
	for i, path := range content.HTTP.Paths {
		at := rule.child("http", "paths").index(i)
		at.child("pathType").require(path.PathType != nil)
		oneOf(at.child("pathType"), path.PathType, "Exact", "Prefix", "ImplementationSpecific")
		switch valueOf(path.PathType) {
		case networkingv1.PathTypeExact, networkingv1.PathTypePrefix:
			literalPath.required(at.child("path"), path.Path)
		case networkingv1.PathTypeImplementationSpecific:
			if path.Path != "" && path.Path[0] != '/' {
				at.child("path").refuseValue(path.Path, "must start with '/'")
			}
		}
		checkBackend(at.child("backend"), path.Backend)
	}
}

func checkBackend(at place, backend networkingv1.IngressBackend) {
	at.refuseIf((backend.Service != nil) == (backend.Resource != nil), "must have either service or resource")
	if target := backend.Resource; target != nil {
		checkTypedReference(at.child("resource"), target.APIGroup, target.Kind, target.Name)
	}
	service := backend.Service
	if service == nil {
		return
	}
	name := letterLabel
	if at.minor() >= 36 {
		name = dnsLabel
	}
	name.required(at.child("service", "name"), service.Name)
	port := at.child("service", "port")
	port.refuseIf((service.Port.Name != "") == (service.Port.Number != 0), "must have either name or number")
	portName.optional(port.child("name"), service.Port.Name)
	between(port.child("number"), &service.Port.Number, 0, maxPort)
}

func checkTypedReference(at place, group *string, kind, name string) {
	dnsName.ifSet(at.child("apiGroup"), group)
	pathSegment.required(at.child("kind"), kind)
	pathSegment.required(at.child("name"), name)
}

func defaultIngressClass(class *networkingv1.IngressClass) {
	if class.Spec.Parameters != nil {
		fillPointer(&class.Spec.Parameters.Scope, "Cluster")
	}
}

func checkIngressClass(root place, class *networkingv1.IngressClass) {
	controllerName.required(root.child("spec", "controller"), class.Spec.Controller)
	parameters := class.Spec.Parameters
	if parameters == nil {
		return
	}
	at := root.child("spec", "parameters")
	checkTypedReference(at, parameters.APIGroup, parameters.Kind, parameters.Name)
	dnsLabel.ifSet(at.child("namespace"), parameters.Namespace)
	if oneOf(at.child("scope"), parameters.Scope, "Cluster", "Namespace") {
		isConsistent := (*parameters.Scope == "Namespace") == (parameters.Namespace != nil)
		at.child("namespace").refuseIf(!isConsistent, "must be set just for the scope Namespace")
	}
}

func checkIngressClassChange(at place, live, merged *networkingv1.IngressClass) {
	at.child("spec", "controller").keep(live.Spec.Controller, merged.Spec.Controller)
}

func checkNetworkPolicy(root place, policy *networkingv1.NetworkPolicy) {
	at := root.child("spec")
	checkSelector(at.child("podSelector"), &policy.Spec.PodSelector)
	eachOneOf(at.child("policyTypes"), policy.Spec.PolicyTypes, "Ingress", "Egress")
	at.child("policyTypes").refuseIf(len(policy.Spec.PolicyTypes) > 2, "must have at most 2 items")
	for i, rule := range policy.Spec.Ingress {
		checkPolicyPorts(at.child("ingress").index(i).child("ports"), rule.Ports)
		checkPeers(at.child("ingress").index(i).child("from"), rule.From)
	}
	for i, rule := range policy.Spec.Egress {
		checkPolicyPorts(at.child("egress").index(i).child("ports"), rule.Ports)
		checkPeers(at.child("egress").index(i).child("to"), rule.To)
	}
}

func checkPolicyPorts(list place, ports []networkingv1.NetworkPolicyPort) {
	for i, port := range ports {
		at := list.index(i)
		checkProtocol(at.child("protocol"), port.Protocol)
		if port.Port != nil {
			checkPortOrName(at.child("port"), *port.Port)
		}
		if port.Port != nil && port.Port.Type == intstr.Int {
			between(at.child("endPort"), port.EndPort, port.Port.IntVal, maxPort)
		} else {
			at.child("endPort").refuseIf(port.EndPort != nil, "needs a port that is a number")
		}
	}
}

func checkPeers(list place, peers []networkingv1.NetworkPolicyPeer) {
	for i, peer := range peers {
		at := list.index(i)
		checkSelector(at.child("podSelector"), peer.PodSelector)
		checkSelector(at.child("namespaceSelector"), peer.NamespaceSelector)
		hasSelector := peer.PodSelector != nil || peer.NamespaceSelector != nil
		at.refuseIf(hasSelector == (peer.IPBlock != nil), "must have either selectors or an ipBlock")
		if peer.IPBlock != nil {
			checkIPBlock(at.child("ipBlock"), peer.IPBlock)
		}
	}
}

func checkIPBlock(at place, block *networkingv1.IPBlock) {
	addressRange.required(at.child("cidr"), block.CIDR)
	addressRange.each(at.child("except"), block.Except)
	_, whole, err := netutils.ParseCIDRSloppy(block.CIDR)
	if err != nil {
		return
	}
	wholeBits, _ := whole.Mask.Size()
	for i, exception := range block.Except {
		_, part, err := netutils.ParseCIDRSloppy(exception)
		if err != nil {
			continue
		}
		partBits, _ := part.Mask.Size()
		if !whole.Contains(part.IP) || partBits <= wholeBits {
			at.child("except").index(i).refuseValue(exception, "must be a smaller range within cidr")
		}
	}
}
