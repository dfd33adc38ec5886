package inventory_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/helm"
)

const kustomizedApplication = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  destination: {name: in-cluster, namespace: web}
  source: {repoURL: "https://git.test/fleet.git", path: shop/prod}
`

const shopEntry = `helmCharts:
  - name: shop
    repo: https://charts.test
    version: 1.4.2
`

// kustomizedFleet returns an Application whose overlay has one base. more adds or replaces files.
func kustomizedFleet(base, overlay string, more files) files {
	fleet := files{
		"clusters/prod/shop.yaml":      kustomizedApplication,
		"shop/base/kustomization.yaml": base,
		"shop/prod/kustomization.yaml": "resources: [../base]\n" + overlay,
	}
	maps.Copy(fleet, more)
	return fleet
}

func onlyRenderInput(t *testing.T, found *pawlv1.Inventory) *pawlv1.RenderInput {
	t.Helper()
	if len(found.GetReleases()) != 1 {
		t.Fatalf("releases: %v\nproblems: %v", found.GetReleases(), found.GetProblems())
	}
	detail := &pawlv1.ReleaseDetail{}
	if err := proto.Unmarshal(found.GetReleases()[0].GetDetail(), detail); err != nil {
		t.Fatal(err)
	}
	return detail.GetRenderInput()
}

func TestHelmChartsEntriesAreReleases(t *testing.T) {
	const pinned = "prod argocd/shop 1.4.2 shop/base/kustomization.yaml:4"
	const patch = "patches: [{patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: {}}'}]\n"
	tests := map[string]struct {
		fleet              files
		releases, problems []string
	}{
		"one entry": {fleet: kustomizedFleet(shopEntry, "", nil), releases: []string{pinned}},
		"a patch and replicas for the chart's own object": {
			fleet:    kustomizedFleet(shopEntry, patch+"replicas: [{name: shop, count: 2}]", nil),
			releases: []string{pinned},
		},
		"two entries": {
			fleet: kustomizedFleet(shopEntry,
				"helmCharts: [{name: db, repo: 'oci://registry.test/a', version: 2.0.0}]", nil),
			releases: []string{
				"prod argocd/shop:db 2.0.0 shop/prod/kustomization.yaml:2",
				"prod argocd/shop:shop 1.4.2 shop/base/kustomization.yaml:4",
			},
		},
		"a missing values file": {
			fleet:    kustomizedFleet(shopEntry+"    valuesFile: gone.yaml\n", "", nil),
			releases: []string{pinned},
			problems: []string{"shop/base/kustomization.yaml:5: values file gone.yaml"},
		},
		"an unknown way to merge": {
			fleet:    kustomizedFleet(shopEntry+"    valuesMerge: mix\n", "", nil),
			releases: []string{pinned},
			problems: []string{"shop/base/kustomization.yaml:5: valuesMerge must be"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			found := read(t, test.fleet)
			expectInventory(t, found, test.releases, test.problems...)
			for _, pin := range found.GetPins() {
				if isUnsafe := pin.GetUnsafe() != ""; isUnsafe != (test.problems != nil) {
					t.Errorf("the pin's unsafe is %q", pin.GetUnsafe())
				}
			}
		})
	}
}

func TestHelmChartsEntryWithCopyInGitIsNotPinned(t *testing.T) {
	copied := files{"shop/base/charts/shop-1.4.2/shop/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.4.2}"}
	found := read(t, kustomizedFleet(shopEntry, "", copied))
	if len(found.GetReleases()) != 1 || found.GetReleases()[0].GetPin() != nil {
		t.Fatalf("releases: %v", found.GetReleases())
	}
	if text := found.String(); !strings.Contains(text, "kustomize takes the copy in shop/base/charts/shop-1.4.2/shop") {
		t.Errorf("the inventory does not give the reason: %s", text)
	}
}

func TestHelmChartsPinDependsOnAbsentCopy(t *testing.T) {
	const folder = "shop/base/charts/shop-1.4.2/shop"
	found := read(t, kustomizedFleet(shopEntry, "", nil))
	isEmptyListing := func(state *pawlv1.FileState) bool {
		return state.GetPath() == git.FolderListing(folder) && state.GetBlob() == git.HashFolder(nil, folder)
	}
	dependsOn := found.GetPins()[0].GetDependsOn()
	if !slices.Contains(dependsOn, git.FolderListing(folder)) {
		t.Errorf("the pin depends on %v", dependsOn)
	}
	if !slices.ContainsFunc(found.GetFolders(), isEmptyListing) {
		t.Errorf("the listings are %v", found.GetFolders())
	}
}

func TestOverlaysBecomeStepsOfHelmChart(t *testing.T) {
	const overlay = `namespace: store
images: [{name: registry.test/shop, newTag: 2.0.0}]
patches:
  - patch: '{apiVersion: v1, kind: Service, metadata: {name: shop}}'
  - patch: '{apiVersion: v1, kind: Secret, metadata: {name: shop}, stringData: {password: hunter2}}'
