package preflight_test

import (
	"fmt"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

const syncOptions = "argocd.argoproj.io/sync-options: "

func argo(sync *pawlv1.ArgoCDSync) *pawlv1.RenderInput {
	return &pawlv1.RenderInput{ArgoCd: sync}
}

// pruning is an Application that syncs and prunes automatically.
func pruning(options ...string) *pawlv1.RenderInput {
	return argo(&pawlv1.ArgoCDSync{Automated: true, Prune: true, SyncOptions: options})
}

// chartOf returns a chart with one template for each object.
func chartOf(objects ...string) chart {
	c := chart{}
	for i, object := range objects {
		c[fmt.Sprintf("templates/%d.yaml", i)] = object
	}
	return c
}

// annotated adds annotations to an object in flow style.
func annotated(object, annotations string) string {
	return strings.Replace(object, "metadata: {", "metadata: {annotations: {"+annotations+"}, ", 1)
}

func workloadNamed(kind, name, label, rest string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s "+
		"selector: {matchLabels: {app: %s} }, template: {metadata: {labels: {app: %[4]s} }, spec: {containers: "+
		"[{name: app, image: 'shop:1', envFrom: [{secretRef: {name: db} }]}]} } } }", kind, name, rest, label)
}

func deploymentSelecting(label string) string { return workloadNamed("Deployment", "shop", label, "") }

func databaseNamed(name string) string {
	const claims = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], " +
		"resources: {requests: {storage: 1Gi} } } }],"
	return workloadNamed("StatefulSet", name, "db", claims)
}

func jobRunning(name, command string) string {
	return "{apiVersion: batch/v1, kind: Job, metadata: {name: '" + name + "'}, spec: {template: {spec: " +
		"{restartPolicy: Never, containers: [{name: job, image: 'shop:1', command: [" + command + "]}]} } } }"
}

func describedCRD(description string) string {
	return "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.shop.test}" +
		", spec: {group: shop.test, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, " +
		"served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: " +
		description + "} } }]} }"
}

func TestArgoCDChoosesHelmByItsVersion(t *testing.T) {
	for version, want := range map[string]helm.Engine{"": helm.Helm4, "3.5": helm.Helm4, "3.4": helm.Helm3} {
		c := &pawlv1.PreflightCase{
			Current: argo(&pawlv1.ArgoCDSync{Version: version}),
			Cluster: &pawlv1.Cluster{FluxVersion: "2.4"},
		}
		if got := preflight.Engine(c); got != want {
			t.Errorf("Argo CD %q renders with %v, want %v", version, got, want)
		}
	}
}

func TestArgoCDRendersAsHelmTemplate(t *testing.T) {
	demands := func(condition string) chart {
		return guardChart(`{{ if not (` + condition + `) }}{{ fail "no" }}{{ end }}`)
	}
	fromFiles := argo(&pawlv1.ArgoCDSync{})
	fromFiles.ChartValuesFiles = []*pawlv1.ChartValuesFile{{Path: "ha.yaml", LaterValues: []byte(`{"m":{"b":0}}`)}}
	layered := demands(`eq (toJson .Values.m) "{\"a\":\"file\",\"b\":\"git\",\"c\":\"file\",\"d\":\"git\"}"`).
		with("ha.yaml", "m: {a: file, b: file, c: file}")
	testUpgrades(t, map[string]upgrade{
		"an install at revision 1": {
			candidate: demands(`and .Release.IsInstall (not .Release.IsUpgrade) (eq .Release.Revision 1)`),
			settings:  pruning(),
		},
		"no suffix in the version, and Helm's own APIs": {
			candidate: demands(`and (eq .Capabilities.KubeVersion.Version "v1.33.2") ` +
				`(.Capabilities.APIVersions.Has "policy/v1beta1")`),
			cluster:  &pawlv1.Cluster{KubeVersion: "v1.33.2-eks-a1b2c3d"},
			settings: pruning(),
		},
		"the source's own version, APIs and namespace": {
			candidate: demands(`and (eq .Capabilities.KubeVersion.Minor "20") (eq .Release.Namespace "other") ` +
				`(.Capabilities.APIVersions.Has "a.test/v1") (not (.Capabilities.APIVersions.Has "b.test/v1"))`),
			cluster: &pawlv1.Cluster{ApiVersions: []string{"b.test/v1"}},
			settings: argo(&pawlv1.ArgoCDSync{
				KubeVersion: "1.20.0", ApiVersions: []string{"a.test/v1"}, TemplateNamespace: "other",
			}),
		},
		"a range that the source's version fails": {
			candidate: chart{"Chart.yaml": "kubeVersion: '>=1.25.0'"},
			settings:  argo(&pawlv1.ArgoCDSync{KubeVersion: "1.20.0"}),
			want:      findings("kube-version: the chart needs Kubernetes >=1.25.0, and the release's kubeVersion is"),
		},
		"lookup finds not even the chart's own Secret": {
			current:   chartOf("{apiVersion: v1, kind: Secret, metadata: {name: db} }"),
			candidate: demands(`lookup "v1" "Secret" "web" "db"`),
			settings:  pruning(),
			want:      findings("render: "),
		},
		"a values file in the chart": {
			current: layered, candidate: layered, values: "m: {a: git, b: git, d: git}", settings: fromFiles,
		},
		"a values file that the new chart lacks": {
			current: chart{"ha.yaml": "a: 1"}, settings: fromFiles,
			want: findings("render: valueFiles names ha.yaml, which the chart does not have"),
		},
		"an object twice": {
			current:   chartOf(deploymentSelecting("a")),
			candidate: chartOf(deploymentSelecting("b"), deploymentSelecting("a")),
			settings:  pruning(),
			want:      findings("note invalid: Deployment shop is rendered twice, so Argo CD would warn"),
		},
	})
}

