package validate

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// checkMetadata leaves out the namespace, as the server ignores it for a cluster-scoped kind, and otherwise needs
// the namespace to exist.
func (k *kind) checkMetadata(root place, object any) {
	metadata, hasMetadata := object.(metav1.Object)
	if !hasMetadata {
		return
	}
	at := root.child("metadata")
	_, isNamedByServer := object.(*corev1.LimitRange)
	if metadata.GetName() != "" || (metadata.GetGenerateName() == "" && !isNamedByServer) {
		k.name.required(at.child("name"), metadata.GetName())
	}
	checkLabels(at.child("labels"), metadata.GetLabels())
	checkAnnotations(at.child("annotations"), metadata.GetAnnotations())
	labelKey.each(at.child("finalizers"), metadata.GetFinalizers())
	for i, owner := range metadata.GetOwnerReferences() {
		isComplete := owner.APIVersion != "" && owner.Kind != "" && owner.Name != "" && owner.UID != ""
		at.child("ownerReferences").index(i).refuseIf(!isComplete, "must have an apiVersion, a kind, a name and a uid")
	}
}

func checkLabels(at place, entries map[string]string) {
	for _, key := range sortedKeys(entries) {
		checkKey(at, labelKey, key)
		labelValue.check(at.key(key), entries[key])
	}
}

// checkKey applies a format to a key of the map at a place.
func checkKey(at place, f format, key string) {
	if !f.fits(key) {
		at.refuseValue(key, "has a key that "+f.reason)
	}
}

func checkAnnotations(at place, entries map[string]string) {
	for _, key := range sortedKeys(entries) {
		checkKey(at, labelKey, strings.ToLower(key))
	}
	at.refuseIf(apivalidation.ValidateAnnotationsSize(entries) != nil, "must not be larger than 256 KiB")
}

func checkSelector(at place, selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	checkLabels(at.child("matchLabels"), selector.MatchLabels)
	for i, expression := range selector.MatchExpressions {
		item := at.child("matchExpressions").index(i)
		labelKey.required(item.child("key"), expression.Key)
		oneOf(item.child("operator"), &expression.Operator, "In", "NotIn", "Exists", "DoesNotExist")
		checkOperands(item.child("values"), string(expression.Operator), expression.Values)
		labelValue.each(item.child("values"), expression.Values)
	}
}

// checkOperands checks the number of values in a selector's expression.
func checkOperands(at place, operator string, values []string) {
	switch operator {
	case "In", "NotIn":
		at.refuseIf(len(values) == 0, "is required with the operators In and NotIn")
	case "Exists", "DoesNotExist":
		at.refuseIf(len(values) > 0, "must be empty with the operators Exists and DoesNotExist")
	case "Gt", "Lt":
		at.refuseIf(len(values) != 1, "must have one item with the operators Gt and Lt")
	}
}

// checkPodSelector checks the selector of a workload's spec against the labels of its template.
func checkPodSelector(spec place, selector *metav1.LabelSelector, templateLabels map[string]string) {
	at := spec.child("selector")
	if !at.require(selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0) {
		return
	}
	checkSelector(at, selector)
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err == nil && !parsed.Matches(labels.Set(templateLabels)) {
		spec.child("template", "metadata", "labels").refuseValue(labels.Set(templateLabels), "must match the selector")
	}
}
