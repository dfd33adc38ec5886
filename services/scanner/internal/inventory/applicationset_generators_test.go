package inventory_test

import (
	"strings"
	"testing"
)

const twoElements = "generators:\n- list:\n    elements:\n" +
	"    - {name: dev, version: 1.0.0}\n    - {name: prod, version: 2.0.0}\n"

var (
	flatTemplate = appSetTemplate("{{name}}", "{{ version }}")
	goTemplate   = appSetTemplate("{{.name}}", "{{ .version }}")
	devAndProd   = []string{"dev 1.0.0", "prod 2.0.0"}
)

func TestListGenerators(t *testing.T) {
	saved := withAppSet(twoElements, flatTemplate)
	saved[appSetFile] = "\ufeff" + strings.ReplaceAll(saved[appSetFile], "\n", "\r\n")
	runAppSetCases(t, map[string]appSetCase{
		"plain parameters": {files: withAppSet(twoElements, flatTemplate), releases: devAndProd},
		"Go templates":     {files: withAppSet(strictKeys, twoElements, goTemplate), releases: devAndProd},
		"CRLF and a BOM":   {files: saved, releases: devAndProd},
		"values of an element": {
			files: withAppSet("generators: [list: {elements: [{name: dev, values: {v: 1.0.0}}]}]\n",
				appSetTemplate("{{name}}", "v{{values.v}}")),
			releases: []string{"dev v1.0.0"},
		},
		"elementsYaml": {
			files: withAppSet(goDialect, "generators:\n- list:\n    elements: [{name: dev, version: 1.0.0}]\n"+
				"    elementsYaml: |\n      - name: prod\n        version: 2.0.0\n", goTemplate),
			releases: devAndProd,
		},
		"a selector": {
			files: withAppSet(twoElements,
				"  selector: {matchExpressions: [{key: name, operator: NotIn, values: [dev]}]}\n", flatTemplate),
			releases: devAndProd[1:],
		},
		"a generator's own template": {
			files: withAppSet("generators:\n- list: {elements: [name: dev]}\n- list:\n    elements: [name: prod]\n"+
				"    template: {metadata: {}, spec: {project: '', source: {repoURL: '', targetRevision: 2.0.0}}}\n",
				appSetTemplate("{{name}}", "1.0.0")),
			releases: devAndProd,
		},
		"an overlay's patch of an element": {
			files: files{
				"base/set.yaml":           withAppSet(twoElements, flatTemplate)[appSetFile],
				"base/kustomization.yaml": "resources: [set.yaml]",
				"clusters/hub/kustomization.yaml": "resources: [../../base]\npatches:\n" +
					"- target: {kind: ApplicationSet}\n" +
					"  patch: '- {op: replace, path: /spec/generators/0/list/elements/1/version, value: 2.5.0}'\n",
			},
			releases: []string{"dev 1.0.0", "prod 2.5.0"},
		},
	})
}

func gitGenerator(fields string) string {
	return "generators: [git: {" + fleetGit + ", " + fields + "}]\n"
}

var perClusterFiles = files{
	"envs/dev/config.yaml":     "shop: {version: 1.0.0}\n",
	"envs/eu/prod/config.json": "{\n\t\"shop\": {\"version\":\"2.0.0\"}\n}",
	"envs/old/config.yaml":     "shop: {version: 0.1.0}\n",
	"envs/.hidden/README.md":   "",
}

