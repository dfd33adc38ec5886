package split_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

const (
	baseFile       = "base/shop.yaml"
	stagingOverlay = "apps/staging/kustomization.yaml"
	prodOverlay    = "apps/prod/kustomization.yaml"
	stagingFlux    = "clusters/staging/apps.yaml"
	prodFlux       = "clusters/prod/apps.yaml"

	usesBase = "resources:\n  - ../../base # shared\n"
	waves    = "waves:\n  - {name: first, match: {cluster: staging}}\n  - {name: last}\n"
	rules    = "rules:\n  - {chart: patch, images: patch}\n"

	// versionPatch is the entry of patches that sets the version of shop.
	versionPatch = `  - patch: |
      - op: replace
        path: /spec/chart/spec/version
        value: 1.0.0
    target:
      kind: HelmRelease
      name: shop
`
	mergeHead = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: shop\nspec:\n"
	// mergedVersion is the part of a merge patch that sets the version.
	mergedVersion = "  chart:\n    spec:\n      version: 1.0.0\n"
)

type files map[string]string

func helmRelease(name, version string) string {
	return `---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: ` + name + `
spec:
  chart:
    spec:
      chart: ` + name + `
      version: ` + version + `
      sourceRef: {kind: HelmRepository, name: charts}
`
}

func deployment(name, image string) string {
	return `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ` + name + `
spec:
  template:
    spec:
      containers:
        - name: main
          image: ` + image + "\n"
}

func indent(spaces int, text string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString(strings.Repeat(" ", spaces) + line)
	}
	return indented.String()
}

func fluxKustomization(folder, spec string) string {
	return `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  path: ./` + folder + `
  sourceRef: {kind: GitRepository, name: flux-system}
` + indent(2, spec)
}

// fleet returns the clusters staging and prod, whose overlays share a base, with some files added or replaced.
func fleet(changes ...files) files {
	f := files{
		"pawl.yaml":               waves + rules,
		stagingFlux:               fluxKustomization("apps/staging", ""),
		prodFlux:                  fluxKustomization("apps/prod", ""),
		stagingOverlay:            usesBase,
		prodOverlay:               usesBase,
		baseFile:                  helmRelease("shop", "1.0.0"),
		"base/kustomization.yaml": "namespace: web\nresources: [charts.yaml, shop.yaml]\n",
		"base/charts.yaml": "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\n" +
			"metadata: {name: charts}\nspec: {url: \"https://charts.example\"}\n",
	}
	for _, change := range changes {
		maps.Copy(f, change)
	}
	return f
}

// direct makes both clusters build the base itself, with the same further lines in their Flux Kustomizations.
func direct(spec string) files {
	return files{stagingFlux: fluxKustomization("base", spec), prodFlux: fluxKustomization("base", spec)}
}

// sharedKustomization makes both clusters include one Flux Kustomization.
func sharedKustomization(spec string) files {
	const includes = "resources:\n  - ../../common\n"
	return files{
		"common/apps.yaml":                    fluxKustomization("base", spec),
		"common/kustomization.yaml":           "resources: [apps.yaml]\n",
		"clusters/staging/kustomization.yaml": includes,
		"clusters/prod/kustomization.yaml":    includes,
		stagingFlux:                           "",
		prodFlux:                              "",
	}
}

func (f files) tree() git.Tree {
	tree := git.Memory{}
	for name, content := range f {
		if content != "" {
			tree[name] = []byte(content)
		}
	}
	return tree
}

func newReader() *inventory.Reader {
	return &inventory.Reader{Options: values.Options{Masker: secret.FromSharedSecret("test")}}
}

func (f files) plan(t *testing.T, request *pawlv1.PlanSplitRequest) *pawlv1.PlanSplitResponse {
	t.Helper()
	response, err := newReader().PlanSplit(t.Context(), f.tree(), request, inventory.SplitOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return response
}

// edited returns the files that a response changes, as git-committer would write them.
func (f files) edited(t *testing.T, response *pawlv1.PlanSplitResponse) files {
	t.Helper()
	byFile := map[string][]*pawlv1.Edit{}
	for _, update := range response.GetChange().GetUpdates() {
		for _, edit := range update.GetEdits() {
			name := edit.GetSpan().GetLocation().GetFile()
			byFile[name] = append(byFile[name], edit)
		}
	}
	result := files{}
	for name, edits := range byFile {
		content, err := yamldoc.Apply([]byte(f[name]), edits)
		if err != nil {
			t.Fatal(err)
		}
		result[name] = string(content)
	}
	return result
}

// expectSplit checks the edited files, that no managed pin feeds staging and prod any more, and that a second run has
// nothing to do.
func (f files) expectSplit(t *testing.T, request *pawlv1.PlanSplitRequest, want files) {
	t.Helper()
	response := f.plan(t, request)
	for _, pin := range response.GetPins() {
		if pin.GetObstacle() != "" {
			t.Fatal(pin.GetObstacle())
		}
	}
	got := f.edited(t, response)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s\n%s", diff, response.GetDiff())
	}
	after := maps.Clone(f)
	maps.Copy(after, got)
	found, err := newReader().Read(t.Context(), after.tree())
	if err != nil {
		t.Fatal(err)
	}
	clusters := map[string][]string{}
	for _, r := range found.GetReleases() {
		clusters[r.GetPinId()] = append(clusters[r.GetPinId()], r.GetCluster())
	}
	for _, image := range found.GetImages() {
		clusters[image.GetPinId()] = append(clusters[image.GetPinId()], image.GetCluster())
	}
	for _, pin := range found.GetPins() {
		fed := clusters[pin.GetId()]
		if pin.GetUnsafe() != "" || (slices.Contains(fed, "staging") && slices.Contains(fed, "prod")) {
			t.Errorf("the pin at %s feeds %v: %s", problem.Where(pin.GetLocation()), fed, pin.GetUnsafe())
		}
	}
	if again := after.plan(t, request); len(again.GetPins()) > 0 || again.GetChange() != nil {
		t.Errorf("a second run gives %v", again)
	}
}
