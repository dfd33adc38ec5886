package layout_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/problem"
)

func TestFollowingDirectories(t *testing.T) {
	const asJSON = `{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "json"},
	"spec": {"destination": {"name": "in-cluster"},
	"source": {"repoURL": "https://charts.example", "chart": "shop", "targetRevision": "1.0.0"}}}`
	with := func(settings string) files {
		return files{
			"root.yaml":         folder("root", "apps", "directory: {"+settings+"}"),
			"apps/web.yaml":     chart("web"),
			"apps/a.json":       asJSON,
			"apps/sub/db.yaml":  chart("db"),
			"apps/values.yaml":  "not: [yaml\n",
			"apps/skipped.yaml": "# +argocd:skip-file-rendering\n" + chart("skipped"),
			"apps/hook.yaml":    "{apiVersion: batch/v1, kind: Job, metadata: {generateName: a-}, spec: {}}\n",
		}
	}
	const (
		db   = "in-cluster db 1.0.0 apps/sub/db.yaml:6"
		json = "in-cluster json 1.0.0 apps/a.json:3"
		web  = "in-cluster web 1.0.0 apps/web.yaml:6"
	)
	checkAll(t, map[string]scenario{
		"the top": {files: with(""), releases: []string{json, web}},
		"recurse": {files: with("recurse: true"), releases: []string{db, json, web}},
		"include": {files: with("recurse: true, include: '*.yaml'"), releases: []string{db, web}},
		"exclude": {files: with("recurse: true, exclude: '{sub/*,a.json}'"), releases: []string{web}},
		"jsonnet": {
			files: with("").with(files{"apps/x.jsonnet": "{}"}), releases: []string{json, web},
			problems: []string{"apps/x.jsonnet:1: "},
		},
		"workload": {
			files:    files{"api.yaml": folderAt("api", "name: prod", "api"), "api/api.yaml": deployment},
			images:   []string{"prod 1.0.0"},
			clusters: []string{"in-cluster", "prod"},
		},
	})
}

func TestFollowingKustomizations(t *testing.T) {
	with := func(settings string) files {
		return files{
			"api.yaml":               folderAt("api", "name: prod", "api", "kustomize: {"+settings+"}"),
			"api/kustomization.yaml": "resources: [api.yaml]\nimages: [{name: example.com/api, newTag: 1.1.0}]\n",
			"api/api.yaml":           deployment,
			"newer/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" +
				"images: [{name: example.com/api, newName: example.com/next, newTag: 3.0.0}]\n",
			"pawl.yaml": "rules: [{images: patch}]\n",
		}
	}
	for settings, want := range map[string]string{
		"":                                  "1.1.0 api/kustomization.yaml:2",
		"images: ['example.com/api:2.0.0']": "2.0.0 api.yaml:6",
		"images: ['example.com/api=m.example/api:2.0.0']": "2.0.0 api.yaml:6",
		"images: ['example.com/api=m.example/api']":       "1.0.0 api/api.yaml:4",
		"images: ['example.com/api=m.example/api:*']":     "1.1.0 api/kustomization.yaml:2",
		"components: [../newer], namePrefix: x-":          "3.0.0 newer/kustomization.yaml:3",
	} {
		found := scenario{files: with(settings)}.read(t)
		if len(found.GetImages()) != 1 || len(found.GetPins()) != 1 || len(found.GetProblems()) > 0 {
			t.Fatalf("with %q the inventory is %s", settings, found)
		}
		pin := found.GetPins()[0]
		got := found.GetImages()[0].GetTag() + " " + problem.Where(pin.GetLocation())
		if got != want || pin.GetVersion() == nil {
			t.Errorf("with %q the image is %s, want %s; its pin is %s", settings, got, want, pin)
		}
	}
}

func TestWhichURLIsThisRepository(t *testing.T) {
	prod := files{"root.yaml": folderAt("root", "name: prod", "apps"), "apps/web.yaml": chart("web")}
	at := func(revision string) files {
		return prod.with(files{"root.yaml": folderAt("root", "name: prod", "apps", "targetRevision: "+revision)})
	}
	foreign := files{
		"theirs.yaml":     application("theirs", "name: edge", "repoURL: 'https://git.example/o/tool', path: deploy"),
		"deploy/api.yaml": deployment,
	}
	const web = "prod web 1.0.0 apps/web.yaml:6"
	checkAll(t, map[string]scenario{
		"another spelling": {files: prod, url: "git@git.example:Team/fleet", branch: "main", releases: []string{web}},
		"a fork": {
			files: prod, url: "https://git.example/me/fleet", branch: "main", releases: []string{web},
			problems: []string{"is assumed to be this repository"},
		},
		"a fork that pawl.yaml confirms": {
			files: prod.with(files{"pawl.yaml": "sources: [{repoURL: '" + ownURL + "'}]\n"}),
			url:   "https://git.example/me/fleet", branch: "main", releases: []string{web},
		},
		"another repository with a folder of the same name": {
			files: prod.with(foreign), releases: []string{web}, problems: []string{"theirs.yaml:6: "},
		},
		"a checkout":  {files: prod, url: "/home/me/work", releases: []string{web}},
		"this branch": {files: at("live"), url: ownURL, branch: "live", releases: []string{web}},
		"another branch": {
			files: at("live"), url: ownURL, branch: "main",
			releases: []string{web + " from branch live"}, problems: []string{"only when they are merged"},
		},
		"a tag": {
			files:    at("v1.2.0"),
			releases: []string{web + " from a tag or a commit"}, problems: []string{"is fixed to a tag"},
		},
	})
}