func TestGitGenerators(t *testing.T) {
	const configs = `files: [path: "envs/*/config.*", {path: envs/old, exclude: true}]`
	const newGlobbing = "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cmd-params-cm}, " +
		"data: {applicationsetcontroller.enable.new.git.file.globbing: 'true'}}"
	byFile := appSetTemplate("{{path.basename}}", "{{shop.version}}")
	runAppSetCases(t, map[string]appSetCase{
		"YAML and JSON files": {
			files: union(perClusterFiles, withAppSet(gitGenerator(configs), byFile)), releases: devAndProd,
		},
		"files with Go templates, a prefix and values": {
			files: union(perClusterFiles, withAppSet(strictKeys,
				gitGenerator(configs+", pathParamPrefix: env, values: {v: '{{.shop.version}}'}"),
				appSetTemplate("{{last .env.path.segments}}", "{{.values.v}}"))),
			releases: devAndProd,
		},
		"the new globbing": {
			files: union(union(perClusterFiles, files{
				"clusters/hub/settings.yaml":      newGlobbing,
				"clusters/hub/kustomization.yaml": "resources: [set.yaml, settings.yaml]",
			}),
				withAppSet(gitGenerator(`files: [path: "envs/*/config.*"]`), byFile)),
			releases: []string{"dev 1.0.0", "old 0.1.0"},
		},
		"a file with a list": {
			files: union(files{"envs/all.yaml": "- {name: dev, version: 1.0.0}\n- {name: prod, version: 2.0.0}\n"},
				withAppSet(goDialect, gitGenerator("files: [path: envs/all.yaml]"), goTemplate)),
			releases: devAndProd,
		},
		"folders": {
			files: union(perClusterFiles, withAppSet(
				gitGenerator(`directories: [{path: envs/old, exclude: true}, path: "envs/*"]`),
				appSetTemplate("{{path[1]}}", "3.0.0"))),
			releases: []string{"dev 3.0.0", "eu 3.0.0"},
		},
		"a number that loses a digit": {
			files: union(files{"envs/dev/config.yaml": "shop: {version: 1.10}"},
				withAppSet(gitGenerator(configs), byFile)),
			releases: []string{"dev 1.1: transformed"},
		},
		"clusters' Secrets as files": {
			files: union(twoAppSetClusters, withAppSet(goDialect, gitGenerator("files: [path: clusters/hub/dev.yaml]"),
				appSetTemplate("{{.stringData.name}}", "1.0.0",
					"helm: {valuesObject: {a: '{{.stringData.config}}'}}"))),
			releases: devAndProd[:1],
		},
		"a file that does not parse": {
			files: union(union(perClusterFiles, files{"envs/dev/config.yaml": "a: 1\nb: [\n"}),
				withAppSet(gitGenerator(configs), byFile)),
			problems: []string{"envs/dev/config.yaml:3: ApplicationSet argocd/shop cannot be expanded: invalid YAML"},
		},
		"another repository": {
			files:    withAppSet(gitGenerator(configs), byFile),
			problems: []string{"set.yaml:5: ApplicationSet argocd/shop has a git generator whose repository is not"},
		},
	})
}

func TestClustersGenerators(t *testing.T) {
	const (
		labelled = "generators: [clusters: {selector: {matchExpressions: [{key: env, operator: Exists}]}}]\n"
		declared = "clusters:\n- {name: dev, labels: {env: dev}}\n- name: prod\n  labels: {env: prod, shop: 2.0.0}\n"
	)
	withDefault := appSetTemplate("{{.name}}", `{{ index .metadata.labels "shop" | default "3.0.0" }}`)
	runAppSetCases(t, map[string]appSetCase{
		"no selector includes Argo CD's own cluster": {
			files: union(twoAppSetClusters,
				withAppSet("generators: [clusters: {}]\n", appSetTemplate("{{name}}", "3.0.0"))),
			releases: []string{"dev 3.0.0", "hub 3.0.0", "prod 3.0.0"},
		},
		"an annotation, through values": {
			files: union(twoAppSetClusters, withAppSet("generators:\n- clusters:\n"+
				"    selector: {matchLabels: {env: dev}}\n    values: {v: '{{metadata.annotations.shop_version}}'}\n",
				appSetTemplate("{{name}}", "{{values.v}}"))),
			releases: devAndProd[:1],
		},
		"a label, or a default": {
			files:    union(twoAppSetClusters, withAppSet(strictKeys, labelled, withDefault)),
			releases: []string{"dev 3.0.0", "prod 2.0.0"},
		},
		"a label in pawl.yaml": {
			files:    union(files{"pawl.yaml": declared}, withAppSet(strictKeys, labelled, withDefault)),
			releases: []string{"dev 3.0.0", "prod 2.0.0: this line only tells Pawl which version to assume"},
		},
		"an annotation that pawl.yaml does not give": {
			files: union(files{"pawl.yaml": declared}, withAppSet(strictKeys, labelled,
				appSetTemplate("{{.name}}", "3.0.0", "helm: {valuesObject: {a: '{{.metadata.annotations.role}}'}}"))),
			releases: []string{"dev 3.0.0", "prod 3.0.0"},
		},
		"a test of an annotation that pawl.yaml does not give": {
			files: union(files{"pawl.yaml": declared}, withAppSet(goDialect, labelled,
				appSetTemplate("{{.name}}", `{{ default "3.0.0" .metadata.annotations.shop }}`))),
			releases: []string{"dev 3.0.0", "prod 3.0.0"},
			problems: []string{"tests the annotation shop, which counts as not set"},
		},
		"flatList": {
			files: union(twoAppSetClusters, withAppSet(goDialect,
				"generators: [clusters: {flatList: true, selector: {matchLabels: {env: prod}}}]\n",
				appSetTemplate("{{range .clusters}}{{.name}}{{end}}", "{{(first .clusters).metadata.labels.shop}}"))),
			releases: devAndProd[1:],
		},
		"no cluster is known": {
			files:    withAppSet(labelled, flatTemplate),
			problems: []string{"as no cluster is known; put the clusters' Secrets in git, list the clusters"},
		},
		"only Argo CD's own cluster is known": {
			files:    withAppSet("generators: [clusters: {}]\n", appSetTemplate("{{name}}", "3.0.0")),
			releases: []string{"hub 3.0.0"},
			problems: []string{"is expanded only for Argo CD's own cluster"},
		},
	})
}

