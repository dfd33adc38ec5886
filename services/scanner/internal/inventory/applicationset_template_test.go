package inventory_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const twoNames = "generators: [list: {elements: [name: dev, name: prod]}]\n"

func TestVersionsInTemplatesOfApplicationSets(t *testing.T) {
	versionFrom := func(version string) files {
		return withAppSet(goDialect, twoNames, appSetTemplate("{{.name}}", version))
	}
	patched := func(patch string) files {
		return withAppSet(goDialect, twoNames, appSetTemplate("{{.name}}", "1.0.0"),
			"templatePatch: |\n"+indented(2, patch))
	}
	runAppSetCases(t, map[string]appSetCase{
		"branches": {
			files: versionFrom(`{{ if eq .name "dev" }}1.0.0{{ else }}2.0.0{{ end }}`), releases: devAndProd,
		},
		"a lookup": {
			files: versionFrom(`{{ get (dict "dev" "1.0.0" "prod" "2.0.0") .name }}`), releases: devAndProd,
		},
		"a version from parts": {
			files:    versionFrom(`1.{{ len .name }}.0`),
			releases: []string{"dev 1.3.0: put together", "prod 1.4.0: put together"},
		},
		"a version that a condition tests": {
			files: withAppSet(goDialect, "generators: [list: {elements: [{name: dev, version: 1.0.0}]}]\n",
				appSetTemplate(`{{ if semverCompare "<5" .version }}dev{{ else }}new{{ end }}`, "{{.version}}")),
			releases: []string{"dev 1.0.0: a trial edit"},
		},
		"a literal in templatePatch": {
			files: patched("{{- if eq .name \"prod\" }}\nspec:\n  project: other\n  source:\n" +
				"    targetRevision: 2.0.0\n{{- end }}\n"),
			releases: devAndProd,
		},
		"a default in templatePatch": {
			files:    patched("spec:\n  source:\n    targetRevision: {{ .version | default \"3.0.0\" | quote }}\n"),
			releases: []string{"dev 3.0.0", "prod 3.0.0"},
		},
		"a parameter in templatePatch": {
			files: withAppSet(goDialect, twoElements, appSetTemplate("{{.name}}", "9.0.0"),
				"templatePatch: |\n  spec:\n    source:\n      targetRevision: '{{ .version }}'\n"),
			releases: devAndProd,
		},
		"the clock in a value": {
			files: withAppSet(goDialect, twoElements, appSetTemplate("{{.name}}", "{{.version}}",
				`helm: {valuesObject: {year: '{{ now | date "2006" }}'}}`)),
			releases: devAndProd,
		},
	})
}

func TestEditsThatNeverReachAnApplication(t *testing.T) {
	ignoring := func(rule string) files {
		return withAppSet("ignoreApplicationDifferences: ["+rule+"]\n", twoElements, flatTemplate)
	}
	const why = ": Argo CD would not apply the change"
	neither := []string{"dev 1.0.0" + why, "prod 2.0.0" + why}
	runAppSetCases(t, map[string]appSetCase{
		"create-only": {
			files:    withAppSet("syncPolicy: {applicationsSync: create-only}\n", twoElements, flatTemplate),
			releases: neither,
		},
		"create-update": {
			files:    withAppSet("syncPolicy: {applicationsSync: create-update}\n", twoElements, flatTemplate),
			releases: devAndProd,
		},
		"a pointer, for one Application": {
			files:    ignoring("{name: shop-prod, jsonPointers: [/spec/source]}"),
			releases: []string{"dev 1.0.0", neither[1]},
		},
		"another field": {files: ignoring("jsonPointers: [/spec/syncPolicy]"), releases: devAndProd},
		"jq":            {files: ignoring("jqPathExpressions: [.spec.source.targetRevision]"), releases: neither},
	})
}

func TestBadApplicationSets(t *testing.T) {
	many := "list: {elements: [" + strings.Repeat("{a: b}, ", 101) + "]}"
	runAppSetCases(t, map[string]appSetCase{
		"a missing key in one element": {
			files:    withAppSet(strictKeys, twoElements, "    - {name: test}\n", goTemplate),
			releases: []string{"dev 1.0.0: cannot be sure", "prod 2.0.0: cannot be sure"},
			problems: []string{`set.yaml:23: ApplicationSet argocd/shop cannot be expanded: at <.version>`},
		},
		"another ApplicationSet is not affected": {
			files: union(withAppSet(goDialect, twoNames, appSetTemplate("{{.name}}", `{{ env "HOME" }}`)), files{
				"clusters/hub/good.yaml": strings.Replace(
					withAppSet(twoElements, flatTemplate)[appSetFile], "name: shop,", "name: good,", 1),
			}),
			releases: devAndProd,
			problems: []string{`set.yaml:17: ApplicationSet argocd/shop cannot be expanded: function "env"`},
		},
		"the line in a templatePatch": {
			files:    withAppSet(goDialect, twoNames, "templatePatch: |\n  a: 1\n  b: {{ fail \"no\" }}\n", goTemplate),
			problems: []string{"set.yaml:9: "},
		},
		"duplicate names": {
			files:    withAppSet(twoElements, "    - {name: prod, version: 3.0.0}\n", flatTemplate),
			releases: devAndProd[:1],
			problems: []string{"makes 2 Applications named shop-prod"},
		},
		"an invalid name": {
			files:    withAppSet(twoElements, "    - {name: Big_One, version: 3.0.0}\n", flatTemplate),
			releases: devAndProd,
			problems: []string{`makes an Application with the invalid name "shop-Big_One"`},
		},
		"a name from a missing parameter": {
			files:    withAppSet(goDialect, twoNames, appSetTemplate("{{.absent}}", "1.0.0")),
			problems: []string{`the invalid name "shop-<no value>"`},
		},
		"an empty destination": {
			files:    withAppSet(twoElements, strings.Replace(flatTemplate, "{name: '{{name}}',", "{name: '',", 1)),
			problems: []string{"shop-dev whose destination has no name", "shop-prod whose destination has no name"},
		},
		"a number without goTemplate": {
			files:    withAppSet("generators: [list: {elements: [{name: dev, version: 1.2}]}]\n", flatTemplate),
			problems: []string{"version in a list's element must be a string"},
		},
		"an unknown option": {
			files:    withAppSet(goDialect, "goTemplateOptions: [strict]\n", twoElements, goTemplate),
			problems: []string{"set.yaml:6: "},
		},
		"an unknown generator": {
			files: withAppSet("generators: [lists: {}]\n", flatTemplate), problems: []string{"of no kind"},
		},
		"too many sets": {
			files:    withAppSet(only(matrixOf(many, many)), flatTemplate),
			problems: []string{"above the limit of 10000 sets"},
		},
		"too much work": {
			files:    withAppSet(goDialect, twoNames, appSetTemplate("{{.name}}", "{{ until 9000000000 }}")),
			problems: []string{"above the limit on work"},
		},
	})
}

