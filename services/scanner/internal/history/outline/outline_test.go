package outline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

const release = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
  labels: {built-with: 2.0.0}
spec:
  chart:
    spec: {chart: web, version: &version 1.4.2} # see 3.0.0
  values:
    replicas: 2
    image: {repository: registry.example/api, tag: *version}
    sidecarImage: registry.example/proxy:5.0.0
`

func outlineOf(name, content string) *outline.Outline {
	return outline.NewReader().Read(git.Entry{Path: name, Blob: "blob"}, []byte(content))
}

// describe formats the edits and the scope of a change.
func describe(change outline.Change) string {
	var parts []string
	for _, edit := range change.Edits {
		parts = append(parts, fmt.Sprintf("%s: %s to %s", edit.Subject, edit.From, edit.To))
	}
	slices.Sort(parts)
	structure := map[outline.Scope]string{outline.Images: "images' structure", outline.Both: "all structure"}
	if change.Scope != 0 {
		parts = append(parts, structure[change.Scope])
	}
	return strings.Join(parts, "; ")
}

func TestCompareSeparatesVersionsFromStructure(t *testing.T) {
	for _, c := range []struct {
		name, old, replacement, want string
		isDerived                    bool
	}{
		{"anchored version", "1.4.2", "1.4.10", "chart web: 1.4.2 to 1.4.10; image api: 1.4.2 to 1.4.10", true},
		{"image reference", "5.0.0", "5.1.0", "image proxy: 5.0.0 to 5.1.0", true},
		{"version in a comment", "3.0.0", "3.0.1", "", true},
		{"version in a label", "2.0.0", "2.0.1", "all structure", false},
		{"other value", "replicas: 2", "replicas: 3", "images' structure", false},
		{"new comment", "  values:", "  values: # tuned", "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := outlineOf("shop.yaml", release)
			content := strings.Replace(release, c.old, c.replacement, 1)
			if got := describe(outline.Compare(before, outlineOf("shop.yaml", content))); got != c.want {
				t.Errorf("%s: got %q, want %q", c.replacement, got, c.want)
			}
			derived := before.Derive([]byte(release), []byte(content))
			if (derived != nil) != c.isDerived {
				t.Errorf("%s: derived is %t", c.replacement, derived != nil)
			} else if derived != nil && describe(outline.Compare(before, derived)) != c.want {
				t.Errorf("%s: derived %q", c.replacement, describe(outline.Compare(before, derived)))
			}
		})
	}
}

// Changes are cached on disk, so they must not contain secrets.
func TestChangeHoldsNoSecrets(t *testing.T) {
	for name, content := range map[string]string{
		"secret.yaml": "kind: Secret\nmetadata: {name: keys}\nstringData: {hunter2: hunter2, tag: hunter2}\n",
		"cluster.yaml": "kind: Secret\nmetadata: {labels: {argocd.argoproj.io/secret-type: cluster}, " +
			"annotations: {token: hunter2, copy: '{\"config\": \"1.2.3 hunter2\"}'}}\n" +
			"stringData: {server: 'https://me:hunter2@prod.example', config: hunter2, tag: hunter2}\n",
		"config.json":        `{"password": "hunter2.1.2", "version": "1.2 hunter2"}`,
		"keys.env":           "hunter2=hunter2\n",
		"kustomization.yaml": "secretGenerator: [{name: keys, literals: [hunter2=hunter2]}]\n",
		"values.yaml":        "imagePullSecret: me:hunter2\nrepository: https://me:hunter2@git.example/a\n",
	} {
		change := fmt.Sprint(outline.Compare(&outline.Outline{}, outlineOf(name, content)))
		if strings.Contains(change, "hunter2") {
			t.Errorf("%s gives %s", name, change)
		}
	}
}

// FuzzDerive checks that skipping the parser gives the same edits as using it.
func FuzzDerive(f *testing.F) {
	f.Add(release)
	f.Add("kind: ConfigMap\nmetadata: {name: a}\ndata: {A: 1.4.2, B: v1.4.2}\n")
	f.Add("kind: Kustomization\npatches:\n- patch: '[{op: add, path: /spec/chart/spec/version, value: 1.4.2}]'\n")
	f.Fuzz(func(t *testing.T, content string) {
		before := outlineOf("a.yaml", content)
		edited := strings.ReplaceAll(content, "1.4.2", "1.4.3")
		derived := before.Derive([]byte(content), []byte(edited))
		if derived == nil {
			return
		}
		got := outline.Compare(before, derived)
		want := outline.Compare(before, outlineOf("a.yaml", edited))
		// A version in a key moves what is below that key, which only the parser sees.
		if want.Scope == 0 && !slices.ContainsFunc(want.Edits, isRemoval) && describe(got) != describe(want) {
			t.Errorf("derived %q, parsed %q", describe(got), describe(want))
		}
	})
}

func isRemoval(edit outline.Edit) bool { return edit.To == "" }

func TestCopiesOfAFileAreOutlinedByTheirOwnPaths(t *testing.T) {
	const content = "dependencies:\n- {name: web, version: 1.4.2, repository: https://charts.example}\n"
	reader := outline.NewReader()
	distinct := map[string]bool{}
	for _, name := range []string{"shop/Chart.yaml", "shop/notes.yaml", "cart/Chart.yaml"} {
		shared := reader.Read(git.Entry{Path: name, Blob: "blob"}, []byte(content))
		got := describe(outline.Compare(&outline.Outline{}, shared))
		if want := describe(outline.Compare(&outline.Outline{}, outlineOf(name, content))); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
		distinct[got] = true
	}
	if len(distinct) < 2 {
		t.Errorf("the path made no difference: %v", distinct)
	}
}
