// Package kubeversion knows which APIs each version of Kubernetes serves.
package kubeversion

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pawl-dev/pawl/internal/lists"
)

// DefaultVersion is assumed of a cluster whose own is not known.
const DefaultVersion = "1.35"

// Version is one of Kubernetes 1.
type Version struct {
	Minor int
	// Full is as the API server reports it: v1.33.0.
	Full string
}

var versionText = regexp.MustCompile(`^v?1\.(\d{1,3})(\.\d{1,4}([-+][0-9A-Za-z.+-]+)?)?$`)

// ParseVersion reads 1.33, or v1.33.2-eks-1 and the like.
func ParseVersion(text string) (Version, error) {
	found := versionText.FindStringSubmatch(text)
	if found == nil {
		return Version{}, errors.New(strconv.Quote(text) + ` is not a version of Kubernetes, such as "1.33"`)
	}
	minor, _ := strconv.Atoi(found[1])
	if found[2] == "" {
		found[2] = ".0"
	}
	return Version{Minor: minor, Full: fmt.Sprintf("v1.%d%s", minor, found[2])}, nil
}

// span is the minor versions that serve a kind: from since, up to but not including until.
type span struct{ since, until int }

const never = 1 << 20

// beyondClient has what the client library has dropped, or never held. Betas that are off by default are left out.
var beyondClient = []struct {
	apiVersion, kinds string
	span
}{
	{"extensions/v1beta1", "DaemonSet Deployment NetworkPolicy PodSecurityPolicy ReplicaSet", span{0, 16}},
	{"extensions/v1beta1", "Ingress", span{0, 22}},
	{"apps/v1beta1", "Deployment StatefulSet", span{0, 16}},
	{"apps/v1beta2", "DaemonSet Deployment ReplicaSet StatefulSet", span{0, 16}},
	{"admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration", span{0, 22}},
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

// spans is by GROUP/VERSION/KIND.
var spans = sync.OnceValue(func() map[string]span {
	all := map[string]span{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		object, _ := scheme.Scheme.New(gvk)
		dated, isResource := object.(interface{ APILifecycleIntroduced() (major, minor int) })
		if isResource && (gvk.Version == "v1" || gvk.Version == "v2") && !strings.HasSuffix(gvk.Kind, "List") {
			_, since := dated.APILifecycleIntroduced()
			all[gvk.GroupVersion().String()+"/"+gvk.Kind] = span{since, never}
		}
	}
	for _, api := range beyondClient {
		for kind := range strings.FieldsSeq(api.kinds) {
			all[api.apiVersion+"/"+kind] = api.span
		}
	}
	return all
})

var groups = sync.OnceValue(func() []string {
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
	_, found := slices.BinarySearch(groups(), group)
	return found
}

// APIs returns what the version serves, as GROUP/VERSION and GROUP/VERSION/KIND.
func (v Version) APIs() []string {
	known, isKnown := apisByMinor.Get(v.Minor)
	if !isKnown {
		known = v.listAPIs()
		apisByMinor.Add(v.Minor, known)
	}
	return slices.Clone(known)
}

var apisByMinor, _ = lru.New[int, []string](16) // it fails only for a size below 1

func (v Version) listAPIs() []string {
	var apis []string
	for api, served := range spans() {
		if served.since <= v.Minor && v.Minor < served.until {
			apis = append(apis, api, api[:strings.LastIndex(api, "/")])
		}
	}
	return lists.Set(apis)
}

// Lacks says why the version does not serve a kind. It returns "" if it does, or for a kind that is not known.
func (v Version) Lacks(apiVersion, kind string) string {
	switch served, known := spans()[apiVersion+"/"+kind]; {
	case known && v.Minor >= served.until:
		return fmt.Sprintf("was removed in Kubernetes 1.%d", served.until)
	case known && v.Minor < served.since:
		return fmt.Sprintf("is served only from Kubernetes 1.%d", served.since)
	}
	return ""
}
