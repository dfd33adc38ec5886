package kustomize_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBuildReportsWhatItCannotUseAndBuildsTheRest(t *testing.T) {
	const web = "resources:\n- web.yaml\n"
	tests := []struct {
		name        string
		files       files
		wantProblem string
		// wantObjects is in the format of objectNames.
		wantObjects string
		wantLost    string
	}{
		{
			name:        "missing resource",
			files:       files{rootFile: web + "- gone.yaml"},
			wantProblem: rootFile + ":3: resource gone.yaml does not exist",
			wantObjects: "web",
		},
		{
			name:        "resource that does not parse",
			files:       files{rootFile: web + "- bad.yaml", "app/bad.yaml": "a: 1\na: 2\n"},
			wantProblem: "app/bad.yaml:2: ",
			wantObjects: "web",
			wantLost:    "app/bad.yaml",
		},
		{
			name: "patch for a missing resource",
			files: files{
				rootFile:     web + "- gone.yaml\npatches: [{path: p.yaml}]",
				"app/p.yaml": manifest("gone", "2"),
			},
			wantProblem: rootFile + ":3: resource gone.yaml does not exist",
			wantObjects: "web",
		},
		{
			name:        "resource folder without a kustomization",
			files:       files{rootFile: web + "- sub", "app/sub/a.yaml": manifest("a", "1")},
			wantProblem: rootFile + ":3: resource sub is a folder without a kustomization.yaml",
			wantObjects: "web",
		},
		{
			name:        "unknown field at the top, which Flux drops",
			files:       files{rootFile: web + "typo: 1"},
			wantProblem: rootFile + `:3: Flux drops the unknown key "typo"`,
			wantObjects: "web",
		},
		{
			name: "unknown field in a base",
			files: files{
				rootFile:                     web + "- sub",
				"app/sub/kustomization.yaml": "resources: [a.yaml]\ntypo: 1",
				"app/sub/a.yaml":             manifest("a", "1"),
			},
			wantProblem: `app/sub/kustomization.yaml:2: invalid Kustomization: unknown field "typo"`,
			wantObjects: "web",
			wantLost:    "app/sub/kustomization.yaml app/sub/a.yaml",
		},
		{
			name:        "missing patch",
			files:       files{rootFile: web + "patches: [{path: gone.yaml}]"},
			wantProblem: rootFile + ":3: patch gone.yaml does not exist",
			wantObjects: "web?",
		},
		{
			name:        "component of the wrong kind",
			files:       files{rootFile: web + "components: [../b]", "b/kustomization.yaml": "namespace: b"},
			wantProblem: rootFile + ":3: component ../b is not of kind Component",
			wantObjects: "web?",
		},
		{
			name: "base that kustomize refuses",
			files: files{
				rootFile:               web + "- ../b",
				"b/kustomization.yaml": "resources: [a.yaml]\npatches: [{path: p.yaml}]",
				"b/a.yaml":             manifest("a", "1"),
				"b/p.yaml":             manifest("other", "2"),
			},
			wantProblem: "b/kustomization.yaml:1: kustomize cannot build this: no resource matches",
			wantObjects: "web",
			wantLost:    "b/kustomization.yaml b/a.yaml b/p.yaml",
		},
		{
			name:        "object that is defined twice",
			files:       files{rootFile: web + "- again.yaml", "app/again.yaml": manifest("web", "2")},
			wantProblem: "app/again.yaml:2: a duplicate: App web is already defined at app/web.yaml:2",
			wantObjects: "web?",
		},
		{
			name:        "file that is listed twice",
			files:       files{rootFile: web + "- web.yaml"},
			wantProblem: rootFile + ":1: a duplicate: App web (app/web.yaml:2) is included twice",
			wantObjects: "web?",
		},
		{
			name: "duplicate that appears after a transformation",
			files: files{
				rootFile:               web + "- ../b",
				"b/kustomization.yaml": "namePrefix: w\nresources: [a.yaml]",
				"b/a.yaml":             manifest("eb", "1"),
			},
			wantProblem: "b/kustomization.yaml:1: a duplicate: this adds App web",
			wantObjects: "web?",
			wantLost:    "b/kustomization.yaml b/a.yaml",
		},
		{
			name:        "cycle",
			files:       files{rootFile: web + "- ../b", "b/kustomization.yaml": "resources:\n- ../app"},
			wantProblem: "b/kustomization.yaml:2: a cycle: app includes itself",
			wantObjects: "web",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			repository := files{"app/web.yaml": manifest("web", "1.0.0")}
			maps.Copy(repository, test.files)
			result, _ := build(t, repository, "")
			expectProblem(t, result, test.wantProblem)
			if got := objectNames(result); got != test.wantObjects {
				t.Errorf("built %q, want %q", got, test.wantObjects)
			}
			var lost []string
			for _, loss := range result.Lost {
				lost = append(lost, loss.File.Path)
			}
			if got := strings.Join(lost, " "); got != test.wantLost {
				t.Errorf("lost %q, want %q", got, test.wantLost)
			}
		})
	}
}

