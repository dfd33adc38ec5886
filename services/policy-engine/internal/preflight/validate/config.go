package validate

import (
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
)

// maxUserPriority is the highest priority of a class that is not Kubernetes' own.
const maxUserPriority = 1_000_000_000

// checkData checks the keys of a ConfigMap's or a Secret's map, and returns the size of its contents.
func checkData[T string | []byte](at place, data map[string]T) int {
	size := 0
	for _, key := range sortedKeys(data) {
		checkKey(at, dataKey, key)
		size += len(data[key])
	}
	return size
}

func checkConfigMap(at place, configMap *corev1.ConfigMap) {
	size := checkData(at.child("data"), configMap.Data) + checkData(at.child("binaryData"), configMap.BinaryData)
	at.child("data").refuseIf(size > corev1.MaxSecretSize, "must not be larger than 1 MiB")
	for _, key := range sortedKeys(configMap.BinaryData) {
		_, isInData := configMap.Data[key]
		at.child("binaryData").key(key).refuseIf(isInData, "must not be in data too")
	}
}

func checkConfigMapChange(at place, live, merged *corev1.ConfigMap) {
	if valueOf(live.Immutable) {
		at.child("immutable").keep(live.Immutable, merged.Immutable)
		at.child("data").keep(live.Data, merged.Data)
		at.child("binaryData").keep(live.BinaryData, merged.BinaryData)
	}
}

// defaultSecret also moves stringData into data, as the server does.
func defaultSecret(secret *corev1.Secret) {
	fill(&secret.Type, corev1.SecretTypeOpaque)
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	for key, text := range secret.StringData {
		data[key] = []byte(text)
	}
	secret.Data = data
	secret.StringData = nil
}

func checkSecret(root place, secret *corev1.Secret) {
	at := root.child("data")
	size := checkData(at, secret.Data)
	at.refuseIf(size > corev1.MaxSecretSize, "must not be larger than 1 MiB")
	has := func(key string) bool {
		_, isPresent := secret.Data[key]
		return isPresent
	}
	switch secret.Type {
	case corev1.SecretTypeTLS:
		at.key(corev1.TLSCertKey).require(has(corev1.TLSCertKey))
		at.key(corev1.TLSPrivateKeyKey).require(has(corev1.TLSPrivateKeyKey))
	case corev1.SecretTypeBasicAuth:
		at.refuseIf(!has("username") && !has("password"), "must have a username or a password")
	case corev1.SecretTypeSSHAuth:
		at.key(corev1.SSHAuthPrivateKey).require(len(secret.Data[corev1.SSHAuthPrivateKey]) > 0)
	case corev1.SecretTypeDockerConfigJson:
		checkJSONKey(at, secret, corev1.DockerConfigJsonKey)
	case corev1.SecretTypeDockercfg:
		checkJSONKey(at, secret, corev1.DockerConfigKey)
	case corev1.SecretTypeServiceAccountToken:
		account := secret.Annotations[corev1.ServiceAccountNameKey]
		root.child("metadata", "annotations").key(corev1.ServiceAccountNameKey).require(account != "")
	}
}

func checkJSONKey(data place, secret *corev1.Secret, key string) {
	content, isPresent := secret.Data[key]
	if data.key(key).require(isPresent) && json.Unmarshal(content, &Object{}) != nil {
		data.key(key).refuseValue(string(content), "must be a JSON object")
	}
}

func checkSecretChange(at place, live, merged *corev1.Secret) {
	at.child("type").keep(live.Type, merged.Type)
	if !valueOf(live.Immutable) {
		return
	}
	at.child("immutable").keep(live.Immutable, merged.Immutable)
	at.child("data").keep(asTexts(live.Data), asTexts(merged.Data))
}

func asTexts(data map[string][]byte) map[string]string {
	texts := map[string]string{}
	for key, content := range data {
		texts[key] = string(content)
	}
	return texts
}

func checkNamespace(root place, namespace *corev1.Namespace) {
	if root.report.isUpdate {
		return // The server keeps the finalizers that the namespace has.
	}
	for i, finalizer := range namespace.Spec.Finalizers {
		at := root.child("spec", "finalizers").index(i)
		labelKey.check(at, string(finalizer))
		if !strings.Contains(string(finalizer), "/") {
			oneOf(at, &finalizer, "kubernetes", "orphan", "foregroundDeletion")
		}
	}
}

func defaultPriorityClass(class *schedulingv1.PriorityClass) {
	fillPointer(&class.PreemptionPolicy, corev1.PreemptLowerPriority)
}

func checkPriorityClass(at place, class *schedulingv1.PriorityClass) {
	oneOf(at.child("preemptionPolicy"), class.PreemptionPolicy, "PreemptLowerPriority", "Never")
	if class.Name == "system-node-critical" || class.Name == "system-cluster-critical" {
		return
	}
	at.child("metadata", "name").refuseIf(strings.HasPrefix(class.Name, "system-"), "must not start with system-")
	if class.Value > maxUserPriority {
		at.child("value").refuseValue(class.Value, "must be at most 1000000000")
	}
}

func checkPriorityClassChange(at place, live, merged *schedulingv1.PriorityClass) {
	at.child("value").keep(live.Value, merged.Value)
	at.child("preemptionPolicy").keep(live.PreemptionPolicy, merged.PreemptionPolicy)
}

func checkRuntimeClass(at place, class *nodev1.RuntimeClass) {
	dnsLabel.required(at.child("handler"), class.Handler)
	checkAmounts(at.child("overhead", "podFixed"), valueOf(class.Overhead).PodFixed, containerResources)
	checkLabels(at.child("scheduling", "nodeSelector"), valueOf(class.Scheduling).NodeSelector)
	checkTolerations(at.child("scheduling", "tolerations"), valueOf(class.Scheduling).Tolerations)
}

func checkRuntimeClassChange(at place, live, merged *nodev1.RuntimeClass) {
	at.child("handler").keep(live.Handler, merged.Handler)
}