func TestSourcesThatAreNotReadAreReported(t *testing.T) {
	base := files{"root.yaml": folder("root", "apps"), "apps/web.yaml": chart("web"), "x/README": ""}
	reporting := func(name, content, want string) scenario {
		return scenario{
			files:    base.with(files{name: content}),
			releases: []string{"in-cluster web 1.0.0 apps/web.yaml:6"},
			problems: []string{want},
		}
	}
	checkAll(t, map[string]scenario{
		"a plugin":           reporting("apps/x.yaml", folder("x", "x", "plugin: {name: sops}"), `the plugin "sops"`),
		"a missing folder":   reporting("apps/x.yaml", folder("x", "gone"), "apps/x.yaml:6: path gone does not exist"),
		"a path that leaves": reporting("apps/x.yaml", folder("x", "../x"), "leaves the repository"),
		"no kustomization": reporting(
			"apps/x.yaml", folder("x", "x", "kustomize: {namePrefix: a}"), "no kustomization"),
		"a helmfile": reporting("x/helmfile.yaml", "releases: []\n", "x/helmfile.yaml:1: "),
	})
}

func TestNothingFoundSaysWhy(t *testing.T) {
	for want, f := range map[string]files{
		"this is a helmfile":         {"helmfile.yaml.gotmpl": ""},
		"does not evaluate Jsonnet":  {"apps.jsonnet": "{}"},
		"no Application has a chart": {"api.yaml": folder("api", "api"), "api/api.yaml": deployment},
		"which is not followed":      {"api.yaml": folder("api", "api", "plugin: {}")},
		"ignores cluster prod": {
			"web.yaml": chartAt("web", "name: prod", "1.0.0"), "pawl.yaml": "clusters: [{name: prod, ignore: true}]\n",
		},
	} {
		got := scenario{files: f}.read(t).GetNothingFound().GetProblem().GetMessage()
		if !strings.Contains(got, want) {
			t.Errorf("the cause is %q, want %q", got, want)
		}
	}
}

func TestAURLThatATemplateMakesIsJudgedByAllItsPaths(t *testing.T) {
	const set = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: web}
spec:
  generators: [{list: {elements: [{env: prod, url: "https://g.example/a"}, {env: dev, url: "https://g.example/a"}]}}]
  template:
    metadata: {name: "web-{{env}}"}
    spec:
      destination: {name: "{{env}}"}
      sources:
      - {repoURL: "{{url}}", ref: values}
      - repoURL: https://charts.example
        chart: shop
        targetRevision: 1.0.0
        helm: {ignoreMissingValueFiles: true, valueFiles: ["$values/envs/{{env}}/values.yaml"]}
`
	scenario{
		files:    files{"set.yaml": set, "envs/prod/values.yaml": "a: 1\n"},
		releases: []string{"dev web-dev 1.0.0 set.yaml:14", "prod web-prod 1.0.0 set.yaml:14"},
	}.check(t)
}

func TestPawlYAMLGivesAGeneratorOnlyTheClustersThatNothingElseReaches(t *testing.T) {
	const set = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: web}
spec:
  generators: [{clusters: {selector: {matchLabels: {env: prod}}}}]
  template:
    metadata: {name: "web-{{name}}"}
    spec:
      destination: {server: "{{server}}"}
      source: {repoURL: "https://charts.example", chart: shop, targetRevision: 1.0.0}
`
	scenario{
		files: files{
			"argocd/set.yaml":         set,
			"clusters/flux/shop.yaml": fluxRelease,

			"pawl.yaml": "clusters: [{name: edge, labels: {env: prod}}, {name: flux, labels: {env: prod}}]",
		},
		releases: []string{"edge web-edge 1.0.0 argocd/set.yaml:10", "flux shop 1.4.2 clusters/flux/shop.yaml:9"},
	}.check(t)
}
