package preflight_test

import (
	"slices"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// podChart returns a chart of one Deployment. pod is the content of its pod's spec, in YAML's flow style.
func podChart(name, pod string) chart {
	return chart{"templates/pod.yaml": workload("Deployment", name, "", pod)}
}

// workload returns a valid workload. spec is empty, or has further fields of its spec and ends with a comma.
func workload(kind, name, spec, pod string) string {
	return "{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: " + name + "}, spec: { " + spec +
		" selector: {matchLabels: {app: shop}}, template: {metadata: {labels: {app: shop}}, spec: { " + pod + " } } } }"
}

// expectBlocks is like testUpgrades, but ignores the notes.
func expectBlocks(t *testing.T, upgrades map[string]upgrade) {
	t.Helper()
	for name, u := range upgrades {
		t.Run(name, func(t *testing.T) {
			verdict := u.run(t)
			isNote := func(finding *pawlv1.Finding) bool { return !finding.GetBlocking() }
			verdict.Findings = slices.DeleteFunc(verdict.Findings, isNote)
			expectLines(t, summarize(verdict), u.want)
		})
	}
}

func TestPortsThatProbesName(t *testing.T) {
	serving := func(port string) chart {
		return podChart("shop", `containers: [{name: app, image: "app:1", readinessProbe: {{ toJson .Values.probe }}, `+
			`ports: [{name: `+port+`, containerPort: 80}]}]`)
	}
	expectBlocks(t, map[string]upgrade{
		"renames a port that the user's probe names": {
			current:   serving("http"),
			candidate: serving("web"),
			values:    "{probe: {httpGet: {port: http}}, decoy: http}",
			want: findings("reference probe.httpGet.port: readinessProbe.httpGet.port of the container app of " +
				"Deployment shop names the port http, which the new version no longer has"),
		},
		"the probe changes with the version": {
			current:   serving("http"),
			candidate: serving("web"),
			values:    "probe: {httpGet: {port: http}}",
			newValues: "probe: {httpGet: {port: web}}",
		},
		"a port by its number": {
			current:   serving("http"),
			candidate: serving("web"),
			values:    "probe: {httpGet: {port: 80}}",
		},
		"a port that the current version lacks too": {
			current:   serving("http"),
			candidate: serving("web"),
			values:    "probe: {httpGet: {port: other}}",
		},
	})
}

func TestObjectsThatValuesName(t *testing.T) {
	secret := func(name, key string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, stringData: {" + key + ": x}}"
	}
	const (
		file   = "templates/secret.yaml"
		env    = "env: [{name: A, valueFrom: {secretKeyRef: {name: auth, key: token}}}]"
		kept   = "auth, annotations: {helm.sh/resource-policy: keep}"
		start  = "env[0].valueFrom.secretKeyRef of Deployment shop names "
		volume = "{name: a, secret: {secretName: auth}}"
		field  = "spec.template.spec.containers[0]."
	)
	reading := podChart("shop", `containers: [{name: app, image: "app:1", env: {{ tpl (toJson .Values.env) . }} }]`)
	ownUse := podChart("shop",
		`containers: [{name: app, image: "app:1", envFrom: [{secretRef: {name: {{ .Values.name }} }}]}]`)
	expectBlocks(t, map[string]upgrade{
		"a Secret that is renamed": {
			current:   reading.with(file, secret("auth", "token")),
			candidate: reading.with(file, secret("login", "token")),
			values:    env,
			want:      findings("reference env[0].valueFrom.secretKeyRef.name: " + field + start + "Secret auth,"),
		},
		"a key that is renamed": {
			current:   reading.with(file, secret("auth", "token")),
			candidate: reading.with(file, secret("auth", "password")),
			values:    env,
			want:      findings("reference env[0].valueFrom.secretKeyRef.key: " + field + start + "the key token of"),
		},
		"a name that is a template": {
			current:   reading.with(file, secret("shop-auth", "token")),
			candidate: reading,
			values:    "env: [{name: A, valueFrom: {secretKeyRef: {name: '{{ .Release.Name }}-auth', key: token}}}]",
			want:      findings("reference env[0].valueFrom.secretKeyRef.name: "),
		},
		"a reference that a post-renderer adds": {
			current:   reading.with(file, secret("auth", "token")),
			candidate: reading,
			settings: &pawlv1.RenderInput{PostRenderers: [][]byte{[]byte(`{"patches": [{"target": {"name": "shop"},
				"patch": "- {op: add, path: /spec/template/spec/volumes, value: [` + volume + `]}"
			}]}`)}},
			want: findings("reference: after the post-renderers, spec.template.spec.volumes[0].secret of"),
		},
		"an optional reference": {
			current:   reading.with(file, secret("auth", "token")),
			candidate: reading,
			values:    "env: [{name: A, valueFrom: {secretKeyRef: {name: auth, key: token, optional: true}}}]",
		},
		"a Secret that Helm keeps": {
			current:   reading.with(file, secret(kept, "token")),
			candidate: reading,
			values:    env,
		},
		"a Secret that neither version has": {
			current:   reading.with(file, secret("other", "token")),
			candidate: reading,
			values:    env,
		},
		"the chart's own reference to a Secret that it has stopped rendering": {
			current:   ownUse.with(file, secret("{{ .Values.name }} ", "token")),
			candidate: ownUse,
			values:    "name: auth",
		},
	})
}