func TestArgoCDPrunes(t *testing.T) {
	const gone = "note resource-removed: it no longer has"
	removes := func(object string, settings *pawlv1.RenderInput, want ...string) upgrade {
		return upgrade{current: chartOf(object), settings: settings, want: append(want, gone)}
	}
	const deletes = "data-loss: Argo CD would delete PersistentVolumeClaim data"
	const stays = "note data-loss: PersistentVolumeClaim data is no longer rendered and stays"
	old := pruning("Prune=false")
	old.ArgoCd.Version = "3.3"
	withoutPrune := argo(&pawlv1.ArgoCDSync{Automated: true})
	testUpgrades(t, map[string]upgrade{
		"with prune":                   removes(claim, pruning(), deletes),
		"without prune":                removes(claim, withoutPrune, stays),
		"despite Helm's policy":        removes(annotated(claim, "helm.sh/resource-policy: keep"), pruning(), deletes),
		"Prune=false":                  removes(annotated(claim, syncOptions+"Prune=false"), pruning()),
		"the Application's default":    removes(claim, pruning("Prune=false")),
		"a default that 3.3 disowns":   removes(claim, old, deletes),
		"a CRD, which is never pruned": removes(describedCRD("a"), pruning()),
		"Prune=confirm": removes(annotated(claim, syncOptions+"Prune=confirm"), pruning(),
			"note resource-removed: the sync would wait", stays),
		"a renamed database without prune": {
			current: chartOf(databaseNamed("a")), candidate: chartOf(databaseNamed("b")), settings: withoutPrune,
			want: findings("data-loss: StatefulSet a is no longer rendered, and the new StatefulSet b would start",
				"note resource-added", gone),
		},
	})
}

