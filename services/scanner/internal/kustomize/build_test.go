package kustomize_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

const (
	jsonPatch  = "- op: replace\n  path: /spec/version\n  value: 2.0.0\n"
	generator  = "configMapGenerator:\n- name: versions\n  "
	replaceWeb = `replacements:
- source: {name: catalog, fieldPath: spec.version}
  targets: [{select: {name: web}, fieldPaths: [spec.version]}]
`
	pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: pod}\nspec: {containers: [{name: main, image: 'shop:1.0.0'}]}\n"
)

// In each case the text 2.0.0 is written once, and must reach a field of the output together with its origin.
func TestBuildTracesAScalarToItsBytes(t *testing.T) {
	const web = "resources: [web.yaml]\n"
	tests := []struct {
		name     string
		files    files
		fluxSpec string
		// field is spec.version unless it is set.
		field  string
		wantAt string
	}{
		{
			name:   "resource",
			files:  files{rootFile: "resources: [new.yaml]", "app/new.yaml": manifest("new", "2.0.0")},
			wantAt: "app/new.yaml:5",
		},
		{
			name: "resource of a base",
			files: files{
				rootFile:                  "resources: [../base]",
				"base/kustomization.yaml": "namePrefix: a-\nresources: [new.yaml]",
				"base/new.yaml":           manifest("new", "'2.0.0'"),
			},
			wantAt: "base/new.yaml:5",
		},
		{
			name: "component",
			files: files{
				rootFile:                  web + "components: [../part]",
				"part/kustomization.yaml": componentHeader + "patches: [{path: patch.yaml}]",
				"part/patch.yaml":         manifest("web", "2.0.0"),
			},
			wantAt: "part/patch.yaml:5",
		},
		{
			name:   "strategic merge patch",
			files:  files{rootFile: web + "patchesStrategicMerge: [p.yaml]", "app/p.yaml": manifest("web", "2.0.0")},
			wantAt: "app/p.yaml:5",
		},
		{
			name: "JSON patch in a file",
			files: files{
				rootFile:     web + "patchesJson6902: [{path: p.yaml, target: {kind: App, name: web}}]",
				"app/p.yaml": jsonPatch,
			},
			wantAt: "app/p.yaml:3",
		},
		{
			name: "inline JSON patch after a test",
			files: files{rootFile: web + `patches:
- target: {kind: App}
  patch: |
    - {op: test, path: /spec/version, value: 1.0.0}
    - {op: replace, path: /spec/version, value: 2.0.0}
`},
			wantAt: rootFile + ":6",
		},
		{
			name:     "patch of the Flux Kustomization",
			fluxSpec: "patches:\n- target: {kind: App}\n  patch: '- {op: add, path: /spec/version, value: 2.0.0}'\n",
			wantAt:   "sync.yaml:3",
		},
		{
			name:   "generator literal",
			files:  files{rootFile: generator + "literals: [WEB=2.0.0]"},
			field:  "data.WEB",
			wantAt: rootFile + ":3",
		},
		{
			name:   "generator file",
			files:  files{rootFile: generator + "files: [WEB=version]", "app/version": "2.0.0"},
			field:  "data.WEB",
			wantAt: "app/version:1",
		},
		{
			name:   "generator variables",
			files:  files{rootFile: generator + "envs: [a.env]", "app/a.env": "# versions\nWEB=2.0.0\n"},
			field:  "data.WEB",
			wantAt: "app/a.env:2",
		},
		{
			name: "image",
			files: files{
				rootFile:       "resources: [pod.yaml]\nimages: [{name: shop, newTag: 2.0.0}]",
				"app/pod.yaml": pod,
			},
			field:  "spec.containers[0].image",
			wantAt: rootFile + ":2",
		},
		{
			name: "image of the Flux Kustomization",
			files: files{
				rootFile:       "resources: [pod.yaml]\nimages: [{name: shop, newTag: 1.5.0}]",
				"app/pod.yaml": pod,
			},
			fluxSpec: "images: [{name: shop, newTag: 2.0.0}]",
			field:    "spec.containers[0].image",
			wantAt:   "sync.yaml:1",
		},
		{
			name: "replacement",
			files: files{
				rootFile:           "resources: [web.yaml, catalog.yaml]\n" + replaceWeb,
				"app/catalog.yaml": manifest("catalog", "2.0.0"),
			},
			wantAt: "app/catalog.yaml:5",
		},
		{
			name: "built-in plugin",
			files: files{
				rootFile: web + "transformers: [plugin.yaml]",
				"app/plugin.yaml": "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\n" +
					"path: p.yaml\ntarget: {kind: App}\n",
				"app/p.yaml": jsonPatch,
			},
			wantAt: "app/p.yaml:3",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			repository := files{"app/web.yaml": manifest("web", "1.0.0")}
			maps.Copy(repository, test.files)
			result, view := build(t, repository, test.fluxSpec)
			if len(result.Problems) > 0 {
				t.Fatalf("the build has problems: %v", result.Problems)
			}
			leaf := findLeaf(t, result, cmp.Or(test.field, "spec.version"))
			if !strings.HasSuffix(leaf.Value, "2.0.0") {
				t.Errorf("the value is %q", leaf.Value)
			}
			site := view.Origin(leaf)
			if site == nil {
				t.Fatal("the value has no origin")
			}
			span, err := site.Span()
			if err != nil {
				t.Fatal(err)
			}
			if got := problem.Where(span.GetLocation()); got != test.wantAt {
				t.Errorf("the origin is %s, want %s", got, test.wantAt)
			}
			start := int(span.GetOffset()) + strings.Index(span.GetText(), "2.0.0")
			if want := strings.Index(string(site.File().Content), "2.0.0"); start != want {
				t.Errorf("the span has the version at byte %d, want %d", start, want)
			}
		})
	}
}