func TestWhatGitNames(t *testing.T) {
	service := func(name, port string) chart {
		return chart{"templates/service.yaml": "{apiVersion: v1, kind: Service, " +
			"metadata: {name: " + name + ", labels: {app: shop}}, spec: {ports: [{name: " + port + ", port: 80}]}}"}
	}
	ingress := func(port string) []*pawlv1.Reference {
		return []*pawlv1.Reference{
			{Referrer: "Ingress web/front", Field: "spec.defaultBackend", Kind: "Service", Name: "shop", Part: port},
		}
	}
	monitor := []*pawlv1.Reference{
		{Referrer: "ServiceMonitor web/m", Field: "spec", Kind: "Service", Labels: []string{"app=shop"}, Part: "http"},
	}
	const pod = `containers: [{name: app, image: "app:1"}]`
	const start = "reference: spec.defaultBackend of Ingress web/front in git names "
	expectBlocks(t, map[string]upgrade{
		"a Service that is renamed": {
			current:    service("shop", "http"),
			candidate:  service("shop-web", "http"),
			references: ingress("80"),
			want:       findings(start + "Service shop,"),
		},
		"a port that is renamed": {
			current:    service("shop", "http"),
			candidate:  service("shop", "web"),
			references: ingress("http"),
			want:       findings(start + "the port http of Service shop,"),
		},
		"a renamed port that git names by its number": {
			current:    service("shop", "http"),
			candidate:  service("shop", "web"),
			references: ingress("80"),
		},
		"another release's Service": {
			current:    service("cart", "http"),
			candidate:  service("basket", "http"),
			references: ingress("80"),
		},
		"a monitor's port": {
			current:    service("shop", "http"),
			candidate:  service("shop", "web"),
			references: monitor,
			want: findings("reference: spec of ServiceMonitor web/m in git names " +
				"the port http of a Service with the labels app=shop,"),
		},
		"a renamed Service that a monitor still selects": {
			current:    service("shop", "http"),
			candidate:  service("shop-web", "http"),
			references: monitor,
		},
		"an autoscaler's target": {
			current:    podChart("shop", pod),
			candidate:  podChart("shop-web", pod),
			references: []*pawlv1.Reference{{Referrer: "HPA", Field: "target", Kind: "Deployment", Name: "shop"}},
			want:       findings("reference: target of HPA in git names Deployment shop,"),
		},
	})
	t.Run("the verdict lists the names that a new reference could use", func(t *testing.T) {
		got := upgrade{current: service("shop", "http"), candidate: service("shop", "web")}.run(t).GetWatchedNames()
		if want := []string{"http", "shop"}; !slices.Equal(got, want) {
			t.Errorf("removed names = %q, want %q", got, want)
		}
	})
}
