package validate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

var (
	containerResources = []string{"cpu", "memory", "ephemeral-storage"}
	// countedResources are the objects that a quota can count without a prefix.
	countedResources = []string{
		"pods", "resourcequotas", "services", "replicationcontrollers", "secrets", "configmaps",
		"persistentvolumeclaims", "services.nodeports", "services.loadbalancers",
	}
	quotaResources = slices.Concat(containerResources, countedResources, []string{
		"requests.cpu", "requests.memory", "requests.storage", "requests.ephemeral-storage",
		"limits.cpu", "limits.memory", "limits.ephemeral-storage",
	})
)

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// isExtended reports whether a resource is not one of Kubernetes' own, as a GPU is not.
func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), "kubernetes.io/")
}

// checkAmounts checks a list of resources. standard has the names that need no domain in front.
func checkAmounts(at place, amounts corev1.ResourceList, standard []string) {
	for _, name := range sortedKeys(amounts) {
		checkKey(at, labelKey, string(name))
		item := at.key(string(name))
		needsNoList := strings.Contains(string(name), "/") || strings.Contains(string(name), "hugepages-")
		if !needsNoList && !slices.Contains(standard, string(name)) {
			item.refuseUnknown(Problem{Reason: "is not a standard resource, so it needs a domain in front"})
		}
		amount := amounts[name]
		if amount.Sign() < 0 {
			item.refuseValue(amount.String(), "must not be negative")
		}
		isCounted := slices.Contains(countedResources, string(name)) ||
			(isExtended(name) && !strings.HasPrefix(string(name), "requests."))
		if isCounted && amount.MilliValue()%1000 != 0 {
			item.refuseValue(amount.String(), "must be a whole number")
		}
	}
}

func checkResources(at place, resources corev1.ResourceRequirements) {
	checkAmounts(at.child("limits"), resources.Limits, containerResources)
	checkAmounts(at.child("requests"), resources.Requests, containerResources)
	checkNotAbove(at.child("requests"), resources.Requests, resources.Limits, "its limit")
	for _, name := range sortedKeys(resources.Requests) {
		limit, hasLimit := resources.Limits[name]
		if isExtended(name) || isHugePages(name) {
			isEqual := hasLimit && limit.Equal(resources.Requests[name])
			at.child("requests").key(string(name)).refuseIf(!isEqual, "needs a limit of the same amount")
		}
	}
	all := withMissingFrom(resources.Requests, resources.Limits)
	if slices.ContainsFunc(sortedKeys(all), isHugePages) {
		_, hasCPU := all[corev1.ResourceCPU]
		_, hasMemory := all[corev1.ResourceMemory]
		at.refuseIf(!hasCPU && !hasMemory, "needs cpu or memory beside huge pages")
	}
}

// checkNotAbove reports each amount that is more than the bound for its resource. boundName names the bounds.
func checkNotAbove(at place, amounts, bounds corev1.ResourceList, boundName string) {
	for _, name := range sortedKeys(amounts) {
		amount := roundedUp(amounts[name])
		bound, hasBound := bounds[name]
		if hasBound && amount.Cmp(roundedUp(bound)) > 0 {
			value := fmt.Sprintf("%s of %s", amount.String(), bound.String())
			at.key(string(name)).refuseValue(value, "must not be more than "+boundName)
		}
	}
}

// roundedUp returns an amount in whole thousandths, as the server stores it.
func roundedUp(amount resource.Quantity) resource.Quantity {
	rounded := amount.DeepCopy()
	rounded.RoundUp(resource.Milli)
	return rounded
}

func checkResourceQuota(at place, quota *corev1.ResourceQuota) {
	spec := at.child("spec")
	checkAmounts(spec.child("hard"), quota.Spec.Hard, append(slices.Clip(quotaResources), "storage"))
	for i, scope := range quota.Spec.Scopes {
		checkQuotaScope(spec.child("scopes").index(i), scope, quota.Spec.Hard)
	}
	has := func(scope corev1.ResourceQuotaScope) bool { return slices.Contains(quota.Spec.Scopes, scope) }
	conflicts := (has("BestEffort") && has("NotBestEffort")) || (has("Terminating") && has("NotTerminating"))
	spec.child("scopes").refuseIf(conflicts, "must not have a scope and its opposite")
	for i, expression := range valueOf(quota.Spec.ScopeSelector).MatchExpressions {
		item := spec.child("scopeSelector", "matchExpressions").index(i)
		checkQuotaScope(item.child("scopeName"), expression.ScopeName, quota.Spec.Hard)
		oneOf(item.child("operator"), &expression.Operator, "In", "NotIn", "Exists", "DoesNotExist")
		checkOperands(item.child("values"), string(expression.Operator), expression.Values)
	}
}

