package preflight_test

import "testing"

func TestRenamedValues(t *testing.T) {
	service := func(key string) chart {
		return objectChart("v1", "Service", `spec:
  type: {{ .Values.service.`+key+` }}
  ports: [{port: {{ .Values.service.port }}}]
  {{- range .Values.addresses }}
  externalIPs: [{{ .ip | default "192.0.2.9" }}]
  {{- end }}
  {{- if .Values.affinity.enabled }}
  sessionAffinity: {{ .Values.affinity.mode }}
  {{- end }}`).with("values.yaml", "service: {"+key+": LoadBalancer, port: 80}\naffinity: {enabled: false, mode: None}"+
			"\ningress: {annotations: {}, hosts: [], class: null}")
	}
	pinned := service("type")
	next := service("kind")
	const internal = "service: {type: ClusterIP}"
	blocked := func(dropped, added string) []string {
		return []string{"lost-value " + dropped + ": it is dropped while " + added + " is added"}
	}
	change := func(from, to string, want ...string) upgrade {
		return upgrade{current: pinned, candidate: pinned, values: from, newValues: to, want: want}
	}
	testUpgrades(t, map[string]upgrade{
		"to a key that is not read": change(
			internal,
			"service: {kind: ClusterIP}",
			blocked("service.type", "service.kind")...,
		),
		"with another value": change(internal, "expose: false", blocked("service.type", "expose")...),
		"leaving a null": change("service: {type: NodePort}", "service: {type: null, kind: NodePort}",
			blocked("service.type", "service.kind")...),
		"over a base's value": change(internal, "service: {type: NodePort, kind: ClusterIP}",
			blocked("service.type", "service.kind")...),
		"in a list": change("addresses: [{ip: 10.0.0.1}]", "addresses: [{address: 10.0.0.1}]",
			blocked("addresses[0].ip", "addresses[0].address")...),
		"a switch": change("affinity: {enabled: true, mode: ClientIP}", "affinity: {create: true, mode: ClientIP}",
			blocked("affinity.enabled", "affinity.create")...),
		"to the wrong key of a new version": {
			current:   pinned,
			candidate: next,
			values:    internal,
			newValues: "service: {knid: ClusterIP}",
			want:      blocked("service.type", "service.knid"),
		},

		"together with the version": {
			current:   pinned,
			candidate: next,
			values:    internal,
			newValues: "service: {kind: ClusterIP}",
		},
		"a value is deleted":     change(internal, "{}"),
		"an unread key is added": change(internal, "service: {type: ClusterIP, kind: ClusterIP}"),
		"a value that had no effect": change(
			"service: {type: LoadBalancer}",
			"service: {kind: LoadBalancer, port: 81}",
		),
		"deleted, and a read key added": change(internal, "service: {port: 81}"),
		"deleted, and a feature is off": change(internal, "affinity: {mode: ClientIP}"),
		"deleted, and a free-form key":  change(internal, "ingress: {annotations: {a: b}, hosts: [a], class: a}"),
		"the same number by chance":     change("service: {port: 81}", "affinity: {mode: 81}"),
		"changed, and an unread added":  change(internal, "service: {type: NodePort, note: public}"),
	})
}