func TestImagesInTheValuesOfAnApplicationSet(t *testing.T) {
	const policy = "rules: [images: major]\n"
	const element = "generators:\n- list:\n    elements:\n    - name: dev\n      tag: 5.0.0\n      extra: |\n" +
		"        sidecar:\n          image: registry.example/proxy:6.0.0\n"
	tree := union(files{"pawl.yaml": policy}, withAppSet(goDialect, element, appSetTemplate("{{.name}}", "1.0.0",
		"helm:\n  values: |\n    {{ .name }}:\n      image: registry.example/job:7.0.0\n"+
			"    image:\n      repository: registry.example/shop\n      tag: \"{{ .tag }}\"\n"+
			"    {{- .extra | nindent 0 }}")))
	var got []string
	for _, pin := range read(t, tree).GetPins() {
		span := pin.GetVersion()
		got = append(got, span.GetValue()+pin.GetUnsafe()+pin.GetExternal())
		if !strings.HasPrefix(tree[appSetFile][span.GetOffset():], span.GetText()) {
			t.Errorf("a pin is at %v", span)
		}
	}
	if diff := cmp.Diff([]string{"5.0.0", "6.0.0", "1.0.0", "7.0.0"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAGitGeneratorIsReadAgainWhenItsFilesChange(t *testing.T) {
	tree := union(perClusterFiles, withAppSet(gitGenerator(`files: [path: "envs/*/config.*"]`),
		appSetTemplate("{{path.basename}}", "{{shop.version}}")))
	reader := &inventory.Reader{}
	structure := readWith(t, reader, tree).GetStructure()
	for _, want := range []string{"envs/dev/config.yaml", git.FolderListing("envs")} {
		if !slices.Contains(structure, want) {
			t.Errorf("%s is not in the structure %v", want, structure)
		}
	}
	for _, change := range []files{
		{"envs/dev/config.yaml": "shop: {version: 1.5.0}"},
		{"envs/new/config.yaml": "shop: {version: 4.0.0}"},
		{"envs/new/config.yaml": "shop: {version: 4.1.0}"},
		{"envs/dev/config.yaml": perClusterFiles["envs/dev/config.yaml"]},
	} {
		tree = union(tree, change)
		want := read(t, tree).GetReleases()
		if diff := cmp.Diff(want, readWith(t, reader, tree).GetReleases(), protocmp.Transform()); diff != "" {
			t.Errorf("after %v:\n%s", change, diff)
		}
	}
}

func TestValueFilesInARepositoryThatAnAnnotationNames(t *testing.T) {
	const generators = "generators: [clusters: {selector: {matchLabels: {env: dev}}}]\n"
	const template = `template:
  metadata: {name: 'shop-{{name}}'}
  spec:
    destination: {server: '{{server}}', namespace: web}
    sources:
    - {repoURL: '{{metadata.annotations.repo}}', ref: values, path: extras/shop}
    - repoURL: https://charts.example
      chart: shop
      targetRevision: 1.0.0
      helm:
        ignoreMissingValueFiles: true
        valueFiles: [$values/envs/all/shop.yaml, '$values/envs/{{name}}/shop.yaml']
`
	fleet := union(withAppSet(generators, template), files{
		"envs/all/shop.yaml": "replicas: 2",
		"extras/shop/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
	})
	for annotations, wantUnknown := range map[string]int{"{}": 2, "{repo: 'https://git.example/fleet'}": 0} {
		policy := "clusters: [{name: dev, labels: {env: dev}, annotations: " + annotations + "}]"
		found := read(t, union(fleet, files{"pawl.yaml": policy}))
		if len(found.GetReleases()) != 1 {
			t.Fatalf("with %s, the releases are %v", annotations, found.GetReleases())
		}
		r := found.GetReleases()[0]
		pin := pinWithID(found, r.GetPinId())
		if r.GetCluster() != "dev" || len(r.GetUnknown()) != wantUnknown || pin.GetUnsafe()+pin.GetExternal() != "" {
			t.Errorf("with %s, the release is %v, and its pin is %v", annotations, r, pin)
		}
	}
}
