//go:build e2e

package e2e

import (
	"slices"
	"strings"
)

// upgradeRows is the table of TestUpgradesAgreeWithHelm. A row without want is a harmless control.
func upgradeRows() []upgradeRow {
	return slices.Concat(workloadRows(), immutableRows(), apiRows(), sizeRows(), valuesRows())
}

func workloadRows() []upgradeRow {
	const (
		userEnv  = "env: [{{ range .Values.env }}{{ toJson . }}, {{ end }}"
		strategy = "strategy: {{ toJson .Values.strategy }}"
		rolling  = "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}"
	)
	plain := containerChart("")
	withStrategy := chartOf(deploymentOf("app", strategy, ""))
	return []upgradeRow{
		{
			name:   "a new port and a new variable",
			before: plain,
			after:  containerChart("ports: [{containerPort: 80}]\n          env: [{name: DEBUG, value: 'true'}]"),
		},
		{
			name:   "a boolean in env",
			before: plain,
			after:  containerChart("env: [{name: DEBUG, value: true}]"),
			want:   refusals{helm3: "cannot unmarshal bool", helm4: "expected string"},
		},
		{
			name:   "nodeSelector inside a container",
			before: plain,
			after:  containerChart("nodeSelector: {disk: ssd}"),
			want:   refusals{helm4: "field not declared in schema"},
		},
		{
			name:   "an empty containerPort",
			before: plain,
			after:  containerChart("ports:\n            - name: http\n              containerPort: {{ .Values.port }}"),
			want:   refusedByBoth("containerPort"),
		},
		{
			name:   "a variable that the user sets too",
			before: containerChart(userEnv + "]"),
			after:  containerChart(userEnv + "{name: TZ, value: UTC}]"),
			values: "{env: [{name: TZ, value: UTC}]}",
			want:   refusals{helm4: "duplicate entries for key"},
		},
		{
			name:   "a variable that the user does not set",
			before: containerChart(userEnv + "]"),
			after:  containerChart(userEnv + "{name: LANG, value: C}]"),
			values: "{env: [{name: TZ, value: UTC}]}",
		},
		{
			name:   "a default rollingUpdate under the user's Recreate",
			before: withFile(withStrategy, "values.yaml", "strategy: {type: RollingUpdate}"),
			after:  withFile(withStrategy, "values.yaml", rolling),
			values: "{strategy: {type: Recreate}}",
			want:   refusedByBoth("may not be specified when strategy `type` is 'Recreate'"),
		},
		{
			name:   "a default rollingUpdate alone",
			before: withFile(withStrategy, "values.yaml", "strategy: {type: RollingUpdate}"),
			after:  withFile(withStrategy, "values.yaml", rolling),
		},
		{
			name:            "a label of the chart's version from an OCIRepository",
			before:          chartOf(configMapOf("")),
			after:           chartOf(configMapOf("  labels: {chart: {{ .Chart.Version }} }")),
			byOCIRepository: true,
			want:            refusedByBoth("metadata.labels: Invalid value"),
		},
		{
			name:            "a label of the chart's version without its plus",
			before:          chartOf(configMapOf("")),
			after:           chartOf(configMapOf(`  labels: {chart: {{ .Chart.Version | replace "+" "_" }} }`)),
			byOCIRepository: true,
		},
	}
}

func immutableRows() []upgradeRow {
	return []upgradeRow{
		{
			name:    "a new selector with force",
			before:  chartOf(deploymentOf("old", "", "")),
			after:   chartOf(deploymentOf("new", "", "")),
			upgrade: force,
			want:    refusedByBoth("field is immutable"),
		},
		{
			name:    "more replicas with force",
			before:  chartOf(deploymentOf("app", "replicas: 1", "")),
			after:   chartOf(deploymentOf("app", "replicas: 2", "")),
			upgrade: force,
		},
		{
			name:   "a loadBalancerClass for a Service",
			before: chartOf(loadBalancerOf("")),
			after:  chartOf(loadBalancerOf("loadBalancerClass: example.com/internal")),
			want:   refusedByBoth("may not change once set"),
		},
		{
			name:   "session affinity for a Service",
			before: chartOf(loadBalancerOf("")),
			after:  chartOf(loadBalancerOf("sessionAffinity: ClientIP")),
		},
		{
			name:   "immutable turned off",
			before: chartOf(configMapOf("immutable: true")),
			after:  chartOf(configMapOf("immutable: false")),
			want:   refusedByBoth("field is immutable when `immutable` is set"),
		},
		{
			name:   "immutable turned on",
			before: chartOf(configMapOf("immutable: false")),
			after:  chartOf(configMapOf("immutable: true")),
		},
		{
			name:   "a new template for a Job that is kept for 30 days",
			before: chartOf(jobOf("migrate", "old")),
			after:  chartOf(jobOf("migrate", "new")),
			want:   refusedByBoth("field is immutable"),
		},
		{
			name:   "a new Job in place of the old",
			before: chartOf(jobOf("migrate-1", "old")),
			after:  chartOf(jobOf("migrate-2", "new")),
		},
	}
}