`
	fleet := kustomizedFleet(shopEntry+"namePrefix: a-\n", overlay, nil)
	found := read(t, fleet)
	input := onlyRenderInput(t, found)
	want := []string{`{"namePrefix":"a-"}`, `{"images":[{"name":"registry.test/shop","newTag":"2.0.0"}],"patches":[{` +
		`"needsObject":true,"patch":"{apiVersion: v1, kind: Service, metadata: {name: shop}}\n","target":{"kind":` +
		`"Service","name":"shop","namespace":"default","version":"v1"},"writtenAt":"the patch at ` +
		`shop/prod/kustomization.yaml:5"}],"unfollowed":["patches of Secrets"]}`}
	var got []string
	for _, step := range input.GetPostRenderers() {
		got = append(got, string(step))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if len(found.GetPins()) != 2 || found.GetPins()[0].GetUnsafe()+found.GetPins()[1].GetUnsafe() != "" {
		t.Errorf("want a pin for the chart and one for the image, got %v", found.GetPins())
	}

	// Before Argo CD 3.3, Helm is not told of the namespace, and kustomize moves the output there.
	fleet["pawl.yaml"] = `clusters: [{name: prod, argoCDVersion: "3.2"}]`
	input = onlyRenderInput(t, read(t, fleet))
	isMoved := strings.Contains(string(input.GetPostRenderers()[1]), `"namespace":"store"`)
	if !isMoved || input.GetNamespace() != "store" || input.GetArgoCd().GetTemplateNamespace() != "default" {
		t.Errorf("under Argo CD 3.2 the input is %v", input)
	}
}

// reportingChart renders one ConfigMap with all that Helm has told it.
var reportingChart = helm.Files{
	"Chart.yaml":  []byte("{apiVersion: v2, name: shop, version: 1.4.2}"),
	"values.yaml": []byte("{a: chart, b: chart, m: {c: chart, d: chart}, l: [{name: chart}]}"),
	"templates/report.yaml": []byte(`{apiVersion: v1, kind: ConfigMap, metadata: {name: report}, data: {told: ` +
		`{{ list .Values .Release.Name .Release.Namespace .Release.IsInstall | toJson | quote }} } }`),
}

func TestHelmChartsAgreeWithKustomize(t *testing.T) {
	for _, program := range []string{"kustomize", "helm"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("this test needs %s", program)
		}
	}
	entry := strings.Replace(shopEntry, "https://charts.test", serveReportingChart(t), 1)
	valuesFiles := files{
		"shop/base/values.yaml": "{a: file, b: null, m: {c: file, e: file}, l: [{name: file}]}",
		"shop/base/more.yaml":   "{m: {e: more, d: null}}",
	}
	const inline = "    valuesInline: {a: null, b: inline, m: {c: inline, f: {g: null}}, l: [{name: inline}]}\n"
	const file = "    valuesFile: values.yaml\n"
	for name, rest := range map[string]string{
		"override":             file + inline + "    releaseName: store\n    namespace: own\n",
		"merge":                file + inline + "    valuesMerge: merge\n    nameTemplate: fixed\n",
		"replace":              file + inline + "    valuesMerge: replace\n",
		"additional files":     file + "    additionalValuesFiles: [more.yaml]\nnamespace: base\n",
		"inline alone":         inline,
		"merge with the chart": inline + "    valuesMerge: merge\n    additionalValuesFiles: [more.yaml]\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fleet := kustomizedFleet(entry+rest, "namespace: overlay\n", valuesFiles)
			want := reportIn(t, buildWithKustomize(t, fleet))
			got := reportIn(t, renderReportingChart(t, onlyRenderInput(t, read(t, fleet))))
			if got != want {
				t.Errorf("Pawl tells the chart\n%s\nand kustomize\n%s", got, want)
			}
		})
	}
}

func serveReportingChart(t *testing.T) (url string) {
	t.Helper()
	archive, err := reportingChart.Pack()
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/index.yaml" {
			_, _ = w.Write(archive)
			return
		}
		_, _ = w.Write([]byte("{apiVersion: v1, entries: {shop: [{name: shop, version: 1.4.2, urls: [shop.tgz]}]}}"))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func buildWithKustomize(t *testing.T, fleet files) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range fleet {
		if err := os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	command := exec.CommandContext(t.Context(), "kustomize", "build", "--enable-helm", "shop/prod")
	command.Dir = root
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func renderReportingChart(t *testing.T, input *pawlv1.RenderInput) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var values helm.Values
	must(json.Unmarshal(input.GetValues(), &values))
	chart, err := reportingChart.LoadWith(helm.Helm3)
	must(err)
	chart, err = chart.WithValuesFiles(input.GetChartValuesFiles(), values)
	must(err)
	prepared, err := chart.Prepare(values)
	must(err)
	told := helm.Release{
		Name: input.GetName(), Namespace: input.GetNamespace(), IsTemplate: true, KubeVersion: "v1.33.0",
	}
	documents, err := prepared.Render(told)
	must(err)
	return documents[0].Text
}

func reportIn(t *testing.T, manifest string) string {
	t.Helper()
	var report struct{ Data struct{ Told string } }
	if err := yaml.Unmarshal([]byte(manifest), &report); err != nil || report.Data.Told == "" {
		t.Fatalf("%v: %s", err, manifest)
	}
	return report.Data.Told
}

func TestAnEntryOfHelmChartsIsNotComparedAsAManifest(t *testing.T) {
	const base = "shop/base/kustomization.yaml"
	fleet := kustomizedFleet(shopEntry, "", nil)
	runManifestCases(t, map[string]manifestCase{
		"a new version": {fleet, files{base: strings.Replace(shopEntry, "1.4.2", "1.4.9", 1)}, nil},
		"a removal":     {fleet, files{base: "resources: []\n"}, []string{"KEPT shop: Argo CD may delete it"}},
	})
}
