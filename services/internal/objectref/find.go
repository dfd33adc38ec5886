package objectref

import (
	"cmp"
	"slices"
	"strings"
)

// Find returns the references that an object makes, apart from those that are marked optional. defaultNamespace is
// where the object goes if it names no namespace.
func Find[N Node[N]](object N, defaultNamespace string) []Reference {
	f := &finder[N]{namespace: namespaceOf(object, defaultNamespace)}
	root := field[N]{node: object}
	if keys, isWorkload := PodTemplatePath(object.Text("kind")); isWorkload {
		f.findInPod(root.get(keys...).get("spec"))
		return f.found
	}
	spec := root.get("spec")
	switch groupKind(object) {
	case Service:
		f.findInService(spec)
	case "Ingress.networking.k8s.io", "Ingress.extensions":
		f.findInIngress(root)
	case "HTTPRoute.gateway.networking.k8s.io", "GRPCRoute.gateway.networking.k8s.io",
		"TLSRoute.gateway.networking.k8s.io", "TCPRoute.gateway.networking.k8s.io",
		"UDPRoute.gateway.networking.k8s.io":
		f.findInRoutes(spec.items("rules"), "backendRefs")
	case "IngressRoute.traefik.io", "IngressRouteTCP.traefik.io", "IngressRouteUDP.traefik.io",
		"IngressRoute.traefik.containo.us", "HTTPProxy.projectcontour.io":
		f.findInRoutes(spec.items("routes"), "services")
	case "Route.route.openshift.io":
		f.addBackend(spec.get("to"))
	case "APIService.apiregistration.k8s.io":
		f.addBackend(spec.get("service"))
	case "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
		"MutatingWebhookConfiguration.admissionregistration.k8s.io":
		for _, webhook := range root.items("webhooks") {
			f.addBackend(webhook.get("clientConfig", "service"))
		}
	case "HorizontalPodAutoscaler.autoscaling", "ScaledObject.keda.sh":
		f.addWorkload(spec.get("scaleTargetRef"))
	case "VerticalPodAutoscaler.autoscaling.k8s.io":
		f.addWorkload(spec.get("targetRef"))
	case "ServiceMonitor.monitoring.coreos.com", "VMServiceScrape.operator.victoriametrics.com":
		f.findInMonitor(spec, Service, "endpoints")
	case "PodMonitor.monitoring.coreos.com", "VMPodScrape.operator.victoriametrics.com":
		f.findInMonitor(spec, Pod, "podMetricsEndpoints")
	case "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
		f.findInBinding(root)
	}
	return f.found
}

// finder collects the references of one object.
type finder[N Node[N]] struct {
	namespace string
	found     []Reference
}

// add records a reference, unless the field names nothing. The target's namespace defaults to the object's own.
func (f *finder[N]) add(at field[N], target Target) {
	if target.Name == "" && len(target.Labels) == 0 {
		return
	}
	target.Namespace = cmp.Or(target.Namespace, f.namespace)
	f.found = append(f.found, Reference{Field: at.path, Target: target})
}

func (f *finder[N]) findInPod(spec field[N]) {
	// Kubernetes gives every namespace the default account.
	if account := spec.get("serviceAccountName"); account.text() != "default" {
		f.add(account, Target{Kind: ServiceAccount, Name: account.text()})
	}
	for _, volume := range spec.items("volumes") {
		claim := volume.get("persistentVolumeClaim")
		f.add(claim, Target{Kind: Claim, Name: claim.text("claimName")})
		for _, source := range append(volume.items("projected", "sources"), volume) {
			f.addData(source.get("secret"), Secret)
			f.addData(source.get("configMap"), ConfigMap)
		}
	}
	for _, container := range slices.Concat(spec.items("initContainers"), spec.items("containers")) {
		for _, variable := range container.items("env") {
			f.addData(variable.get("valueFrom", "secretKeyRef"), Secret)
			f.addData(variable.get("valueFrom", "configMapKeyRef"), ConfigMap)
		}
		for _, source := range container.items("envFrom") {
			f.addData(source.get("secretRef"), Secret)
			f.addData(source.get("configMapRef"), ConfigMap)
		}
	}
}

