package kustomize_test

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

var seeds = flag.Uint64("seeds", 250, "how many random repositories to build both directly and with the library")

// compare fails the test if the folder "app" is built directly and the library builds something else.
func compare(t *testing.T, repository files) (isDirect bool) {
	t.Helper()
	isDirect, err := kustomize.CompareWithLibrary(newRequest(t, &origin.Cache{}, repository, ""))
	if err != nil {
		var text strings.Builder
		for _, name := range slices.Sorted(maps.Keys(repository)) {
			text.WriteString("# " + name + "\n" + repository[name] + "\n")
		}
		t.Errorf("%v\n%s", err, &text)
	}
	return isDirect
}

func TestADirectBuildIsWhatTheLibraryBuilds(t *testing.T) {
	var directBuilds uint64
	for seed := range *seeds {
		if compare(t, newRandomRepository(seed)) {
			directBuilds++
		}
	}
	if directBuilds < *seeds/5 {
		t.Errorf("only %d of %d repositories were built directly", directBuilds, *seeds)
	}
}

const variedYAML = `apiVersion: example.org/v1
kind: App
metadata: {name: web, annotations: {a: "1"}}
spec:
  version: 1.4.2 # a comment
  one: &one {url: http://a/b, list: [1, 0.5, 'x', true]}
  two: *one
  items:
  - name: a
    text: |
      a
      b
  - >-
    c
    d
---
apiVersion: example.org/v1
kind: App
metadata:
  name: db
spec: {size: 10}
`

// A direct build uses Pawl's YAML parser, and the library has an older one.
func TestADirectBuildReadsYAMLAsTheLibraryDoes(t *testing.T) {
	insertions := strings.Split("\n|\r\n|\r| |\t|:|: |?|? |-|- |#| #|,|[|]|{|}|'|\"|\\|&|*|!|%|@|.|_|0|0x|e|+|~|<<: |"+
		"---|\n---\n|\n...\n|*one|&one |\u00a0|\ufeff|\u2028", "|")
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // it must be repeatable
		text := variedYAML
		for range 1 + random.IntN(2) {
			at := random.IntN(len(text) - 1)
			text = text[:at] + insertions[random.IntN(len(insertions))] + text[at+random.IntN(2):]
		}
		compare(t, files{
			"app/objects.yaml": text,
			rootFile: "resources: [objects.yaml]\nnamespace: web\n" +
				"patches: [{target: {kind: App}, patch: '- {op: add, path: /new, value: x}'}]\n",
		})
	}
}

func TestOrdinaryKustomizationsNeedNoLibrary(t *testing.T) {
	for name, steps := range map[string]string{
		"namespace":   "namespace: web",
		"metadata":    "labels: [{pairs: {a: b}}]\ncommonAnnotations: {pawl.dev/chart: patch}",
		"JSON patch":  "patches: [{target: {kind: App}, path: operations.yaml}]",
		"merge patch": "patches: [{path: merge.yaml}]",
		"component":   "components: [../part]",
		"generator":   generator + "literals: [a=b]\ngeneratorOptions: {disableNameSuffixHash: true}",
	} {
		repository := files{
			rootFile:                  "resources: [objects.yaml]\n" + steps,
			"app/objects.yaml":        variedYAML,
			"app/operations.yaml":     "- {op: add, path: /spec/version, value: 2.0.0}",
			"app/merge.yaml":          manifest("web", "2.0.0"),
			"part/kustomization.yaml": componentHeader + "namespace: web",
		}
		if !compare(t, repository) {
			t.Errorf("%s: the library was needed", name)
		}
	}
}

func TestADirectBuildOfARealFolderIsWhatTheLibraryBuilds(t *testing.T) {
	if os.Getenv("PAWL_CORPUS") == "" {
		t.Skip("PAWL_CORPUS does not name a folder of real fleets and indexes")
	}
	corpus := os.DirFS(filepath.Join(os.Getenv("PAWL_CORPUS"), "fleets"))
	repository := files{}
	err := fs.WalkDir(corpus, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = fs.ReadFile(corpus, name)
			repository[name] = string(content)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	request := newRequest(t, &origin.Cache{}, repository, "")
	for name := range repository {
		if path.Base(name) != "kustomization.yaml" {
			continue
		}
		request.Paths = []string{path.Dir(name)}
		isDirect, err := kustomize.CompareWithLibrary(request)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if !isDirect {
			t.Logf("%s needs the library", name)
		}
	}
}

func TestALargeBuildIsTracedWithAndWithoutTheLibrary(t *testing.T) {
	var objects []string
	for n := range 120 {
		objects = append(objects, manifest(fmt.Sprint("web-", n), "1.0.0"))
	}
	for _, step := range []string{"namespace: web", "namePrefix: a-"} {
		repository := files{rootFile: "resources: [all.yaml]\n" + step, "app/all.yaml": strings.Join(objects, "---\n")}
		result, view := build(t, repository, "")
		if len(result.Objects) != len(objects) {
			t.Fatalf("%s: got %d objects, and the problems %v", step, len(result.Objects), result.Problems)
		}
		for n, object := range result.Objects {
			got := view.Locate(object.Get("spec", "version")).GetLine()
			if want := 6*n + 5; int(got) != want {
				t.Errorf("%s: object %d has its version from line %d, want %d", step, n, got, want)
			}
		}
	}
}