func TestArgoCDSyncOptions(t *testing.T) {
	const refused = "immutable: the API server would refuse to change spec.selector"
	reselects := func(options string, settings *pawlv1.RenderInput, want ...string) upgrade {
		candidate := chartOf(annotated(deploymentSelecting("b"), syncOptions+"'"+options+"'"))
		return upgrade{current: chartOf(deploymentSelecting("a")), candidate: candidate, settings: settings, want: want}
	}
	grows := func(settings *pawlv1.RenderInput, want ...string) upgrade {
		candidate := chart{"crds/widget.yaml": describedCRD(strings.Repeat("a", 300<<10))}
		current := chart{"crds/widget.yaml": describedCRD("a")}
		return upgrade{current: current, candidate: candidate, settings: settings, want: want}
	}
	misspells := func(kubeVersion string, settings *pawlv1.RenderInput, want string) upgrade {
		return upgrade{
			current:   chartOf(deploymentSelecting("a")),
			candidate: chartOf(workloadNamed("Deployment", "shop", "a", "replica: 2,")),
			cluster:   &pawlv1.Cluster{KubeVersion: kubeVersion}, settings: settings, want: findings(want),
		}
	}
	ignores := func(expression string, settings *pawlv1.RenderInput, want ...string) upgrade {
		settings.ArgoCd.IgnoreDifferences = []*pawlv1.IgnoredDifference{
			{Group: "apps", Kind: "*", JqPathExpressions: []string{expression}},
		}
		resized := chartOf(strings.Replace(databaseNamed("db"), "1Gi", "2Gi", 1))
		return upgrade{current: chartOf(databaseNamed("db")), candidate: resized, settings: settings, want: want}
	}
	binding := "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: shop}, " +
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %s} }"
	rebinds := func(settings *pawlv1.RenderInput, want string) upgrade {
		return upgrade{
			current: chartOf(fmt.Sprintf(binding, "a")), candidate: chartOf(fmt.Sprintf(binding, "b")),
			settings: settings, want: findings(want),
		}
	}
	const claims = ".spec.volumeClaimTemplates[]?.spec"
	const respect = "RespectIgnoreDifferences=true"
	testUpgrades(t, map[string]upgrade{
		"an immutable field":       reselects("", pruning(), refused),
		"Replace alone":            reselects("", pruning("Replace=true"), refused),
		"Force on the Application": reselects("", pruning("Force=true", "Replace=true"), refused),
		"Force and Replace":        reselects("Force=true, Replace=true", pruning()),
		"Force": reselects("Force=true", pruning(),
			"note immutable: spec.selector cannot change, so Argo CD would delete Deployment shop and create it again"),
		"Force on the server": reselects("Force=true", pruning("ServerSideApply=true"),
			"invalid: Argo CD could not apply Deployment shop: kubectl refuses Force=true", refused),
		"Force on a claim that cannot change": {
			current:   chartOf(claim),
			candidate: chartOf(annotated(strings.Replace(claim, "Once", "Many", 1), syncOptions+"Force=true")),
			settings:  pruning(), want: findings("data-loss: spec"),
		},
		"Force and Replace on a claim": {
			current: chartOf(claim), candidate: chartOf(annotated(claim, syncOptions+"Force=true")),
			settings: pruning("Replace=true"), want: findings("data-loss: Argo CD would delete PersistentVolumeClaim"),
		},
		"a large CRD":               grows(pruning(), "invalid: Argo CD could not apply CustomResourceDefinition"),
		"a large CRD on the server": grows(pruning("ServerSideApply=true")),
		"a large CRD, replaced":     grows(pruning("Replace=true")),
		"a large CRD, skipped":      grows(argo(&pawlv1.ArgoCDSync{SkipCrds: true})),

		"an unknown field":                 misspells("1.33.0", pruning(), "note invalid: the API server would drop"),
		"an unknown field, server-side":    misspells("1.33.0", pruning("ServerSideApply=true"), "invalid: "),
		"an unknown field in 1.24":         misspells("1.24.0", pruning(), "invalid: "),
		"an unknown field, not validated":  misspells("1.24.0", pruning("Validate=false"), "note invalid: "),
		"an ignored field":                 ignores(claims, pruning(respect)),
		"a field that only the diff omits": ignores(claims, pruning(), "immutable: "),
		"an expression that is not a path": ignores(claims+" | select(.a)", pruning(respect), "immutable: "),
		"a binding's role":                 rebinds(pruning(), "note immutable: roleRef"),
		"a role, on the server":            rebinds(pruning("ServerSideApply=true"), "immutable: "),
		"a CRD with its first object": {
			candidate: chartOf(describedCRD("a"), "{apiVersion: shop.test/v1, kind: Widget, metadata: {name: a} }"),
			kinds:     &pawlv1.KindsAnswer{}, settings: pruning(), want: findings("note resource-added"),
		},
	})
}

