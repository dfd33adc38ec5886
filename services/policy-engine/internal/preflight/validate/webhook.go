package validate

import (
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
)

var (
	webhookName = formatOf(isWebhookName, "must be a DNS name of at least three parts")
	webhookURL  = formatOf(isWebhookURL, "must be an https URL with no user, query or fragment")
	webhookPath = formatOf(isWebhookPath, "must start with '/', and each of its parts must be a DNS name")
)

func isWebhookName(text string) bool {
	return dnsName.fits(text) && strings.Count(text, ".") >= 2
}

func isWebhookURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return false
	}
	return parsed.User == nil && parsed.Fragment == "" && parsed.RawQuery == ""
}

func isWebhookPath(text string) bool {
	if text == "" || text == "/" {
		return true
	}
	parts, isAbsolute := strings.CutPrefix(strings.TrimSuffix(text, "/"), "/")
	isInvalid := func(part string) bool { return !dnsName.fits(part) }
	return isAbsolute && !slices.ContainsFunc(strings.Split(parts, "/"), isInvalid)
}

func checkValidatingWebhooks(root place, configuration *admissionv1.ValidatingWebhookConfiguration) {
	names := seen{}
	for i, webhook := range configuration.Webhooks {
		checkWebhook(root.child("webhooks").index(i), webhook, names)
	}
}

func checkMutatingWebhooks(root place, configuration *admissionv1.MutatingWebhookConfiguration) {
	names := seen{}
	for i, webhook := range configuration.Webhooks {
		at := root.child("webhooks").index(i)
		oneOf(at.child("reinvocationPolicy"), webhook.ReinvocationPolicy, "Never", "IfNeeded")
		shared := admissionv1.ValidatingWebhook{
			Name:                    webhook.Name,
			ClientConfig:            webhook.ClientConfig,
			Rules:                   webhook.Rules,
			FailurePolicy:           webhook.FailurePolicy,
			MatchPolicy:             webhook.MatchPolicy,
			NamespaceSelector:       webhook.NamespaceSelector,
			ObjectSelector:          webhook.ObjectSelector,
			SideEffects:             webhook.SideEffects,
			TimeoutSeconds:          webhook.TimeoutSeconds,
			AdmissionReviewVersions: webhook.AdmissionReviewVersions,
			MatchConditions:         webhook.MatchConditions,
		}
		checkWebhook(at, shared, names)
	}
}

func checkWebhook(at place, webhook admissionv1.ValidatingWebhook, names seen) {
	webhookName.required(at.child("name"), webhook.Name)
	names.unique(at.child("name"), webhook.Name)
	oneOf(at.child("failurePolicy"), webhook.FailurePolicy, "Fail", "Ignore")
	oneOf(at.child("matchPolicy"), webhook.MatchPolicy, "Exact", "Equivalent")
	at.child("sideEffects").require(webhook.SideEffects != nil)
	oneOf(at.child("sideEffects"), webhook.SideEffects, "None", "NoneOnDryRun")
	between(at.child("timeoutSeconds"), webhook.TimeoutSeconds, 1, 30)
	checkSelector(at.child("namespaceSelector"), webhook.NamespaceSelector)
	checkSelector(at.child("objectSelector"), webhook.ObjectSelector)
	checkClientConfig(at.child("clientConfig"), webhook.ClientConfig)
	for i, rule := range webhook.Rules {
		checkWebhookRule(at.child("rules").index(i), rule)
	}

	list := at.child("admissionReviewVersions")
	versions := webhook.AdmissionReviewVersions
	letterLabel.each(list, versions)
	list.refuseIf(len(asSet(versions)) < len(versions), "must be unique")
	list.refuseIf(!slices.Contains(versions, "v1") && !slices.Contains(versions, "v1beta1"), "must have v1 or v1beta1")

	conditions := seen{}
	for i, condition := range webhook.MatchConditions {
		item := at.child("matchConditions").index(i)
		labelKey.required(item.child("name"), condition.Name)
		conditions.unique(item.child("name"), condition.Name)
		item.child("expression").require(strings.TrimSpace(condition.Expression) != "")
	}
}

func checkClientConfig(at place, config admissionv1.WebhookClientConfig) {
	at.refuseIf((config.URL != nil) == (config.Service != nil), "must have either url or service")
	// The user and the query of a URL may hold a password, so the problem leaves them out.
	if config.URL != nil && !webhookURL.fits(*config.URL) {
		withoutUser := (*config.URL)[strings.LastIndex(*config.URL, "@")+1:]
		withoutQuery, _, _ := strings.Cut(withoutUser, "?")
		at.child("url").refuseValue(withoutQuery, webhookURL.reason)
	}
	if service := config.Service; service != nil {
		at.child("service", "name").require(service.Name != "")
		at.child("service", "namespace").require(service.Namespace != "")
		between(at.child("service", "port"), service.Port, 1, maxPort)
		webhookPath.ifSet(at.child("service", "path"), service.Path)
	}
}

func checkWebhookRule(at place, rule admissionv1.RuleWithOperations) {
	checkWildcardList(at.child("operations"), rule.Operations)
	eachOneOf(at.child("operations"), rule.Operations, "*", "CREATE", "UPDATE", "DELETE", "CONNECT")
	checkWildcardList(at.child("apiGroups"), rule.APIGroups)
	checkWildcardList(at.child("apiVersions"), rule.APIVersions)
	at.child("apiVersions").refuseIf(slices.Contains(rule.APIVersions, ""), "must not have an empty item")
	oneOf(at.child("scope"), rule.Scope, "*", "Cluster", "Namespaced")

	resources := at.child("resources")
	resources.require(len(rule.Resources) > 0)
	resources.refuseIf(slices.Contains(rule.Resources, ""), "must not have an empty item")
	resources.refuseIf(slices.Contains(rule.Resources, "*/*") && len(rule.Resources) > 1, "must have only */*")
}

// checkWildcardList checks a required list in which * stands for everything.
func checkWildcardList[T ~string](at place, items []T) {
	at.require(len(items) > 0)
	at.refuseIf(len(items) > 1 && slices.Contains(items, "*"), "must have nothing beside *")
}
