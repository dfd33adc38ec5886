package placement_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

const (
	inPlace   = pawlv1.Placement_PLACEMENT_IN_PLACE
	beside    = pawlv1.Placement_PLACEMENT_BESIDE
	inOverlay = pawlv1.Placement_PLACEMENT_OVERLAY

	baseFile      = "base/shop.yaml"
	stagingFile   = "apps/staging/kustomization.yaml"
	prodFile      = "apps/prod/kustomization.yaml"
	usesBase      = "resources:\n  - ../../base\n"
	listsShop     = "namespace: web\nresources: [charts.yaml, shop.yaml]\n"
	fromConfigMap = "  valuesFrom:\n    - kind: ConfigMap\n      name: shop\n"
)

var (
	staging = []string{"staging"}
	prod    = []string{"prod"}
	both    = []string{"staging", "prod"}
)

type files map[string]string

// shop returns a HelmRelease with more lines of its spec, which start at line 12.
func shop(spec string) string {
	return `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
  namespace: web
spec:
  chart:
    spec:
      chart: shop
      version: 1.0.0
      sourceRef: {kind: HelmRepository, name: charts}
` + spec
}

func indent(spaces int, text string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString(strings.Repeat(" ", spaces) + line)
	}
	return indented.String()
}

func inline(written string) string { return "  values:\n" + indent(4, written) }

func mergePatch(written string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: shop\nspec:\n" +
		inline(written)
}

func patches(patch string) string {
	return "patches:\n  - target:\n      name: shop\n    patch: |\n" + indent(6, patch)
}

func configMap(written string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop\ndata:\n  values.yaml: |\n" +
		indent(4, written)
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

func setsHost(host string) string { return "postBuild: {substitute: {HOST: " + host + "}}\n" }

// fleet returns the clusters staging and prod, whose overlays share a base, with some files added or replaced.
func fleet(changes files) files {
	f := files{
		"clusters/staging/apps.yaml": fluxKustomization("apps/staging", setsHost("s.example")),
		"clusters/prod/apps.yaml":    fluxKustomization("apps/prod", setsHost("p.example")),
		stagingFile:                  usesBase,
		prodFile:                     usesBase,
		"base/kustomization.yaml":    listsShop,
		"base/charts.yaml": "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\n" +
			"metadata: {name: charts}\nspec: {url: \"https://charts.example\"}\n",
	}
	maps.Copy(f, changes)
	return f
}

func (f files) tree() git.Tree {
	tree := git.Memory{}
	for name, content := range f {
		tree[name] = []byte(content)
	}
	return tree
}

// path reads a path such as "hosts.0.name".
func path(written string) valueedit.Path {
	return lists.Map(strings.Split(written, "."), func(step string) valueedit.Step {
		if index, err := strconv.Atoi(step); err == nil {
			return valueedit.Index(index)
		}
		return valueedit.Key(step)
	})
}

type edits = []*pawlv1.ValueEdit

func move(source, target string) *pawlv1.ValueEdit { return valueedit.Move(path(source), path(target)) }
func removeOld() *pawlv1.ValueEdit                 { return valueedit.Delete(path("old")) }
func set(target, json string) *pawlv1.ValueEdit    { return valueedit.Set(path(target), []byte(json)) }

func convert(source, target string, conversion pawlv1.Conversion) *pawlv1.ValueEdit {
	edit := move(source, target)
	edit.Conversion = conversion
	return edit
}

func request(placement pawlv1.Placement, clusters []string, wanted ...*pawlv1.ValueEdit) *pawlv1.FileEditRequest {
	releases := lists.Map(clusters, func(cluster string) *pawlv1.ReleaseEdits {
		return &pawlv1.ReleaseEdits{Cluster: cluster, Namespace: "web", Name: "shop", Edits: wanted}
	})
	return &pawlv1.FileEditRequest{Placement: placement, Releases: releases}
}

func newReader() *inventory.Reader {
	return &inventory.Reader{Options: values.Options{Masker: secret.FromSharedSecret("test")}}
}

func read(t *testing.T, f files) *pawlv1.Inventory {
	t.Helper()
	found, err := newReader().Read(t.Context(), f.tree())
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func ask(t *testing.T, f files, asked *pawlv1.FileEditRequest) *pawlv1.FileEditAnswer {
	t.Helper()
	answer, err := newReader().EditFiles(t.Context(), f.tree(), read(t, f), asked)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

// edit returns the files with the answer to a request written into them.
func edit(t *testing.T, f files, asked *pawlv1.FileEditRequest) (files, *pawlv1.FileEditAnswer) {
	t.Helper()
	answer := ask(t, f, asked)
	if answer.GetObstacle() != "" {
		t.Fatalf("got the obstacle %q", answer.GetObstacle())
	}
	byFile := map[string][]*pawlv1.Edit{}
	for _, made := range slices.Concat(answer.GetEdits(), asked.GetPinEdits()) {
		name := made.GetSpan().GetLocation().GetFile()
		byFile[name] = append(byFile[name], made)
	}
	edited := maps.Clone(f)
	for name, made := range byFile {
		content, err := yamldoc.Apply([]byte(f[name]), made)
		if err != nil {
			t.Fatal(err)
		}
		edited[name] = string(content)
	}
	return edited, answer
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// valuesByCluster returns each release as "CLUSTER VALUES".
func valuesByCluster(t *testing.T, releases []*pawlv1.Release) []string {
	t.Helper()
	return lists.Map(releases, func(r *pawlv1.Release) string {
		detail := &pawlv1.ReleaseDetail{}
		if err := proto.Unmarshal(r.GetDetail(), detail); err != nil {
			t.Fatal(err)
		}
		return r.GetCluster() + " " + string(detail.GetRenderInput().GetValues())
	})
}

// expectValues builds the files afresh, and compares the values of prod and staging.
func expectValues(t *testing.T, f files, ofProd, ofStaging string) {
	t.Helper()
	found := read(t, f)
	expect(t, "values", valuesByCluster(t, found.GetReleases()), []string{"prod " + ofProd, "staging " + ofStaging})
	if len(found.GetProblems()) > 0 {
		t.Errorf("got the problem %s", problem.String(found.GetProblems()[0]))
	}
}

func described(answer *pawlv1.FileEditAnswer) []string {
	return lists.Map(answer.GetDescribed(), func(e *pawlv1.FixEdit) string {
		action := strings.TrimPrefix(e.GetAction().String(), "VALUE_ACTION_")
		return fmt.Sprintf("%s %s %s %s", problem.Where(e.GetLocation()), action, e.GetPath(), e.GetTo()+e.GetValue())
	})
}

// observedConfigMap returns a cluster that has reported the ConfigMap shop.
func observedConfigMap(cluster, written string) map[string]inventory.Observed {
	input := &pawlv1.LiveInput{
		Kind:      "ConfigMap",
		Keys:      []string{"values.yaml"},
		Namespace: "web",
		Name:      "shop",
		Presence:  pawlv1.Presence_PRESENCE_PRESENT,
		Texts:     []*pawlv1.LiveText{{Key: "values.yaml", Use: pawlv1.KeyUse_KEY_USE_VALUES, Text: []byte(written)}},
	}
	contents := &pawlv1.ClusterContents{Inputs: []*pawlv1.LiveInput{input}}
	return map[string]inventory.Observed{cluster: {Contents: contents}}
}
