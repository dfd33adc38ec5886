package validate

import (
	rbacv1 "k8s.io/api/rbac/v1"
)

func checkRole(at place, role *rbacv1.Role) {
	checkPolicyRules(at.child("rules"), role.Rules)
	for i, rule := range role.Rules {
		urls := at.child("rules").index(i).child("nonResourceURLs")
		urls.refuseIf(len(rule.NonResourceURLs) > 0, "needs a ClusterRole")
	}
}

func checkClusterRole(at place, role *rbacv1.ClusterRole) {
	checkPolicyRules(at.child("rules"), role.Rules)
	if role.AggregationRule == nil {
		return
	}
	list := at.child("aggregationRule", "clusterRoleSelectors")
	selectors := role.AggregationRule.ClusterRoleSelectors
	list.require(len(selectors) > 0)
	for i := range selectors {
		checkSelector(list.index(i), &selectors[i])
	}
}

func checkPolicyRules(list place, policyRules []rbacv1.PolicyRule) {
	for i, rule := range policyRules {
		at := list.index(i)
		at.child("verbs").require(len(rule.Verbs) > 0)
		if len(rule.NonResourceURLs) > 0 {
			hasResources := len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0
			at.child("nonResourceURLs").refuseIf(hasResources, "cannot be in one rule with resources")
			continue
		}
		at.child("apiGroups").require(len(rule.APIGroups) > 0)
		at.child("resources").require(len(rule.Resources) > 0)
	}
}

func defaultRoleBinding(binding *rbacv1.RoleBinding) {
	fill(&binding.RoleRef.APIGroup, rbacv1.GroupName)
}

func defaultClusterRoleBinding(binding *rbacv1.ClusterRoleBinding) {
	fill(&binding.RoleRef.APIGroup, rbacv1.GroupName)
}

func checkRoleBinding(at place, binding *rbacv1.RoleBinding) {
	checkRoleRef(at.child("roleRef"), binding.RoleRef, "Role", "ClusterRole")
	checkSubjects(at.child("subjects"), binding.Subjects)
}

func checkClusterRoleBinding(at place, binding *rbacv1.ClusterRoleBinding) {
	checkRoleRef(at.child("roleRef"), binding.RoleRef, "ClusterRole")
	checkSubjects(at.child("subjects"), binding.Subjects)
	for i, subject := range binding.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind {
			at.child("subjects").index(i).child("namespace").require(subject.Namespace != "")
		}
	}
}

func checkRoleRef(at place, role rbacv1.RoleRef, allowedKinds ...string) {
	oneOf(at.child("apiGroup"), &role.APIGroup, rbacv1.GroupName)
	oneOf(at.child("kind"), &role.Kind, allowedKinds...)
	pathSegment.required(at.child("name"), role.Name)
}

func checkSubjects(list place, subjects []rbacv1.Subject) {
	for i, subject := range subjects {
		at := list.index(i)
		oneOf(at.child("kind"), &subject.Kind, "ServiceAccount", "User", "Group")
		switch subject.Kind {
		case rbacv1.ServiceAccountKind:
			dnsName.required(at.child("name"), subject.Name)
			at.child("apiGroup").refuseIf(subject.APIGroup != "", "must be empty for a ServiceAccount")
		case rbacv1.UserKind, rbacv1.GroupKind:
			at.child("name").require(subject.Name != "")
			oneOf(at.child("apiGroup"), &subject.APIGroup, "", rbacv1.GroupName)
		}
	}
}

func checkRoleBindingChange(at place, live, merged *rbacv1.RoleBinding) {
	keepRoleRef(at.child("roleRef"), live.RoleRef, merged.RoleRef)
}

func checkClusterRoleBindingChange(at place, live, merged *rbacv1.ClusterRoleBinding) {
	keepRoleRef(at.child("roleRef"), live.RoleRef, merged.RoleRef)
}

func keepRoleRef(at place, before, after rbacv1.RoleRef) {
	at.child("kind").keep(before.Kind, after.Kind)
	at.child("name").keep(before.Name, after.Name)
}
