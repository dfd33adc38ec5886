package validate

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	strictVariableName = format{validation.IsEnvVarName,
		"must be letters, digits, '_', '-' and '.', and not start with a digit"}
	relaxedVariableName = format{validation.IsRelaxedEnvVarName, "must be printable ASCII without '='"}

	// The fields of a pod that a variable, or a file of a downward API volume, can show.
	fieldsForVariables = []string{
		"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.host", "spec.serviceAccountName",
		"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
	}
	fieldsForFiles = []string{
		"metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations",
	}
)

func variableName(at place) format {
	if at.minor() >= 32 {
		return relaxedVariableName
	}
	return strictVariableName
}

func checkEnv(list place, variables []corev1.EnvVar) {
	for i, variable := range variables {
		at := list.index(i)
		variableName(at).required(at.child("name"), variable.Name)
		source := variable.ValueFrom
		if source == nil {
			continue
		}
		at = at.child("valueFrom")
		exactlyOne(at, source, "source")
		at.refuseIf(variable.Value != "", "cannot be set together with value")
		checkFieldSelector(at.child("fieldRef"), source.FieldRef, fieldsForVariables)
		checkResourceSelector(at.child("resourceFieldRef"), source.ResourceFieldRef)
		if ref := source.ConfigMapKeyRef; ref != nil {
			dnsName.required(at.child("configMapKeyRef", "name"), ref.Name)
			dataKey.required(at.child("configMapKeyRef", "key"), ref.Key)
		}
		if ref := source.SecretKeyRef; ref != nil {
			dnsName.required(at.child("secretKeyRef", "name"), ref.Name)
			dataKey.required(at.child("secretKeyRef", "key"), ref.Key)
		}
	}
}

// sourceName is the format of a name in envFrom. The server checks it as the prefix of a name, which may end in '-'.
var sourceName = format{
	faults: func(text string) []string { return apivalidation.NameIsDNSSubdomain(text, true) },
	reason: dnsName.reason,
}

func checkEnvFrom(list place, sources []corev1.EnvFromSource) {
	for i := range sources {
		at := list.index(i)
		source := &sources[i]
		exactlyOne(at, source, "source")
		variableName(at).optional(at.child("prefix"), source.Prefix)
		if source.ConfigMapRef != nil {
			sourceName.required(at.child("configMapRef", "name"), source.ConfigMapRef.Name)
		}
		if source.SecretRef != nil {
			sourceName.required(at.child("secretRef", "name"), source.SecretRef.Name)
		}
	}
}

func checkFieldSelector(at place, selector *corev1.ObjectFieldSelector, allowed []string) {
	if selector == nil {
		return
	}
	oneOf(at.child("apiVersion"), &selector.APIVersion, "v1")
	path := at.child("fieldPath")
	parent, subscript, hasSubscript := strings.Cut(selector.FieldPath, "['")
	key, isClosed := strings.CutSuffix(subscript, "']")
	switch {
	case hasSubscript && isClosed && parent == "metadata.labels":
		labelKey.check(path, key)
	case hasSubscript && isClosed && parent == "metadata.annotations":
		labelKey.check(path, strings.ToLower(key))
	default:
		oneOf(path, &selector.FieldPath, allowed...)
	}
}

func checkResourceSelector(at place, selector *corev1.ResourceFieldSelector) {
	if selector == nil {
		return
	}
	_, name, _ := strings.Cut(selector.Resource, ".")
	if !isHugePages(corev1.ResourceName(name)) {
		oneOf(at.child("resource"), &selector.Resource, "limits.cpu", "limits.memory", "limits.ephemeral-storage",
			"requests.cpu", "requests.memory", "requests.ephemeral-storage")
	}
	if selector.Divisor.IsZero() {
		return
	}
	divisor := selector.Divisor.String()
	if name == "cpu" {
		oneOf(at.child("divisor"), &divisor, "1m", "1")
		return
	}
	oneOf(at.child("divisor"), &divisor,
		"1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")
}
