package validate

import (
	corev1 "k8s.io/api/core/v1"
)

func checkScheduling(at place, spec *corev1.PodSpec) {
	checkLabels(at.child("nodeSelector"), spec.NodeSelector)
	checkTolerations(at.child("tolerations"), spec.Tolerations)
	checkSpread(at.child("topologySpreadConstraints"), spec.TopologySpreadConstraints)
	gates := seen{}
	for i, gate := range spec.SchedulingGates {
		name := at.child("schedulingGates").index(i).child("name")
		labelKey.required(name, gate.Name)
		gates.unique(name, gate.Name)
	}

	affinity := valueOf(spec.Affinity)
	checkNodeAffinity(at.child("affinity", "nodeAffinity"), valueOf(affinity.NodeAffinity))
	checkPodAffinity(at.child("affinity", "podAffinity"), valueOf(affinity.PodAffinity))
	checkPodAffinity(at.child("affinity", "podAntiAffinity"), corev1.PodAffinity(valueOf(affinity.PodAntiAffinity)))
}

func checkTolerations(list place, tolerations []corev1.Toleration) {
	operators := []string{"", "Equal", "Exists"}
	if list.minor() >= 35 {
		operators = append(operators, "Lt", "Gt")
	}
	for i, toleration := range tolerations {
		at := list.index(i)
		labelKey.optional(at.child("key"), toleration.Key)
		hasEffect := oneOf(at.child("effect"), &toleration.Effect, "", "NoSchedule", "PreferNoSchedule", "NoExecute")
		if hasEffect && toleration.TolerationSeconds != nil {
			isEvicting := toleration.Effect == corev1.TaintEffectNoExecute
			at.child("tolerationSeconds").refuseIf(!isEvicting, "needs the effect NoExecute")
		}
		oneOf(at.child("operator"), &toleration.Operator, operators...)
		switch toleration.Operator {
		case corev1.TolerationOpExists:
			at.child("value").refuseIf(toleration.Value != "", "must be empty with the operator Exists")
		case "", corev1.TolerationOpEqual:
			at.child("key").refuseIf(toleration.Key == "", "is required unless the operator is Exists")
			labelValue.check(at.child("value"), toleration.Value)
		}
	}
}

func checkSpread(list place, constraints []corev1.TopologySpreadConstraint) {
	pairs := seen{}
	for i, constraint := range constraints {
		at := list.index(i)
		atLeast(at.child("maxSkew"), &constraint.MaxSkew, 1)
		at.child("topologyKey").require(constraint.TopologyKey != "")
		oneOf(at.child("whenUnsatisfiable"), &constraint.WhenUnsatisfiable, "DoNotSchedule", "ScheduleAnyway")
		pairs.unique(at, constraint.TopologyKey+" with "+string(constraint.WhenUnsatisfiable))
		atLeast(at.child("minDomains"), constraint.MinDomains, 1)
		isSoft := constraint.WhenUnsatisfiable == corev1.ScheduleAnyway
		at.child("minDomains").refuseIf(isSoft && constraint.MinDomains != nil, "needs DoNotSchedule")
		oneOf(at.child("nodeAffinityPolicy"), constraint.NodeAffinityPolicy, "Honor", "Ignore")
		oneOf(at.child("nodeTaintsPolicy"), constraint.NodeTaintsPolicy, "Honor", "Ignore")
		checkSelector(at.child("labelSelector"), constraint.LabelSelector)
		labelKey.each(at.child("matchLabelKeys"), constraint.MatchLabelKeys)
		lacksSelector := len(constraint.MatchLabelKeys) > 0 && constraint.LabelSelector == nil
		at.child("matchLabelKeys").refuseIf(lacksSelector, "needs a labelSelector")
	}
}

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func checkNodeAffinity(at place, affinity corev1.NodeAffinity) {
	checkNodeSelector(at.child(requiredTerms), affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		item := at.child(preferredTerms).index(i)
		between(item.child("weight"), &term.Weight, 1, 100)
		checkNodeTerm(item.child("preference"), term.Preference)
	}
}

func checkNodeSelector(at place, selector *corev1.NodeSelector) {
	if selector == nil {
		return
	}
	terms := at.child("nodeSelectorTerms")
	terms.require(len(selector.NodeSelectorTerms) > 0)
	for i, term := range selector.NodeSelectorTerms {
		checkNodeTerm(terms.index(i), term)
		if at.minor() < 33 {
			continue
		}
		for j, expression := range term.MatchExpressions {
			labelValue.each(terms.index(i).child("matchExpressions").index(j).child("values"), expression.Values)
		}
	}
}

func checkNodeTerm(at place, term corev1.NodeSelectorTerm) {
	for i, expression := range term.MatchExpressions {
		item := at.child("matchExpressions").index(i)
		labelKey.required(item.child("key"), expression.Key)
		oneOf(item.child("operator"), &expression.Operator, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
		checkOperands(item.child("values"), string(expression.Operator), expression.Values)
	}
	for i, expression := range term.MatchFields {
		item := at.child("matchFields").index(i)
		oneOf(item.child("key"), &expression.Key, "metadata.name")
		oneOf(item.child("operator"), &expression.Operator, "In", "NotIn")
		item.child("values").refuseIf(len(expression.Values) != 1, "must have one item")
		dnsName.each(item.child("values"), expression.Values)
	}
}

func checkPodAffinity(at place, affinity corev1.PodAffinity) {
	for i, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
		checkPodTerm(at.child(requiredTerms).index(i), term)
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		item := at.child(preferredTerms).index(i)
		between(item.child("weight"), &term.Weight, 1, 100)
		checkPodTerm(item.child("podAffinityTerm"), term.PodAffinityTerm)
	}
}

func checkPodTerm(at place, term corev1.PodAffinityTerm) {
	checkSelector(at.child("labelSelector"), term.LabelSelector)
	checkSelector(at.child("namespaceSelector"), term.NamespaceSelector)
	dnsLabel.each(at.child("namespaces"), term.Namespaces)
	labelKey.required(at.child("topologyKey"), term.TopologyKey)
}