func TestBuildOfAFolderWithoutAKustomization(t *testing.T) {
	repository := files{
		"app/a.yaml":                   manifest("a", "1.0.0"),
		"app/notes.txt":                manifest("text", "1.0.0"),
		"app/values.yaml":              "replicas: 2\n",
		"app/deep/b.yml":               manifest("b", "1.0.0"),
		"app/chart/Chart.yaml":         manifest("chart", "1.0.0"),
		"app/child/kustomization.yaml": "resources: [c.yaml]",
		"app/child/c.yaml":             manifest("c", "1.0.0"),
		"app/child/unlisted.yaml":      manifest("unlisted", "1.0.0"),
	}
	t.Run("without Flux, charts and other YAML are skipped", func(t *testing.T) {
		result, _ := build(t, repository, "")
		if got := objectNames(result); got != "a b c" || len(result.Problems) > 0 || !result.Verbatim {
			t.Errorf("built %q, verbatim %t, with problems %v", got, result.Verbatim, result.Problems)
		}
	})
	t.Run("with Flux, every YAML file must hold objects", func(t *testing.T) {
		result, _ := build(t, repository, "namePrefix: x-")
		if got := objectNames(result); got != "x-a x-b x-c x-chart" || result.Verbatim {
			t.Errorf("built %q, verbatim %t", got, result.Verbatim)
		}
		expectProblem(t, result, "app/values.yaml:1: this is not a Kubernetes object")
	})
}

func TestBuildFlagsValuesCopiedFromASecret(t *testing.T) {
	result, _ := build(t, files{
		rootFile: "resources: [web.yaml, secret.yaml]\n" +
			strings.Replace(replaceWeb, "fieldPath: spec.version", "fieldPath: stringData.a", 1),
		"app/web.yaml":    manifest("web", "1.0.0") + "  other: text\n",
		"app/secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: catalog}\nstringData: {a: hunter2}\n",
	}, "")
	if !origin.FromSecret.IsSetOn(findLeaf(t, result, "spec.version")) || !result.Objects[0].HoldsSecrets {
		t.Error("the copied value is not flagged")
	}
	if origin.FromSecret.IsSetOn(findLeaf(t, result, "spec.other")) {
		t.Error("a value that was not copied is flagged")
	}
	if !result.ReadsFields {
		t.Error("the result does not say that a step reads fields")
	}
}

func TestBuilderCachesByWhatABuildReads(t *testing.T) {
	tests := []struct {
		name       string
		changed    string
		wantBuilds int
	}{
		{name: "a file that the build reads changes", changed: "app/web.yaml", wantBuilds: 1},
		{name: "another file changes", changed: "app/unlisted.yaml", wantBuilds: 0},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var fileCache origin.Cache
			var builder kustomize.Builder
			repository := files{rootFile: "namespace: a\nresources: [web.yaml]", "app/web.yaml": manifest("web", "1")}
			builder.Build(newRequest(t, &fileCache, repository, ""))
			builder.TakeCacheMisses()

			repository[test.changed] = manifest("web", "2")
			request := newRequest(t, &fileCache, repository, "")
			result := builder.Build(request)
			if got := builder.TakeCacheMisses(); got != test.wantBuilds {
				t.Errorf("it made %d builds, want %d", got, test.wantBuilds)
			}
			if len(result.FilesRead) != 2 || !slices.Equal(builder.ListFiles(request), result.FilesRead) {
				t.Errorf("the build read %d files, want the two that are listed without a build", len(result.FilesRead))
			}
		})
	}
}