// combined returns a generator that combines others. head is its first line.
func combined(head string, generators ...string) string {
	return "{" + head + "generators: [" + strings.Join(generators, ", ") + "]}}"
}

func matrixOf(generators ...string) string { return combined("matrix: {", generators...) }

func mergeOf(key string, generators ...string) string {
	return combined("merge: {mergeKeys: ["+key+"], ", generators...)
}

func only(generator string) string { return "generators: [" + generator + "]\n" }

func TestMatrixAndMergeGenerators(t *testing.T) {
	const (
		labelled = "clusters: {selector: {matchExpressions: [{key: env, operator: Exists}]}, values: {v: 3.0.0}}"
		prod     = "clusters: {selector: {matchLabels: {env: prod}}, values: {v: 4.0.0}}"
		names    = "list: {elements: [name: dev, name: prod]}"
		forge    = "scmProvider: {github: {organization: acme}}"
	)
	ownFile := "git: {" + fleetGit + `, files: [path: "envs/*{{.name}}/config.*"]}`
	fromValues := appSetTemplate("{{name}}", "{{values.v}}")
	runAppSetCases(t, map[string]appSetCase{
		"a merge": {
			files:    union(twoAppSetClusters, withAppSet(only(mergeOf("server", labelled, prod)), fromValues)),
			releases: []string{"dev 3.0.0", "prod 4.0.0"},
		},
		"a merge keeps the other values": {
			files: union(twoAppSetClusters, withAppSet(strictKeys,
				only(mergeOf("name", labelled, "list: {elements: [{name: dev, values: {other: x}}, name: gone]}")),
				appSetTemplate("{{.name}}", "{{.values.v}}"))),
			releases: []string{"dev 3.0.0", "prod 3.0.0"},
		},
		"the first generator's parameters choose a file": {
			files: union(perClusterFiles, withAppSet(strictKeys, only(matrixOf(names, ownFile)),
				appSetTemplate("{{.name}}", "{{.shop.version}}"))),
			releases: devAndProd,
		},
		"the first generator's parameters choose clusters, and give values": {
			files: union(twoAppSetClusters, withAppSet(goDialect,
				only(matrixOf("list: {elements: [{env: prod, version: 4.0.0}]}",
					"clusters: {selector: {matchLabels: {env: '{{.env}}'}}, "+
						"values: {v: '{{.version}}', n: '{{.name}}'}}")),
				appSetTemplate("{{.values.n}}", "{{.values.v}}"))),
			releases: []string{"prod 4.0.0"},
		},
		"elementsYaml from a file": {
			files: union(files{"envs/all.yaml": "apps:\n- {name: dev, version: 1.0.0}\n- {name: prod, version: 2.0.0}"},
				withAppSet(strictKeys, only(matrixOf("git: {"+fleetGit+", files: [path: envs/all.yaml]}",
					"list: {elements: [], elementsYaml: '{{ .apps | toJson }}'}")), goTemplate)),
			releases: devAndProd,
		},
		"the first generator of a matrix wins": {
			files: withAppSet(goDialect, only(matrixOf("list: {elements: [{name: dev, version: 1.0.0}]}",
				"list: {elements: [version: 9.0.0]}")), goTemplate),
			releases: devAndProd[:1],
		},
		"a conflict without goTemplate": {
			files:    withAppSet(only(matrixOf(names, "list: {elements: [name: other]}")), flatTemplate),
			problems: []string{"cannot be expanded: both generators of a matrix set name"},
		},
		"a matrix in a merge": {
			files: withAppSet(only(mergeOf("name", matrixOf(names, "list: {elements: [version: 1.0.0]}"),
				"list: {elements: [{name: prod, version: 2.0.0}]}")), flatTemplate),
			releases: devAndProd,
		},
		"nested twice": {
			files:    withAppSet(only(matrixOf(names, matrixOf(names, matrixOf(names, names)))), flatTemplate),
			problems: []string{"can be nested only once"},
		},
		"merge keys that are not unique": {
			files:    withAppSet(only(mergeOf("server", names, names)), flatTemplate),
			problems: []string{"gives two sets of parameters with server null"},
		},
		"a live generator beside a list": {
			files:    withAppSet(twoElements, "- "+forge+"\n", flatTemplate),
			releases: devAndProd,
			problems: []string{"set.yaml:10: ApplicationSet argocd/shop has a scmProvider generator"},
		},
		"a live generator that shares the template's version": {
			files:    withAppSet(only(names+", "+forge), appSetTemplate("{{name}}", "3.0.0")),
			releases: []string{"dev 3.0.0: cannot be seen", "prod 3.0.0: cannot be seen"},
			problems: []string{"has a scmProvider generator"},
		},
		"a live generator that may override": {
			files: withAppSet(only(mergeOf("name", "list: {elements: [{name: dev, version: 1.0.0}]}", forge)),
				flatTemplate),
			releases: []string{"dev 1.0.0: cannot be sure"},
			problems: []string{"has a scmProvider generator"},
		},
	})
}