// addData records a pod's use of a Secret or a ConfigMap: of one key, of the keys under items, or of the whole.
func (f *finder[N]) addData(source field[N], kind string) {
	if source.text("optional") == "true" {
		return
	}
	name := cmp.Or(source.text("name"), source.text("secretName"))
	uses := source.items("items")
	if len(uses) == 0 {
		uses = append(uses, source)
	}
	for _, use := range uses {
		f.add(use, Target{Kind: kind, Name: name, Part: use.text("key")})
	}
}

func (f *finder[N]) findInService(spec field[N]) {
	selector := spec.get("selector")
	pods := Target{Kind: Pod, Labels: labelsIn(selector.node)}
	f.add(selector, pods)
	for _, port := range spec.items("ports") {
		// A pod may listen on a number that it does not declare, so only a name can be missed.
		if target := port.get("targetPort"); IsPortName(target.text()) {
			f.add(target, Target{Kind: Pod, Labels: pods.Labels, Part: target.text()})
		}
	}
}

func (f *finder[N]) findInIngress(ingress field[N]) {
	spec := ingress.get("spec")
	backends := []field[N]{spec.get("defaultBackend"), spec.get("backend")}
	for _, rule := range spec.items("rules") {
		for _, path := range rule.items("http", "paths") {
			backends = append(backends, path.get("backend"))
		}
	}
	for _, backend := range backends {
		port := backend.get("service", "port")
		f.add(backend, Target{
			Kind: Service,
			Name: cmp.Or(backend.text("service", "name"), backend.text("serviceName")),
			Part: cmp.Or(port.text("name"), port.text("number"), backend.text("servicePort")),
		})
	}
	asksForCertificate := func(key string) bool {
		return strings.HasPrefix(key, "cert-manager.io/") || key == "kubernetes.io/tls-acme"
	}
	if slices.ContainsFunc(ingress.node.Get("metadata", "annotations").Keys(), asksForCertificate) {
		return
	}
	for _, tls := range spec.items("tls") {
		f.add(tls, Target{Kind: Secret, Name: tls.text("secretName")})
	}
}

func (f *finder[N]) findInRoutes(routes []field[N], backendsKey string) {
	for _, route := range routes {
		for _, backend := range route.items(backendsKey) {
			f.addBackend(backend)
		}
	}
}

// addBackend records a field that has a name, and may have a kind, a namespace and a port, if it names a Service.
func (f *finder[N]) addBackend(backend field[N]) {
	if cmp.Or(backend.text("kind"), Service) != Service {
		return
	}
	f.add(backend, Target{
		Kind:      Service,
		Namespace: backend.text("namespace"),
		Name:      backend.text("name"),
		Part:      backend.text("port"),
	})
}

// addWorkload records an autoscaler's target. Only KEDA lets the kind be left out.
func (f *finder[N]) addWorkload(target field[N]) {
	f.add(target, Target{Kind: cmp.Or(target.text("kind"), "Deployment"), Name: target.text("name")})
}

// findInMonitor records the ports that a monitor scrapes. It skips a selector that has expressions.
func (f *finder[N]) findInMonitor(spec field[N], kind, endpointsKey string) {
	if len(spec.items("selector", "matchExpressions")) > 0 {
		return
	}
	labels := labelsIn(spec.node.Get("selector", "matchLabels"))
	var namespaces []string
	for _, name := range spec.items("namespaceSelector", "matchNames") {
		namespaces = append(namespaces, name.text())
	}
	if namespaces == nil {
		namespaces = []string{f.namespace}
	}
	for _, namespace := range namespaces {
		for _, endpoint := range spec.items(endpointsKey) {
			f.add(endpoint, Target{Kind: kind, Namespace: namespace, Labels: labels, Part: endpoint.text("port")})
		}
	}
}

func (f *finder[N]) findInBinding(binding field[N]) {
	if role := binding.get("roleRef"); role.text("kind") == "Role" {
		f.add(role, Target{Kind: "Role", Name: role.text("name")})
	}
	for _, subject := range binding.items("subjects") {
		if subject.text("kind") == ServiceAccount && subject.text("name") != "default" {
			account := Target{Kind: ServiceAccount, Namespace: subject.text("namespace"), Name: subject.text("name")}
			f.add(subject, account)
		}
	}
}