func checkQuotaScope(at place, scope corev1.ResourceQuotaScope, hard corev1.ResourceList) {
	isKnown := oneOf(at, &scope, "Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "PriorityClass",
		"CrossNamespacePodAffinity", "VolumeAttributesClass")
	if !isKnown || scope == corev1.ResourceQuotaScopeVolumeAttributesClass {
		return
	}
	covered := []string{"pods"}
	if scope != corev1.ResourceQuotaScopeBestEffort {
		covered = append(covered, "cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
	}
	for _, name := range sortedKeys(hard) {
		if slices.Contains(quotaResources, string(name)) && !slices.Contains(covered, string(name)) {
			at.refuseValue(name, "does not apply to every resource in spec.hard")
		}
	}
}

func checkResourceQuotaChange(at place, live, merged *corev1.ResourceQuota) {
	at.child("spec", "scopes").keep(asSet(live.Spec.Scopes), asSet(merged.Spec.Scopes))
}

func asSet[T ~string](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

func defaultLimitRange(limitRange *corev1.LimitRange) {
	for i := range limitRange.Spec.Limits {
		limit := &limitRange.Spec.Limits[i]
		if limit.Type == corev1.LimitTypeContainer {
			limit.Default = withMissingFrom(limit.Default, limit.Max)
			limit.DefaultRequest = withMissingFrom(limit.DefaultRequest, withMissingFrom(limit.Default, limit.Min))
		}
	}
}

func checkLimitRange(root place, limitRange *corev1.LimitRange) {
	types := seen{}
	for i, limit := range limitRange.Spec.Limits {
		at := root.child("spec", "limits").index(i)
		labelKey.required(at.child("type"), string(limit.Type))
		if !strings.Contains(string(limit.Type), "/") {
			oneOf(at.child("type"), &limit.Type, "Pod", "Container", "PersistentVolumeClaim")
		}
		types.unique(at.child("type"), string(limit.Type))
		switch limit.Type {
		case corev1.LimitTypePod:
			at.refuseIf(len(limit.Default)+len(limit.DefaultRequest) > 0, "cannot have defaults for the type Pod")
		case corev1.LimitTypePersistentVolumeClaim:
			_, hasStorage := withMissingFrom(limit.Min, limit.Max)[corev1.ResourceStorage]
			at.refuseIf(!hasStorage, "needs a min or a max for storage")
		}
		checkLimitNames(at, limit)
		checkNotAbove(at.child("min"), limit.Min, limit.Max, "max")
		checkNotAbove(at.child("min"), limit.Min, limit.Default, "default")
		checkNotAbove(at.child("min"), limit.Min, limit.DefaultRequest, "defaultRequest")
		checkNotAbove(at.child("default"), limit.Default, limit.Max, "max")
		checkNotAbove(at.child("defaultRequest"), limit.DefaultRequest, limit.Max, "max")
		checkNotAbove(at.child("defaultRequest"), limit.DefaultRequest, limit.Default, "default")
		for _, name := range sortedKeys(limit.MaxLimitRequestRatio) {
			if ratio := limit.MaxLimitRequestRatio[name]; ratio.CmpInt64(1) < 0 {
				at.child("maxLimitRequestRatio").key(string(name)).refuseValue(ratio.String(), "must be at least 1")
			}
		}
	}
}

// checkLimitNames checks only the names of a limit's resources, because the server accepts any amounts there.
func checkLimitNames(at place, limit corev1.LimitRangeItem) {
	standard := containerResources
	if limit.Type != corev1.LimitTypePod && limit.Type != corev1.LimitTypeContainer {
		standard = append(slices.Clip(quotaResources), "storage")
	}
	named := corev1.ResourceList{}
	all := []corev1.ResourceList{limit.Min, limit.Max, limit.Default, limit.DefaultRequest, limit.MaxLimitRequestRatio}
	for _, amounts := range all {
		for name := range amounts {
			named[name] = resource.Quantity{}
		}
	}
	checkAmounts(at, named, standard)
}
