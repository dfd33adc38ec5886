package validate

import (
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// kind is what the API server does with the objects of one kind in one API version. Its functions take a pointer to
// a value of goType.
type kind struct {
	goType reflect.Type
	// name is the format of metadata.name.
	name        format
	setDefaults func(object any)
	check       func(at place, object any)
	checkChange func(at place, live, merged any)
	// isPartial is set if goType lacks the tags that a strategic merge patch needs.
	isPartial bool
}

// rules are a kind's functions with their real types. Any of them may be nil.
type rules[T any] struct {
	defaults func(*T)
	check    func(place, *T)
	change   func(at place, live, merged *T)
}

func newKind[T any](name format, defaults func(*T), check func(place, *T), change func(place, *T, *T)) *kind {
	r := rules[T]{defaults: defaults, check: check, change: change}
	return &kind{
		goType:      reflect.TypeFor[T](),
		name:        name,
		setDefaults: r.setDefaults,
		check:       r.checkObject,
		checkChange: r.checkChange,
	}
}

func (r rules[T]) setDefaults(object any) {
	if typed, fits := object.(*T); fits && r.defaults != nil {
		r.defaults(typed)
	}
}

func (r rules[T]) checkObject(at place, object any) {
	if typed, fits := object.(*T); fits && r.check != nil {
		r.check(at, typed)
	}
}

func (r rules[T]) checkChange(at place, live, merged any) {
	before, _ := live.(*T)
	if after, fits := merged.(*T); fits && r.change != nil {
		r.change(at, before, after)
	}
}

// kinds has every built-in kind, by its API version and name.
var kinds = sync.OnceValue(func() map[schema.GroupVersionKind]*kind {
	withRules := map[reflect.Type]*kind{}
	for _, k := range kindsWithRules() {
		withRules[k.goType] = k
	}
	all := map[schema.GroupVersionKind]*kind{}
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		if !reflect.PointerTo(goType).Implements(reflect.TypeFor[metav1.Object]()) {
			continue
		}
		all[gvk] = withRules[goType]
		if all[gvk] == nil {
			// Only the types and the metadata of this kind are checked.
			all[gvk] = newKind[struct{}](pathSegment, nil, nil, nil)
			all[gvk].goType = goType
		}
	}
	aggregated := newKind(pathSegment, nil, checkAPIService, nil)
	aggregated.isPartial = true // Helm does not know the type either, and sends a plain merge patch.
	all[schema.FromAPIVersionAndKind("apiregistration.k8s.io/v1", "APIService")] = aggregated
	return all
})

// kindsWithRules lists, for each kind: the format of its name, its defaults, its rules, and its rules for changes.
func kindsWithRules() []*kind {
	return []*kind{
		newKind(dnsName, defaultPod, checkPod, checkPodChange),
		newKind(dnsName, defaultDeployment, checkDeployment, checkDeploymentChange),
		newKind(dnsName, defaultReplicaSet, checkReplicaSet, checkReplicaSetChange),
		newKind(dnsName, defaultDaemonSet, checkDaemonSet, checkDaemonSetChange),
		newKind(dnsName, defaultStatefulSet, checkStatefulSet, checkStatefulSetChange),
		newKind(dnsName, defaultJob, checkJob, checkJobChange),
		newKind(dnsName, defaultCronJob, checkCronJob, nil),
		newKind(dnsName, nil, checkAutoscaler, nil),
		newKind(dnsName, nil, checkAutoscalerV1, nil),
		newKind(pathSegment, nil, checkDisruptionBudget, nil),

		newKind(dnsLabel, defaultService, checkService, checkServiceChange),
		newKind(dnsName, nil, checkIngress, nil),
		newKind(dnsName, defaultIngressClass, checkIngressClass, checkIngressClassChange),
		newKind(dnsName, nil, checkNetworkPolicy, nil),

		newKind(dnsName, defaultClaim, checkClaim, checkClaimChange),
		newKind(dnsName, defaultPersistentVolume, checkPersistentVolume, checkPersistentVolumeChange),
		newKind(dnsName, defaultStorageClass, checkStorageClass, checkStorageClassChange),
		newKind(dnsName, defaultCSIDriver, checkCSIDriver, checkCSIDriverChange),

		newKind(dnsName, nil, checkConfigMap, checkConfigMapChange),
		newKind(dnsName, defaultSecret, checkSecret, checkSecretChange),
		newKind[corev1.ServiceAccount](dnsName, nil, nil, nil),
		newKind(dnsLabel, nil, checkNamespace, nil),
		newKind(dnsName, nil, checkResourceQuota, checkResourceQuotaChange),
		newKind(dnsName, defaultLimitRange, checkLimitRange, nil),
		newKind(dnsName, defaultPriorityClass, checkPriorityClass, checkPriorityClassChange),
		newKind(dnsName, nil, checkRuntimeClass, checkRuntimeClassChange),
		newKind(dnsName, nil, checkValidatingWebhooks, nil),
		newKind(dnsName, nil, checkMutatingWebhooks, nil),

		newKind(pathSegment, nil, checkRole, nil),
		newKind(pathSegment, nil, checkClusterRole, nil),
		newKind(pathSegment, defaultRoleBinding, checkRoleBinding, checkRoleBindingChange),
		newKind(pathSegment, defaultClusterRoleBinding, checkClusterRoleBinding, checkClusterRoleBindingChange),
	}
}

// kindOf returns nil for a kind that is not built in, and for a CustomResourceDefinition, which package crd validates.
func kindOf(object Object) *kind {
	apiVersion, _ := object["apiVersion"].(string)
	name, _ := object["kind"].(string)
	return kinds()[schema.FromAPIVersionAndKind(apiVersion, name)]
}
