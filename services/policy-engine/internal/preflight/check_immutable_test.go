package preflight_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestWhatAnUpgradeWouldDoToTheCluster(t *testing.T) {
	selecting := func(labels string) chart {
		return objectChart("apps/v1", "Deployment",
			"spec: {selector: {matchLabels: {"+labels+" }}, template: {metadata: {labels: {"+labels+" }}}}")
	}
	claiming := func(claim string) chart {
		return objectChart("apps/v1", "StatefulSet", "spec: {volumeClaimTemplates: [{metadata: {name: d}, "+claim+"}]}")
	}
	sized := func(size string) chart {
		return objectChart("v1", "PersistentVolumeClaim", "spec: {resources: {requests: {storage: "+size+"}}}")
	}
	role := func(verbs string) chart {
		return objectChart("rbac.authorization.k8s.io/v1", "ClusterRole",
			`rules: [{apiGroups: [""], resources: [secrets], verbs: [`+verbs+`]}]`)
	}
	optionalClaim := func(name string) chart {
		object := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + "}}"
		return chart{"templates/a.yaml": "{{ if .Values.keep }}\n" + object + "\n{{ end }}"}
	}
	const crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.x.example}}"
	keptCRD := strings.Replace(crd, "name:", "annotations: {helm.sh/resource-policy: keep}, name:", 1)
	testUpgrades(t, map[string]upgrade{
		"a selector": {
			current:   selecting("a: x"),
			candidate: selecting("a: x, b: x"),
			want: findings(`immutable: the API server would refuse to change spec.selector of Deployment shop, ` +
				`from {"matchLabels":{"a":"x"}} to`),
		},
		"a selector that a value now reaches": {
			current:   selecting("a: x"),
			candidate: selecting("a: x{{ with .Values.team }}, team: {{ . }}{{ end }}"),
			values:    "team: web",
			want:      findings("immutable team: "),
		},
		"a forced upgrade": {
			current:   selecting("a: x"),
			candidate: selecting("b: x"),
			settings:  &pawlv1.RenderInput{Force: true},
			want:      findings("immutable"),
		},
		"a claim template": {
			current:   claiming("spec: {resources: {requests: {storage: 1Gi}}}"),
			candidate: claiming("spec: {resources: {requests: {storage: 2Gi}}}"),
			want:      findings("immutable"),
		},
		"a claim template that is written differently": {
			current: claiming("spec: {resources: {requests: {storage: 1Gi}}}"),
			candidate: claiming("kind: PersistentVolumeClaim, spec: {volumeMode: Filesystem, selector: null, " +
				"resources: {requests: {storage: 1024Mi}}}"),
		},
		"a claim that grows": {
			current:   sized("1Gi"),
			candidate: sized("2Gi"),
		},
		"a claim that shrinks": {
			current:   sized("2Gi"),
			candidate: sized("1Gi"),
			want:      findings("immutable"),
		},
		"a headless Service": {
			current:   objectChart("v1", "Service", "spec: {}"),
			candidate: objectChart("v1", "Service", "spec: {clusterIP: None}"),
			want:      findings("immutable"),
		},
		"a claim that goes": {
			current:   optionalClaim("old"),
			candidate: optionalClaim("new"),
			values:    "keep: true",
			want: findings(
				"data-loss keep: Helm would delete PersistentVolumeClaim old",
				"note resource-added: it adds PersistentVolumeClaim new",
				"note resource-removed",
			),
		},
		"a CRD that moves to crds/": {
			current:   chart{"templates/a.yaml": crd},
			candidate: chart{"crds/a.yaml": crd},
			want:      findings("data-loss", "note resource-removed"),
		},
		"a CRD that Helm keeps": {
			current:   chart{"templates/a.yaml": keptCRD},
			candidate: chart{},
			want:      findings("note resource-removed"),
		},
		"wider RBAC, and deprecation": {
			current:   role("get"),
			candidate: role("get, list").with("Chart.yaml", "deprecated: true"),
			want:      findings("note deprecated", "note rbac: it may now list secrets cluster-wide"),
		},
		"narrower RBAC": {
			current:   role(`"*"`),
			candidate: role("get"),
		},
	})
}