func TestArgoCDHooks(t *testing.T) {
	changes := func(name, annotations string, want ...string) upgrade {
		return upgrade{
			current:   chartOf(annotated(jobRunning(name, "a"), annotations)),
			candidate: chartOf(annotated(jobRunning(name, "b"), annotations)),
			settings:  pruning(), want: want,
		}
	}
	addsInvalid := func(annotations string, want ...string) upgrade {
		current := chartOf(deploymentSelecting("a"))
		candidate := chartOf(deploymentSelecting("a"), annotated(jobRunning("Bad_Name", "a"), annotations))
		return upgrade{current: current, candidate: candidate, settings: pruning(), want: want}
	}
	const invalid = "invalid: the API server would refuse Job Bad_Name"
	hookClaim := chartOf(annotated(claim, "helm.sh/hook: pre-install"))
	testUpgrades(t, map[string]upgrade{
		"pre-install runs":              addsInvalid("helm.sh/hook: pre-install", invalid),
		"a test does not":               addsInvalid("helm.sh/hook: test"),
		"a rollback hook does not":      addsInvalid("helm.sh/hook: pre-rollback"),
		"Argo CD's annotation wins":     addsInvalid("helm.sh/hook: pre-upgrade, argocd.argoproj.io/hook: Skip"),
		"Argo CD's own hook is created": changes("migrate", "argocd.argoproj.io/hook: PreSync"),
		"the revision renames nothing":  changes("migrate-{{ .Release.Revision }}", "a: b", "immutable: "),
		"a hook that stays": changes("migrate", "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-failed",
			"immutable: the API server would refuse to change spec.template"),
		"a claim that is a hook": {
			current: hookClaim, candidate: hookClaim, settings: pruning(),
			want: findings("data-loss: Argo CD would delete PersistentVolumeClaim data"),
		},
	})
}

func TestArgoCDRegeneratesPasswords(t *testing.T) {
	const secret = `{{ $old := lookup "v1" "Secret" .Release.Namespace "db" }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {user: YQ==, password: {{ dig "data" "password" ` +
		`(.Values.password | default (randAlphaNum 12) | b64enc) $old }} } }`
	const overwrites = ": the sync would overwrite password of Secret db with new random content"
	database := chartOf(secret, databaseNamed("db"))
	stateless := chartOf(secret, deploymentSelecting("a"))
	protected := pruning("RespectIgnoreDifferences=true")
	protected.ArgoCd.IgnoreDifferences = []*pawlv1.IgnoredDifference{
		{Kind: "Secret", Name: "db", JsonPointers: []string{"/data/password"}},
	}
	testUpgrades(t, map[string]upgrade{
		"of a database": {
			current: database, candidate: database, settings: pruning(), want: findings("data-loss" + overwrites),
		},
		"without data": {
			current: stateless, candidate: stateless, settings: pruning(),
			want: findings("note default-changed" + overwrites),
		},
		"set in values": {current: database, candidate: database, settings: pruning(), values: "password: a"},
		"ignored":       {current: database, candidate: database, settings: protected},
		"under Flux":    {current: database, candidate: database},
	})
}

func TestKustomizationsActOnChartOutput(t *testing.T) {
	through := func(steps ...string) *pawlv1.RenderInput {
		input := argo(&pawlv1.ArgoCDSync{ThroughKustomize: true})
		for _, step := range steps {
			input.PostRenderers = append(input.PostRenderers, []byte(step))
			input.PostRendererFiles = append(input.PostRendererFiles, "kustomization.yaml")
		}
		return input
	}
	patch := func(needsObject bool) string {
		return fmt.Sprintf(`{"patches": [{"target": {"kind": "Deployment", "name": "shop"}, "needsObject": %t, `+
			`"writtenAt": "the patch at a.yaml:1", "patch": "- {op: add, path: /spec/replicas, value: 3}"}]}`,
			needsObject)
	}
	renames := func(settings *pawlv1.RenderInput, want string) upgrade {
		return upgrade{
			current:   chartOf(deploymentSelecting("a")),
			candidate: chartOf(workloadNamed("Deployment", "store", "a", "")),
			settings:  settings, want: findings(want, "note resource-added", "note resource-removed"),
		}
	}
	same := chartOf(deploymentSelecting("a"))
	testUpgrades(t, map[string]upgrade{
		"a lost target": renames(through(`{"namePrefix": "a-"}`, patch(false)),
			"lost-patch: the patch at a.yaml:1 used to change Deployment a-shop"),
		"a lost object": renames(through(patch(true)), "lost-patch: the patch at a.yaml:1 is for Deployment shop"),
		"lost replicas": renames(through(`{"replicas": [{"name": "shop", "count": 2}]}`),
			"lost-patch: replicas[0] of kustomization.yaml names shop"),
		"an object twice": {
			current: same, candidate: chartOf(deploymentSelecting("a"), deploymentSelecting("a")), settings: through(),
			want: findings("invalid: kustomize would refuse the chart's output: Deployment shop is rendered twice"),
		},
		"replacements": {
			current: same, candidate: same, settings: through(`{"unfollowed": ["replacements"]}`),
			want: findings("unverified: the chart's output was checked without the replacements of kustomization.yaml"),
		},
	})
}
