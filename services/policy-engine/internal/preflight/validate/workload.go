package validate

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// checkLastingPods checks the selector and the template of a workload whose pods run until they are replaced.
func checkLastingPods(spec place, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec, claimed []string) {
	checkPodSelector(spec, selector, template.Labels)
	checkPodTemplate(spec.child("template"), template, claimed)
	pod := spec.child("template", "spec")
	if policy := template.Spec.RestartPolicy; policy == "Never" || policy == "OnFailure" {
		pod.child("restartPolicy").refuseValue(policy, "must be Always")
	}
	pod.child("activeDeadlineSeconds").refuseIf(template.Spec.ActiveDeadlineSeconds != nil, "is only for Jobs and Pods")
}

func defaultDeployment(deployment *appsv1.Deployment) {
	spec := &deployment.Spec
	defaultPodSpec(&spec.Template.Spec)
	fillPointer(&spec.ProgressDeadlineSeconds, 600)
	fill(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fillPointer(&spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		fillPointer(&spec.Strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
		fillPointer(&spec.Strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
	}
}

func checkDeployment(root place, deployment *appsv1.Deployment) {
	at := root.child("spec")
	spec := &deployment.Spec
	checkLastingPods(at, spec.Selector, &spec.Template, nil)
	atLeast(at.child("replicas"), spec.Replicas, 0)
	atLeast(at.child("minReadySeconds"), &spec.MinReadySeconds, 0)
	atLeast(at.child("revisionHistoryLimit"), spec.RevisionHistoryLimit, 0)
	if deadline := *spec.ProgressDeadlineSeconds; deadline <= spec.MinReadySeconds {
		at.child("progressDeadlineSeconds").refuseValue(deadline, "must be more than minReadySeconds")
	}

	oneOf(at.child("strategy", "type"), &spec.Strategy.Type, "RollingUpdate", "Recreate")
	rolling := at.child("strategy", "rollingUpdate")
	update := spec.Strategy.RollingUpdate
	switch spec.Strategy.Type {
	case appsv1.RecreateDeploymentStrategyType:
		rolling.refuseIf(update != nil, "must be absent with the type Recreate, in the chart and in the live object")
	case appsv1.RollingUpdateDeploymentStrategyType:
		checkShare(rolling.child("maxUnavailable"), update.MaxUnavailable)
		checkCountOrPercent(rolling.child("maxSurge"), update.MaxSurge)
		isStuck := amountOf(update.MaxUnavailable) == 0 && amountOf(update.MaxSurge) == 0
		rolling.refuseIf(isStuck, "cannot have 0 for both maxUnavailable and maxSurge")
	}
}

func checkDeploymentChange(at place, live, merged *appsv1.Deployment) {
	at.child("spec", "selector").keep(live.Spec.Selector, merged.Spec.Selector)
}

func defaultReplicaSet(set *appsv1.ReplicaSet) {
	defaultPodSpec(&set.Spec.Template.Spec)
}

func checkReplicaSet(root place, set *appsv1.ReplicaSet) {
	at := root.child("spec")
	checkLastingPods(at, set.Spec.Selector, &set.Spec.Template, nil)
	atLeast(at.child("replicas"), set.Spec.Replicas, 0)
	atLeast(at.child("minReadySeconds"), &set.Spec.MinReadySeconds, 0)
}

func checkReplicaSetChange(at place, live, merged *appsv1.ReplicaSet) {
	at.child("spec", "selector").keep(live.Spec.Selector, merged.Spec.Selector)
}

func defaultDaemonSet(set *appsv1.DaemonSet) {
	defaultPodSpec(&set.Spec.Template.Spec)
	strategy := &set.Spec.UpdateStrategy
	fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		fillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
}

func checkDaemonSet(root place, set *appsv1.DaemonSet) {
	at := root.child("spec")
	spec := &set.Spec
	checkLastingPods(at, spec.Selector, &spec.Template, nil)
	atLeast(at.child("minReadySeconds"), &spec.MinReadySeconds, 0)
	atLeast(at.child("revisionHistoryLimit"), spec.RevisionHistoryLimit, 0)
	oneOf(at.child("updateStrategy", "type"), &spec.UpdateStrategy.Type, "RollingUpdate", "OnDelete")
	if spec.UpdateStrategy.Type != appsv1.RollingUpdateDaemonSetStrategyType {
		return
	}
	rolling := at.child("updateStrategy", "rollingUpdate")
	update := spec.UpdateStrategy.RollingUpdate
	checkShare(rolling.child("maxUnavailable"), update.MaxUnavailable)
	checkShare(rolling.child("maxSurge"), update.MaxSurge)
	unavailable := amountOf(update.MaxUnavailable)
	surge := amountOf(update.MaxSurge)
	areValid := unavailable >= 0 && surge >= 0
	isEither := (unavailable == 0) != (surge == 0)
	rolling.refuseIf(areValid && !isEither, "must have 0 for just one of maxUnavailable and maxSurge")
}

func checkDaemonSetChange(at place, live, merged *appsv1.DaemonSet) {
	at.child("spec", "selector").keep(live.Spec.Selector, merged.Spec.Selector)
}

func defaultStatefulSet(set *appsv1.StatefulSet) {
	spec := &set.Spec
	defaultPodSpec(&spec.Template.Spec)
	fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	if spec.UpdateStrategy.Type == "" {
		spec.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fillPointer(&spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	for i := range spec.VolumeClaimTemplates {
		template := &spec.VolumeClaimTemplates[i]
		defaultClaim(template)
		template.TypeMeta = metav1.TypeMeta{}
		fill(&template.Status.Phase, corev1.ClaimPending)
	}
}

func checkStatefulSet(root place, set *appsv1.StatefulSet) {
	at := root.child("spec")
	spec := &set.Spec
	var claimed []string
	for _, template := range spec.VolumeClaimTemplates {
		claimed = append(claimed, template.Name)
	}
	checkLastingPods(at, spec.Selector, &spec.Template, claimed)
	if !root.report.isUpdate {
		// The server spares an existing StatefulSet these rules, because the fields cannot change.
		dnsLabel.optional(root.child("metadata", "name"), set.Name)
		dnsLabel.optional(at.child("serviceName"), spec.ServiceName)
		for i := range spec.VolumeClaimTemplates {
			item := at.child("volumeClaimTemplates").index(i)
			dnsLabel.required(item.child("metadata", "name"), claimed[i])
			checkClaimSpec(item.child("spec"), &spec.VolumeClaimTemplates[i].Spec)
		}
	}
	atLeast(at.child("replicas"), spec.Replicas, 0)
	atLeast(at.child("minReadySeconds"), &spec.MinReadySeconds, 0)
	atLeast(at.child("ordinals", "start"), new(valueOf(spec.Ordinals).Start), 0)
	oneOf(at.child("podManagementPolicy"), &spec.PodManagementPolicy, "OrderedReady", "Parallel")
	if policy := spec.PersistentVolumeClaimRetentionPolicy; policy != nil {
		retention := at.child("persistentVolumeClaimRetentionPolicy")
		oneOf(retention.child("whenDeleted"), &policy.WhenDeleted, "", "Retain", "Delete")
		oneOf(retention.child("whenScaled"), &policy.WhenScaled, "", "Retain", "Delete")
	}
	checkStatefulSetStrategy(at.child("updateStrategy"), spec.UpdateStrategy)
}

func checkStatefulSetStrategy(at place, strategy appsv1.StatefulSetUpdateStrategy) {
	types := []string{"RollingUpdate", "OnDelete"}
	if at.minor() >= 35 {
		types = append(types, "Recreate")
	}
	oneOf(at.child("type"), &strategy.Type, types...)
	if strategy.RollingUpdate == nil {
		return
	}
	isOnDelete := strategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	rolling := at.child("rollingUpdate")
	rolling.refuseIf(isOnDelete, "must be absent with the type OnDelete, in the chart and in the live object")
	atLeast(rolling.child("partition"), strategy.RollingUpdate.Partition, 0)
}

func checkStatefulSetChange(root place, live, merged *appsv1.StatefulSet) {
	at := root.child("spec")
	at.child("selector").keep(live.Spec.Selector, merged.Spec.Selector)
	at.child("serviceName").keep(live.Spec.ServiceName, merged.Spec.ServiceName)
	at.child("podManagementPolicy").keep(live.Spec.PodManagementPolicy, merged.Spec.PodManagementPolicy)
	at.child("volumeClaimTemplates").keep(live.Spec.VolumeClaimTemplates, merged.Spec.VolumeClaimTemplates)
}
