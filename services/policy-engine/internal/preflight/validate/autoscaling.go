package validate

import (
	"fmt"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func checkAutoscalerV1(root place, autoscaler *autoscalingv1.HorizontalPodAutoscaler) {
	at := root.child("spec")
	spec := &autoscaler.Spec
	checkReplicaRange(at, spec.MinReplicas, spec.MaxReplicas, false)
	checkScaleTarget(at.child("scaleTargetRef"), autoscalingv2.CrossVersionObjectReference(spec.ScaleTargetRef))
	atLeast(at.child("targetCPUUtilizationPercentage"), spec.TargetCPUUtilizationPercentage, 1)
}

func checkAutoscaler(root place, autoscaler *autoscalingv2.HorizontalPodAutoscaler) {
	at := root.child("spec")
	spec := &autoscaler.Spec
	worksWithoutPods := slices.ContainsFunc(spec.Metrics, func(metric autoscalingv2.MetricSpec) bool {
		return metric.Object != nil || metric.External != nil
	})
	checkReplicaRange(at, spec.MinReplicas, spec.MaxReplicas, worksWithoutPods)
	checkScaleTarget(at.child("scaleTargetRef"), spec.ScaleTargetRef)
	for i := range spec.Metrics {
		checkMetric(at.child("metrics").index(i), &spec.Metrics[i])
	}
	checkScalingRules(at.child("behavior", "scaleUp"), valueOf(spec.Behavior).ScaleUp)
	checkScalingRules(at.child("behavior", "scaleDown"), valueOf(spec.Behavior).ScaleDown)
}

func checkReplicaRange(at place, least *int32, most int32, worksWithoutPods bool) {
	if worksWithoutPods && least != nil && *least == 0 {
		if at.minor() < 37 {
			const doubt = "the feature HPAScaleToZero is on"
			at.child("minReplicas").add(Problem{Reason: "must be at least 1", Doubt: doubt})
		}
	} else {
		atLeast(at.child("minReplicas"), least, 1)
	}
	atLeast(at.child("maxReplicas"), &most, 1)
	if least != nil && *least > most && most > 0 {
		at.child("minReplicas").refuseValue(fmt.Sprintf("%d of %d", *least, most), "must not be more than maxReplicas")
	}
}

func checkScaleTarget(at place, target autoscalingv2.CrossVersionObjectReference) {
	checkDescribedObject(at, target)
	if at.minor() >= 34 && target.Kind != "ReplicationController" {
		group, _, hasGroup := strings.Cut(target.APIVersion, "/")
		if !hasGroup || group == "" {
			at.child("apiVersion").refuseValue(target.APIVersion, "must have an API group, as apps/v1 has")
		}
	}
}

func checkDescribedObject(at place, object autoscalingv2.CrossVersionObjectReference) {
	pathSegment.required(at.child("kind"), object.Kind)
	pathSegment.required(at.child("name"), object.Name)
	if at.minor() >= 34 && strings.Count(object.APIVersion, "/") > 1 {
		at.child("apiVersion").refuseValue(object.APIVersion, "must be a group and a version")
	}
}

func checkMetric(at place, metric *autoscalingv2.MetricSpec) {
	exactlyOne(at, metric, "source")
	if oneOf(at.child("type"), &metric.Type, "Resource", "ContainerResource", "Pods", "Object", "External") {
		isNamedByType := func(name string) bool { return strings.EqualFold(name, string(metric.Type)) }
		sources := setFields(metric)
		at.child("type").refuseIf(len(sources) == 1 && !isNamedByType(sources[0]), "must name the source that is set")
	}
	if source := metric.Resource; source != nil {
		at.child("resource", "name").require(source.Name != "")
		checkResourceTarget(at.child("resource", "target"), source.Target)
	}
	if source := metric.ContainerResource; source != nil {
		name := at.child("containerResource", "name")
		if !strings.Contains(string(source.Name), "/") && !isHugePages(source.Name) {
			oneOf(name, &source.Name, containerResources...)
		}
		dnsLabel.required(at.child("containerResource", "container"), source.Container)
		checkResourceTarget(at.child("containerResource", "target"), source.Target)
	}
	if source := metric.Pods; source != nil {
		checkNamedMetric(at.child("pods"), source.Metric, source.Target)
		at.child("pods", "target", "averageValue").require(source.Target.AverageValue != nil)
	}
	if source := metric.Object; source != nil {
		checkDescribedObject(at.child("object", "describedObject"), source.DescribedObject)
		checkNamedMetric(at.child("object"), source.Metric, source.Target)
		hasAmount := source.Target.Value != nil || source.Target.AverageValue != nil
		at.child("object", "target").refuseIf(!hasAmount, "must have a value or an averageValue")
	}
	if source := metric.External; source != nil {
		checkNamedMetric(at.child("external"), source.Metric, source.Target)
		hasOne := (source.Target.Value != nil) != (source.Target.AverageValue != nil)
		at.child("external", "target").refuseIf(!hasOne, "must have either value or averageValue")
	}
}

func checkNamedMetric(at place, metric autoscalingv2.MetricIdentifier, target autoscalingv2.MetricTarget) {
	pathSegment.required(at.child("metric", "name"), metric.Name)
	checkMetricTarget(at.child("target"), target)
}

func checkResourceTarget(at place, target autoscalingv2.MetricTarget) {
	checkMetricTarget(at, target)
	hasOne := (target.AverageUtilization != nil) != (target.AverageValue != nil)
	at.refuseIf(!hasOne, "must have either averageUtilization or averageValue")
}

func checkMetricTarget(at place, target autoscalingv2.MetricTarget) {
	oneOf(at.child("type"), &target.Type, "Utilization", "Value", "AverageValue")
	checkPositive(at.child("value"), target.Value)
	checkPositive(at.child("averageValue"), target.AverageValue)
	atLeast(at.child("averageUtilization"), target.AverageUtilization, 1)
}

func checkPositive(at place, amount *resource.Quantity) {
	if amount != nil && amount.Sign() <= 0 {
		at.refuseValue(amount.String(), "must be more than 0")
	}
}

func checkScalingRules(at place, scaling *autoscalingv2.HPAScalingRules) {
	if scaling == nil {
		return
	}
	between(at.child("stabilizationWindowSeconds"), scaling.StabilizationWindowSeconds, 0, 3600)
	oneOf(at.child("selectPolicy"), scaling.SelectPolicy, "Max", "Min", "Disabled")
	// Absent policies get a default, and an empty list does not.
	at.child("policies").refuseIf(scaling.Policies != nil && len(scaling.Policies) == 0, "must not be an empty list")
	for i, policy := range scaling.Policies {
		item := at.child("policies").index(i)
		oneOf(item.child("type"), &policy.Type, "Pods", "Percent")
		atLeast(item.child("value"), &policy.Value, 1)
		between(item.child("periodSeconds"), &policy.PeriodSeconds, 1, 1800)
	}
}

func checkDisruptionBudget(root place, budget *policyv1.PodDisruptionBudget) {
	at := root.child("spec")
	spec := &budget.Spec
	hasBoth := spec.MinAvailable != nil && spec.MaxUnavailable != nil
	at.child("minAvailable").refuseIf(hasBoth, "cannot be set together with maxUnavailable")
	checkShare(at.child("minAvailable"), spec.MinAvailable)
	checkShare(at.child("maxUnavailable"), spec.MaxUnavailable)
	checkSelector(at.child("selector"), spec.Selector)
	oneOf(at.child("unhealthyPodEvictionPolicy"), spec.UnhealthyPodEvictionPolicy, "IfHealthyBudget", "AlwaysAllow")
}
