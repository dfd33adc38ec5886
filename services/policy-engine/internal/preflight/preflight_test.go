package preflight_test

import (
	"net"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func is(findings ...string) []string { return findings }

func TestFailures(t *testing.T) {
	plain := data(`a: "{{ .Values.a }}"`)
	schema := "values.schema.json"
	cronJob := func(apiVersion string) chart {
		return plain.and("templates/job.yaml", "{{ if .Values.job.enabled }}\n{apiVersion: "+apiVersion+", kind: CronJob, metadata: {name: j}}\n{{ end }}")
	}
	secret := &pawlv1.RenderInput{StandIns: []string{"a"}}
	try(t, map[string]upgrade{
		"a list that became one of maps": {
			old: data(`a: "{{ range .Values.in.hosts }}{{ . }}{{ end }}"`), new: data(`a: "{{ range .Values.in.hosts }}{{ .host }}{{ end }}"`),
			values: "{other: 1, in: {hosts: [a.example]}}", want: is("render in.hosts[0]: template: shop/templates/main.yaml"),
		},
		"a value that is now required": {old: plain, new: data(`b: {{ .Values.b.c }}`), want: is("render b.c: ")},
		"NOTES.txt":                    {old: plain, new: plain.and("templates/NOTES.txt", `{{ if .Values.a }}{{ fail "a is gone" }}{{ end }}`), values: "a: x", want: is("render a: ")},
		"only on an upgrade":           {old: plain, new: plain.and("templates/guard.yaml", `{{ if .Release.IsUpgrade }}{{ fail "no" }}{{ end }}`), want: is("render: ")},
		"output that is not YAML":      {old: plain, new: plain.and("templates/bad.yaml", "a: ["), want: is("render: YAML parse error on shop/templates/bad.yaml")},
		"a subchart that is not there": {old: plain, new: plain.and("Chart.yaml", "dependencies: [{name: db, version: 1.0.0}]"), want: is("render: the chart does not hold its subchart db")},
		"a values file that is gone":   {old: plain.and("p.yaml", "a: 1"), new: plain, setup: &pawlv1.RenderInput{ValuesFiles: []string{"p.yaml"}}, want: is("render: valuesFiles names p.yaml")},
		"the same failure in both":     {old: data(`a: {{ required "a is needed" .Values.a }}`), new: data("\n" + `a: {{ required "a is needed" .Values.a }}`), want: is("not compared: the current version fails to render in the same way")},
		"another failure":              {old: data(`a: {{ required "a is needed" .Values.a }}`), new: data(`a: {{ fail "never" }}`), want: is("render: ")},
		"a failure on a stand-in":      {old: plain, new: data(`a: "{{ if lt (len .Values.a) 32 }}{{ fail "too short" }}{{ end }}"`), values: "a: pawl-secret-1", setup: secret, want: is("unverified: it fails to render with stand-ins")},
		"a stand-in that is not JSON":  {old: plain, new: data(`a: "{{ mustFromJson .Values.a }}"`), values: "a: pawl-secret-1", setup: secret, want: is("unverified: it fails to render with stand-ins")},
		"a guard on a Secret's key":    {old: plain, new: data(`a: "{{ if .Values.a }}{{ fail "a is gone" }}{{ end }}"`), values: "a: pawl-secret-1", setup: secret, want: is("render a: ")},
		"a removed API in crds/, where upgrades apply that": {
			old: plain, new: plain.and("crds/a.yaml", "{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: a}}"),
			setup: &pawlv1.RenderInput{Crds: true}, want: is("removed-api"),
		},
		"a failure on a Secret's shape": {old: plain, new: data(`a: "{{ .Values.a.key }}"`), values: "a: pawl-secret-1", setup: secret, want: is("render a.key: ")},
		"an API that only a cluster knows": {
			old: plain, new: plain.and("templates/guard.yaml", `{{ if not (.Capabilities.APIVersions.Has "x.example/v1") }}{{ fail "install x" }}{{ end }}`),
			want: is("unverified: it renders only if the cluster has what it looks for"),
		},
		"a post-renderer that no longer fits": {
			old: plain, new: data("b: x"), setup: &pawlv1.RenderInput{PostRenderers: [][]byte{[]byte(`{"patches":[{"target":{"kind":"ConfigMap"},"patch":"- {op: remove, path: /data/a}"}]}`)}},
			want: is("render: postRenderers[0]: "),
		},
		"a schema with no such key": {
			old: plain, new: plain.and(schema, `{"properties": {"w": {"additionalProperties": false}}}`), values: "w: {stray: 1}", want: is("schema w.stray: the schema has no such key"),
		},
		"a subchart's schema": {
			old: plain, values: "db: {size: big}", want: is("schema db.size: got string, want integer"),
			new: plain.and("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}").and("charts/db/"+schema, `{"properties": {"size": {"type": "integer"}}}`),
		},
		"a schema that is turned off": {old: plain, new: plain.and(schema, `{"required": ["b"]}`), setup: &pawlv1.RenderInput{SkipSchema: true}},
		"a schema on a stand-in": {
			old: plain, new: plain.and(schema, `{"properties": {"a": {"enum": ["x"]}}}`), values: "a: pawl-secret-1", setup: secret, want: is("unverified: the value of a is a stand-in"),
		},
		"a schema that both fail": {old: plain.and(schema, `{"required": ["b"]}`), new: plain.and(schema, `{"required": ["b"]}`), want: is("unverified: the value of b fails the current")},
		"a newer Kubernetes": {
			old: plain, new: plain.and("Chart.yaml", `kubeVersion: ">=1.31.0-0"`), cluster: &pawlv1.Cluster{KubeVersion: "1.30"},
			want: is("kube-version: the chart needs Kubernetes >=1.31.0-0, and the cluster is at 1.30"),
		},
		"a removed API": {
			old: cronJob("batch/v1"), new: cronJob("batch/v1beta1"), values: "job: {enabled: true}",
			want: is("removed-api job.enabled: CronJob j uses batch/v1beta1, which was removed in Kubernetes 1.25"),
		},
		"an API that this cluster still has": {old: cronJob("batch/v1"), new: cronJob("batch/v1beta1"), values: "job: {enabled: true}", cluster: &pawlv1.Cluster{KubeVersion: "1.24"}},
		"an API that is chosen by the cluster's": {
			old: cronJob("batch/v1"), new: cronJob(`{{ ternary "batch/v1beta1" "batch/v1" (.Capabilities.APIVersions.Has "batch/v1beta1") }}`), values: "job: {enabled: true}",
		},
	})
}

func TestARemoteSchemaIsNotFetched(t *testing.T) {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	remote := `{"$ref": "http://` + listener.Addr().String() + `/s.json#/definitions/x"}`
	// Nothing accepts there, so a request would never end.
	try(t, map[string]upgrade{"the rest applies": {
		old: data(""), values: "{a: 1, b: 1}", want: is("note remote-schema: ", "schema b: got number, want string"),
		new: data("").and("values.schema.json", `{"properties": {"a": {"oneOf": [`+remote+`, {"$ref": "file:///other.json"}]}, "b": {"type": "string"}}}`),
	}})
}

func TestLostValues(t *testing.T) {
	gated := func(condition string) chart {
		return data("").and("templates/extra.yaml", "{{ if "+condition+" }}\n{apiVersion: v1, kind: Service, metadata: {name: extra}, spec: {ports: [{port: 80}]}}\n{{ end }}")
	}
	try(t, map[string]upgrade{
		"a renamed key": {
			old: data(`a: "{{ .Values.in.class }}"`), new: data(`a: "{{ .Values.in.className }}"`), values: "in: {class: nginx}",
			want: is("lost-value in.class: it has no effect any more; it used to set data.a of ConfigMap shop"),
		},
		"deep in a list": {
			old: data(`a: "{{ range .Values.l }}{{ .x }}{{ .m.z }}{{ end }}"`), new: data(`a: "{{ range .Values.l }}{{ .x }}{{ end }}"`), values: "l: [{x: p, m: {z: q}}]",
			want: is("lost-value l[0].m.z: "),
		},
		"one that equalled the old default":          {old: data(`a: "{{ .Values.k }}"`).and("values.yaml", "k: 1"), new: data(`a: "2"`), values: "k: 1", want: is("lost-value k: ")},
		"a switch that turned something on":          {old: gated(".Values.x"), new: gated("false"), values: "x: true", want: is("lost-value x: it has no effect any more; it used to set Service extra", "note resource-removed")},
		"a switch that kept something out":           {old: gated(".Values.x"), new: gated("true"), values: "x: false", want: is("lost-value x: it has no effect any more; it used to keep out Service extra", "note resource-added")},
		"a null that removed a default":              {old: gated(".Values.x").and("values.yaml", "x: true"), new: gated("true"), values: "x: null", want: is("lost-value x: ", "note resource-added")},
		"a number that another flag happens to have": {old: data(`a: "--max={{ .Values.max }}"`), new: data(`a: "--max=10 --retries=3"`), values: "max: 3", want: is("lost-value max: ")},
		"one that is checked, and not used": {
			old: data(`a: "{{ .Values.mode }}"`), values: "mode: ha", want: is("lost-value mode: "),
			new: data(`a: single{{ if not (has .Values.mode (list "ha" "single")) }}{{ fail "no" }}{{ end }}`).and("values.yaml", "mode: single"),
		},
		"a line of a file, in a Secret": {
			old: object("v1", "Secret", `data: {f: {{ printf "a=1\nb=%s\nc=%s" .Values.b (randAlpha 9) | b64enc }} }`), values: "b: hello",
			new: object("v1", "Secret", `data: {f: {{ printf "a=2\nb=\nc=%s" (randAlpha 9) | b64enc }} }`), want: is("lost-value b: "),
		},
		"one that only the notes still read": {old: data(`a: "{{ .Values.a }}"`), new: data("").and("templates/NOTES.txt", "{{ .Values.a }}"), values: "a: x", want: is("lost-value a: ")},
		"a subchart that has another name": {
			old:    data("").and("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}").and("charts/db/templates/a.yaml", data(`a: "{{ .Values.a }}"`)["templates/main.yaml"]),
			new:    data("").and("charts/pg/Chart.yaml", "{apiVersion: v2, name: pg, version: 1.0.0}").and("charts/pg/templates/a.yaml", data(`a: "{{ .Values.a }}"`)["templates/main.yaml"]),
			values: "db: {a: x}", want: is("lost-value db.a: "),
		},
	})
}

func TestWhatMustNotBlock(t *testing.T) {
	random := `p: {{ randAlphaNum 20 | quote }}, c: {{ (genSignedCert .Values.host nil nil 1 (genCA "ca" 1)).Cert | quote }}, t: {{ now | date "150405" | quote }}, u: {{ uuidv4 }}, `
	const monitor = "{apiVersion: x.example/v1, kind: Monitor, metadata: {name: m}}\n{{ end }}"
	guarded := func(more string) chart {
		return object("v1", "Secret", `{{ $old := lookup "v1" "Secret" .Release.Namespace .Release.Name }}{{ if and .Release.IsUpgrade (not $old) }}{{ fail "give the password" }}{{ end }}
stringData: {p: {{ randAlpha 9 }}, `+more+`}`)
	}
	job := func(name string) chart {
		return chart{"templates/job.yaml": `{apiVersion: batch/v1, kind: Job, metadata: {` + name + `}, spec: {template: {spec: {version: "{{ .Chart.Version }}"}}}}`}
	}
	try(t, map[string]upgrade{
		"a key that neither reads": {old: data("a: x"), new: data("a: z"), values: "{stray: {k: 1, b: true, s: x}}"},
		"a free-form map": {
			old: object("v1", "ConfigMap", "data: {{ toJson .Values.env }}"), new: object("v1", "ConfigMap", "data: {v: z, all: {{ toYaml .Values.env | quote }} }"),
			values: `env: {A: "1", B: x, C: ""}`,
		},
		"a new default that equals it": {old: data(`a: "{{ .Values.k }}", v: x`), new: data(`a: "{{ .Values.renamed }}", v: z`).and("values.yaml", "renamed: 3"), values: "k: 3"},
		"that, in a line that changes": {
			old: running("{{ .Values.registry }}/app:{{ .Chart.AppVersion }}"), new: running("registry.example/app:{{ .Chart.AppVersion }}"), values: "registry: registry.example",
			want: is("note image-changed: registry.example/app:1.0.0 becomes registry.example/app:1.1.0"),
		},
		"a switch that is now always on":    {old: data(`{{ if .Values.x }}a: x, b: x, c: x{{ end }}`), new: data("a: x, b: x, c: z"), values: "x: true"},
		"one that was off, and is gone":     {old: data(`v: x, {{ if .Values.x }}a: x{{ end }}`), new: data("v: z"), values: "x: false"},
		"a word that is only compared":      {old: data(`a: "{{ .Values.mode }}"`), new: data(`{{ if eq .Values.mode "ha" }}b: x{{ end }}`), values: "mode: ha"},
		"random passwords and certificates": {old: data(random + "v: x"), new: data(random + "v: z"), values: "{host: a.example, stray: 1}"},
		"randomness that tpl is given":      {old: data(`p: {{ tpl .Values.p . }}, v: x`), new: data(`p: {{ tpl .Values.p . }}, v: z`), values: `{p: "{{ randAlpha 9 }}", stray: 1}`},
		"a password that lookup keeps":      {old: guarded("v: x"), new: guarded("v: z")},
		"a job that is a hook":              {old: job("name: j, annotations: {helm.sh/hook: pre-upgrade}"), new: job("name: j, annotations: {helm.sh/hook: pre-upgrade}")},
		"a job with a name of its own":      {old: job("name: j-{{ randAlpha 5 }}"), new: job("name: j-{{ randAlpha 5 }}")},
		"a test hook":                       {old: job(`name: "t{{ .Values.a }}", annotations: {helm.sh/hook: test}`), new: chart{}, values: "a: x"},
		"the default registry, spelled out": {
			old: running("{{ .Values.image.repository }}"), new: running("docker.io/{{ .Values.image.repository }}"), values: "image: {repository: team/app}", want: is("note image-changed"),
		},
		"a new test for an API that it already uses": {
			old: chart{"templates/a.yaml": "{{ if .Values.x }}\n" + monitor}, values: "x: true",
			new: chart{"templates/a.yaml": `{{ if and .Values.x (.Capabilities.APIVersions.Has "x.example/v1") }}` + "\n" + monitor},
		},
		"one for an API that only a cluster knows": {
			old: data(`a: "{{ .Values.a }}"`), new: data(`{{ if .Capabilities.APIVersions.Has "x.example/v1" }}a: "{{ .Values.a }}"{{ end }}`), values: "a: x",
			want: is("unverified: the value of a now has an effect only if"),
		},
		"a default of the API server's":     {old: object("v1", "Service", "spec: {type: {{ .Values.type }} }"), new: object("v1", "Service", "spec: {}"), values: "type: ClusterIP"},
		"a flag that became a variable":     {old: data(`args: "--log={{ .Values.log }}"`), new: data("LOG: info"), values: "log: info"},
		"both the old key and the new":      {old: data(`args: "--workers={{ .Values.workers }}"`), new: data(`N: "{{ .Values.pool.workerCount }}"`), values: "{workers: 4, pool: {workerCount: 4}}"},
		"values that were migrated with it": {old: data(`a: "{{ .Values.old }}"`), new: data(`a: "{{ .Values.new }}"`), values: "old: x", newValues: "{new: x}"},
	})
}

func TestImages(t *testing.T) {
	const own = "{{ .Values.image.repository }}:{{ .Chart.AppVersion }}"
	try(t, map[string]upgrade{
		"a second tag": {
			old: running("{{ .Values.image }}"), new: running("{{ .Values.image }}:{{ .Chart.AppVersion }}"), values: "image: team/app:v1",
			want: is(`image image: Deployment shop has the image "team/app:v1:1.1.0", which is not a valid reference`),
		},
		"a registry in front": {
			old: running(own), new: running("registry.example/" + own), values: "image: {repository: mirror.example/team/app}",
			want: is("image image.repository: the repository now has something in front of it"),
		},
		"a repository that is the chart's own": {
			old: running(own), new: running("registry.example/"+own).and("values.yaml", "image: {repository: team/app}"), values: "image: {repository: team/app}", want: is("note image-changed"),
		},
		"one that a post-renderer mends": {
			old: running("app:1"), new: running("other:1"), setup: &pawlv1.RenderInput{PostRenderers: [][]byte{[]byte(`{"images":[{"name":"other","newName":"app"}]}`)}},
		},
	})
}

func TestWhatAnUpgradeWouldDoToTheCluster(t *testing.T) {
	selecting := func(labels string) chart {
		return object("apps/v1", "Deployment", "spec: {selector: {matchLabels: {"+labels+" }}}")
	}
	claiming := func(claim string) chart {
		return object("apps/v1", "StatefulSet", "spec: {volumeClaimTemplates: [{metadata: {name: d}, "+claim+"}]}")
	}
	sized := func(size string) chart {
		return object("v1", "PersistentVolumeClaim", "spec: {resources: {requests: {storage: "+size+"}}}")
	}
	role := func(verbs string) chart {
		return object("rbac.authorization.k8s.io/v1", "ClusterRole", `rules: [{apiGroups: [""], resources: [secrets], verbs: [`+verbs+`]}]`)
	}
	const crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.x.example}}"
	try(t, map[string]upgrade{
		"a selector": {old: selecting("a: x"), new: selecting("a: x, b: x"), want: is(`immutable: the API server would refuse to change spec.selector of Deployment shop, from {"matchLabels":{"a":"x"}} to`)},
		"a selector that a value now reaches": {
			old: selecting("a: x"), new: selecting("a: x{{ with .Values.team }}, team: {{ . }}{{ end }}"), values: "team: web", want: is("immutable team: "),
		},
		"a forced upgrade":   {old: selecting("a: x"), new: selecting("b: x"), setup: &pawlv1.RenderInput{Force: true}, want: is("note immutable")},
		"a claim template":   {old: claiming("spec: {resources: {requests: {storage: 1Gi}}}"), new: claiming("spec: {resources: {requests: {storage: 2Gi}}}"), want: is("immutable")},
		"one spelled anew":   {old: claiming("spec: {resources: {requests: {storage: 1Gi}}}"), new: claiming("kind: PersistentVolumeClaim, spec: {volumeMode: Filesystem, selector: null, resources: {requests: {storage: 1024Mi}}}")},
		"a claim that grows": {old: sized("1Gi"), new: sized("2Gi")},
		"one that shrinks":   {old: sized("2Gi"), new: sized("1Gi"), want: is("immutable")},
		"a headless Service": {old: object("v1", "Service", "spec: {}"), new: object("v1", "Service", "spec: {clusterIP: None}"), want: is("immutable")},
		"a claim that goes": {
			old: chart{"templates/a.yaml": "{{ if .Values.keep }}\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: old}}\n{{ end }}"},
			new: chart{"templates/a.yaml": "{{ if .Values.keep }}\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: new}}\n{{ end }}"}, values: "keep: true",
			want: is("data-loss keep: Helm would delete PersistentVolumeClaim old", "note resource-added: it adds PersistentVolumeClaim new", "note resource-removed"),
		},
		"a CRD that moves to crds/": {old: chart{"templates/a.yaml": crd}, new: chart{"crds/a.yaml": crd}, want: is("data-loss", "note resource-removed")},
		"one that Helm keeps": {
			old: chart{"templates/a.yaml": strings.Replace(crd, "name:", "annotations: {helm.sh/resource-policy: keep}, name:", 1)}, new: chart{}, want: is("note resource-removed"),
		},
		"wider RBAC, and deprecation": {old: role("get"), new: role("get, list").and("Chart.yaml", "deprecated: true"), want: is("note deprecated", "note rbac: it may now list secrets cluster-wide")},
		"narrower RBAC":               {old: role(`"*"`), new: role("get")},
	})
}

func TestDiffHidesNoiseAndSecrets(t *testing.T) {
	with := func(password string) chart {
		return data("a: x").and("templates/s.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {same: hunter1, other: "+password+"}}")
	}
	diffs := upgrade{old: with("hunter2"), new: with("hunter3"), values: "a: 1", newValues: "a: 2"}.run(t).GetDiffs()
	if len(diffs) != 1 || strings.Contains(diffs[0].GetText(), "hunter") || !strings.Contains(diffs[0].GetText(), "-  other: (hidden)\n+  other: (hidden, changed)\n   same: (hidden)\n") {
		t.Errorf("diffs: %v", diffs)
	}
}
