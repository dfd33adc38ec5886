package kubeversion

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pawl-dev/pawl/internal/lists"
)

// span is the minor versions that serve a kind: from since, up to but not including until.
type span struct{ since, until int }

// never is the until of a kind that has not been removed.
const never = 1 << 20

// extraAPIs has the APIs that cannot be read from client-go: removed betas, and groups that client-go lacks. Betas that
// are off by default are left out.
var extraAPIs = []struct {
	apiVersion string
	// kinds are separated by spaces.
	kinds  string
	served span
}{
	{"extensions/v1beta1", "DaemonSet Deployment NetworkPolicy PodSecurityPolicy ReplicaSet", span{0, 16}},
	{"extensions/v1beta1", "Ingress", span{0, 22}},
	{"apps/v1beta1", "Deployment StatefulSet", span{0, 16}},
	{"apps/v1beta2", "DaemonSet Deployment ReplicaSet StatefulSet", span{0, 16}},
	{"admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration", span{0, 22}},
	{"admissionregistration.k8s.io/v1beta1", "ValidatingWebhookConfiguration", span{0, 22}},
	{"apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", span{0, 22}},
	{"apiextensions.k8s.io/v1", "CustomResourceDefinition", span{16, never}},
	{"apiregistration.k8s.io/v1beta1", "APIService", span{0, 22}},
	{"apiregistration.k8s.io/v1", "APIService", span{0, never}},
	{"certificates.k8s.io/v1beta1", "CertificateSigningRequest", span{0, 22}},
	{"coordination.k8s.io/v1beta1", "Lease", span{0, 22}},
	{"networking.k8s.io/v1beta1", "Ingress", span{14, 22}},
	{"networking.k8s.io/v1beta1", "IngressClass", span{18, 22}},
	{"rbac.authorization.k8s.io/v1beta1", "ClusterRole ClusterRoleBinding Role RoleBinding", span{0, 22}},
	{"scheduling.k8s.io/v1beta1", "PriorityClass", span{0, 22}},
	{"storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", span{0, 22}},
	{"storage.k8s.io/v1beta1", "CSIStorageCapacity", span{21, 27}},
	{"batch/v1beta1", "CronJob", span{0, 25}},
	{"discovery.k8s.io/v1beta1", "EndpointSlice", span{17, 25}},
	{"events.k8s.io/v1beta1", "Event", span{0, 25}},
	{"autoscaling/v2beta1", "HorizontalPodAutoscaler", span{0, 25}},
	{"autoscaling/v2beta2", "HorizontalPodAutoscaler", span{12, 26}},
	{"policy/v1beta1", "PodDisruptionBudget PodSecurityPolicy", span{0, 25}},
	{"node.k8s.io/v1beta1", "RuntimeClass", span{14, 25}},
	{"flowcontrol.apiserver.k8s.io/v1beta1", "FlowSchema PriorityLevelConfiguration", span{20, 26}},
	{"flowcontrol.apiserver.k8s.io/v1beta2", "FlowSchema PriorityLevelConfiguration", span{23, 29}},
	{"flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema PriorityLevelConfiguration", span{26, 32}},
}

// spans returns the span of each built-in kind, by GROUP/VERSION/KIND.
var spans = sync.OnceValue(func() map[string]span {
	all := map[string]span{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		object, _ := scheme.Scheme.New(gvk)
		dated, isResource := object.(interface{ APILifecycleIntroduced() (major, minor int) })
		isStable := gvk.Version == "v1" || gvk.Version == "v2"
		if isResource && isStable && !strings.HasSuffix(gvk.Kind, "List") {
			_, since := dated.APILifecycleIntroduced()
			all[gvk.GroupVersion().String()+"/"+gvk.Kind] = span{since: since, until: never}
		}
	}
	for _, api := range extraAPIs {
		for kind := range strings.FieldsSeq(api.kinds) {
			all[api.apiVersion+"/"+kind] = api.served
		}
	}
	return all
})

// builtInGroups returns the sorted names of Kubernetes' own API groups. The core group appears as "v1".
var builtInGroups = sync.OnceValue(func() []string {
	var names []string
	for api := range spans() {
		group, _, _ := strings.Cut(api, "/")
		names = append(names, group)
	}
	return lists.Set(names)
})

// IsBuiltIn reports whether an API's group is one of Kubernetes' own.
func IsBuiltIn(apiVersion string) bool {
	group, _, _ := strings.Cut(apiVersion, "/")
	_, found := slices.BinarySearch(builtInGroups(), group)
	return found
}

// IsOffByDefault reports whether a kind is in an alpha or beta API of Kubernetes' own that a cluster serves only if it
// has been told to.
func IsOffByDefault(apiVersion, kind string) bool {
	_, version, _ := strings.Cut(apiVersion, "/")
	isStable := !strings.Contains(version, "alpha") && !strings.Contains(version, "beta")
	if isStable || !IsBuiltIn(apiVersion) {
		return false
	}
	_, isServedByDefault := spans()[apiVersion+"/"+kind]
	return !isServedByDefault
}

// APIs returns the APIs that the version serves, as both GROUP/VERSION and GROUP/VERSION/KIND.
func (v Version) APIs() []string {
	apis, isCached := apisByMinor.Get(v.Minor)
	if !isCached {
		apis = v.listAPIs()
		apisByMinor.Add(v.Minor, apis)
	}
	return slices.Clone(apis)
}

// apisByMinor caches the results of listAPIs.
var apisByMinor, _ = lru.New[int, []string](16) // It fails only for a size below 1.

func (v Version) listAPIs() []string {
	var apis []string
	for api, served := range spans() {
		if served.since <= v.Minor && v.Minor < served.until {
			groupVersion := api[:strings.LastIndex(api, "/")]
			apis = append(apis, api, groupVersion)
		}
	}
	return lists.Set(apis)
}

// WhyNotServed says why the version does not serve a kind, in words that follow the name of the API. It returns "" for
// a kind that is served, and for a kind that is not known.
func (v Version) WhyNotServed(apiVersion, kind string) string {
	served, isKnown := spans()[apiVersion+"/"+kind]
	switch {
	case isKnown && v.Minor >= served.until:
		return fmt.Sprintf("was removed in Kubernetes 1.%d", served.until)
	case isKnown && v.Minor < served.since:
		return fmt.Sprintf("is served only from Kubernetes 1.%d", served.since)
	}
	return ""
}