func apiRows() []upgradeRow {
	settings := configMapOf("")
	return []upgradeRow{
		{
			name:   "a CRD that drops its stored version",
			before: chartOf(widgetCRD("v1beta1")),
			after:  chartOf(widgetCRD("v1")),
			want:   refusedByBoth("status.storedVersions[0]"),
		},
		{
			name:      "a CRD that stops serving the version of an object in git",
			before:    chartOf(widgetCRD("v1", "v1beta1")),
			after:     chartOf(widgetCRD("v1", "v1beta1!")),
			gitObject: widgetOf("v1beta1", 1),
			want:      refusedByBoth(`no matches for kind "Widget"`),
		},
		{
			name:      "a CRD that adds a version",
			before:    chartOf(widgetCRD("v1beta1")),
			after:     chartOf(widgetCRD("v1", "v1beta1")),
			gitObject: widgetOf("v1beta1", 1),
		},
		{
			name:   "an object that its CRD refuses",
			before: chartOf(widgetOf("v1", 1)),
			after:  chartOf(widgetOf("v1", 11)),
			gitCRD: widgetCRD("v1"),
			want:   refusedByBoth("should be less than or equal to 10"),
		},
		{
			name:   "an object that its CRD accepts",
			before: chartOf(widgetOf("v1", 1)),
			after:  chartOf(widgetOf("v1", 10)),
			gitCRD: widgetCRD("v1"),
		},
		{
			name:    "a kind that only the skipped crds folder defines",
			before:  chartOf(settings),
			after:   withFile(chartOf(settings, widgetOf("v1", 1)), "crds/widgets.yaml", widgetCRD("v1")),
			upgrade: skipCRDs,
			want:    refusedByBoth(`no matches for kind "Widget"`),
		},
		{
			name:    "a kind that the install took from the crds folder",
			before:  withFile(chartOf(settings), "crds/widgets.yaml", widgetCRD("v1")),
			after:   withFile(chartOf(settings, widgetOf("v1", 1)), "crds/widgets.yaml", widgetCRD("v1")),
			upgrade: skipCRDs,
		},
		{
			name:   "a beta API that is off",
			before: chartOf(settings),
			after:  chartOf(settings, betaObject),
			want:   refusedByBoth(`no matches for kind "VolumeAttributesClass"`),
		},
		{
			name:   "a range that the cluster's version suffix fails",
			before: chartOf(settings),
			after:  chartOf(settings, budgetFor(">=1.21")),
			want:   refusedByBoth(`in version "policy/v1beta1"`),
		},
		{
			name:   "a range that allows for the cluster's version suffix",
			before: chartOf(settings),
			after:  chartOf(settings, budgetFor(">=1.21-0")),
		},
	}
}

func sizeRows() []upgradeRow {
	const kib = 1024
	plain := chartOf(configMapOf(""))
	return []upgradeRow{
		{
			name:   "a file over 5 MiB",
			before: plain,
			after:  withFile(plain, "files/large", strings.Repeat("a", 5*kib*kib+1)),
			want:   refusals{helm3: "larger than the maximum file size", helm4: "unable to load chart archive"},
		},
		{
			name:   "a release Secret over 1 MiB",
			before: plain,
			after:  withFile(plain, "files/large", incompressible(900*kib)),
			want:   refusedByBoth("Too long"),
		},
		{
			name:   "a file of 2 MiB that compresses well",
			before: plain,
			after:  withFile(plain, "files/large", strings.Repeat("a", 2*kib*kib)),
		},
	}
}

func valuesRows() []upgradeRow {
	const (
		requiresKey = `{"required": ["extra"]}`
		typesKey    = `{"properties": {"extra": {"type": "string"}}}`
		needsHelm4  = `{{ if semverCompare "<4.0.0-0" .Capabilities.HelmVersion.Version }}{{ fail "too old" }}{{ end }}`
	)
	greeting := chartOf(configMapOf("data: {greeting: {{ .Values.greeting }} }"))
	withMetrics := chartOf(configMapOf("data: {greeting: {{ .Values.greeting }}, path: {{ .Values.metrics.path }} }"))
	withNull := withFile(greeting, "values.yaml", "extra: null")
	rows := []upgradeRow{
		{
			name:    "a new default under preserveValues",
			after:   withFile(withMetrics, "values.yaml", "metrics: {path: /metrics}"),
			upgrade: preserveValues,
			want:    refusedByBoth("nil pointer"),
		},
		{
			name:  "a new default",
			after: withFile(withMetrics, "values.yaml", "metrics: {path: /metrics}"),
		},
		{
			name:  "a null default that the schema requires",
			after: withFile(withNull, "values.schema.json", requiresKey),
			want:  refusals{helm4: "missing property 'extra'"},
		},
		{
			name:  "a null default under a typed schema",
			after: withFile(withNull, "values.schema.json", typesKey),
			want:  refusals{helm3: "got null, want string"},
		},
		{
			name:  "mustToYaml",
			after: chartOf(configMapOf("data: {greeting: {{ mustToYaml .Values.greeting }} }")),
			want:  refusals{helm3: `function "mustToYaml" not defined`},
		},
		{
			name:  "a test for Helm 4",
			after: withFile(greeting, "templates/check.yaml", needsHelm4),
			want:  refusals{helm3: "too old"},
		},
		{
			name:  "several documents in values.yaml",
			after: withFile(withMetrics, "values.yaml", "greeting: hi\n---\nmetrics: {path: /metrics}\n"),
			want:  refusals{helm3: "nil pointer"},
		},
	}
	for i := range rows {
		rows[i].before = greeting
		rows[i].values = "{greeting: hello}"
	}
	return rows
}