// The server, the outside file and the program all belong to the test. A build must use none of them.
func TestBuildIsConfinedToTheRepository(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the build requested %s", r.URL)
	}))
	defer server.Close()
	dir := t.TempDir()
	outside := filepath.Join(dir, "outside.yaml")
	if err := os.WriteFile(outside, []byte(manifest("outside", "1")), 0o600); err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(dir, "plugin.sh")
	script := []byte("#!/bin/sh\ntouch \"$0.ran\"\ncat\n")
	if err := os.WriteFile(program, script, 0o700); err != nil { //nolint:gosec // it must be executable
		t.Fatal(err)
	}
	repository := files{
		"app/web.yaml": manifest("web", "1.0.0"),
		"app/exec.yaml": "apiVersion: example.org/v1\nkind: Exec\nmetadata:\n  name: a\n" +
			"  annotations: {config.kubernetes.io/function: 'exec: {path: " + program + "}'}\n",
		"app/helm.yaml": "apiVersion: builtin\nkind: HelmChartInflationGenerator\nmetadata: {name: a}\n",
		"app/patcher.yaml": "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\n" +
			"path: " + outside + "\n",
	}
	url := server.URL + "/a.yaml"
	const leaves = "leaves the repository"
	tests := []struct{ name, line, wantProblem string }{
		{"resource URL", "- " + url, "this resource is remote"},
		{"component URL", "components: ['" + url + "']", "this component is remote"},
		{"patch URL", "patches: [{path: '" + url + "'}]", "this patch is remote"},
		{"schema URL", "openapi: {path: '" + url + "'}", "this file is remote"},
		{"absolute path", "- " + outside, leaves},
		{"relative path", "- ../../outside.yaml", leaves},
		{"generator file", "configMapGenerator: [{name: a, files: ['" + outside + "']}]", leaves},
		{"replacements file", "replacements: [{path: '" + outside + "'}]", leaves},
		{"file of a built-in plugin", "transformers: [patcher.yaml]", leaves},
		{"exec plugin", "transformers: [exec.yaml]", "Pawl runs only the plugins built into kustomize"},
		{"Helm plugin", "generators: [helm.yaml]", "Pawl runs only the plugins built into kustomize"},
		{"helmCharts", "helmCharts: [{name: a, repo: '" + server.URL + "'}]", "Flux does not build helmCharts"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			repository[rootFile] = "namespace: a\nresources:\n- web.yaml\n" + test.line + "\n"
			result, _ := build(t, repository, "")
			if len(result.Problems) != 1 || !strings.Contains(result.Problems[0].GetMessage(), test.wantProblem) {
				t.Errorf("the problems are %v, want one with %q", result.Problems, test.wantProblem)
			}
			if got := objectNames(result); !strings.Contains(got, "web") || strings.Contains(got, "outside") {
				t.Errorf("built %q", got)
			}
			if _, err := os.Stat(program + ".ran"); err == nil {
				t.Error("the build ran the plugin")
			}
		})
	}
}
