package inventory_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

func labelled(kind, name, labels string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: %s\nmetadata: {name: %s, labels: {%s}}\n", kind, name, labels)
}

func fluxInstance(version string) string {
	return "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nmetadata: {name: flux}\n" +
		"spec: {distribution: {version: '" + version + "'}}\n"
}

func TestWhereAClustersFluxVersionComesFrom(t *testing.T) {
	const version = "app.kubernetes.io/version: v2.6.4"
	bootstrap := labelled("Namespace", "flux-system", version)
	for name, c := range map[string]struct{ configured, observed, git, want string }{
		"nothing says":              {},
		"the namespace's label":     {git: bootstrap, want: "2.6"},
		"another program's version": {git: labelled("Namespace", "web", version)},
		"another object of Flux": {
			git:  labelled("Service", "source-controller", version+", app.kubernetes.io/part-of: flux"),
			want: "2.6",
		},
		"a FluxInstance's range":          {git: fluxInstance("2.7.x"), want: "2.7"},
		"a FluxInstance before a label":   {git: bootstrap + "---\n" + fluxInstance("2.8.1"), want: "2.8"},
		"the cluster's report before git": {observed: "2.7", git: bootstrap, want: "2.7"},
		"pawl.yaml before both":           {configured: "v2.8.3", observed: "2.7", git: bootstrap, want: "2.8"},
	} {
		t.Run(name, func(t *testing.T) {
			reader := &inventory.Reader{}
			reader.Observe(map[string]inventory.Observed{
				"prod": {Contents: &pawlv1.ClusterContents{FluxVersion: c.observed}},
			})
			found := readWith(t, reader, files{
				"pawl.yaml":               "clusters: [{name: prod, fluxVersion: '" + c.configured + "'}]",
				"clusters/prod/shop.yaml": shop + "---\n" + charts,
				"clusters/prod/flux.yaml": c.git,
			})
			if got := found.GetClusters()[0].GetFluxVersion(); got != c.want {
				t.Errorf("got %q, want %q; the problems are %v", got, c.want, found.GetProblems())
			}
			isPrecondition := slices.Contains(found.GetStructure(), "clusters/prod/flux.yaml")
			if isPrecondition != (c.want != "") {
				t.Errorf("the structure has %q", found.GetStructure())
			}
		})
	}
}

func TestAHubsFluxInstallsTheReleasesThatItSendsElsewhere(t *testing.T) {
	found := read(t, files{
		"pawl.yaml":              "clusters: [{name: edge, kubeConfig: edge-access}]",
		"clusters/hub/shop.yaml": shop + "  kubeConfig: {secretRef: {name: edge-access}}\n---\n" + charts,
		"clusters/hub/flux.yaml": fluxInstance("2.7.x"),
	})
	edge := found.GetClusters()[0]
	if edge.GetName() != "edge" || edge.GetFluxVersion() != "2.7" {
		t.Errorf("got %v", found.GetClusters())
	}
}

func TestAReleaseOfTheHelmOperatorIsMarked(t *testing.T) {
	const fluxV1 = `apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata: {name: shop, namespace: web}
spec: {chart: {repository: "https://charts.example", name: shop, version: 1.4.2}}
`
	for manifest, want := range map[string]bool{fluxV1: true, shop + "---\n" + charts: false} {
		detail := &pawlv1.ReleaseDetail{}
		release := read(t, files{"shop.yaml": manifest}).GetReleases()[0]
		if err := proto.Unmarshal(release.GetDetail(), detail); err != nil {
			t.Fatal(err)
		}
		if got := detail.GetRenderInput().GetHelmOperator(); got != want {
			t.Errorf("got %t for\n%s", got, manifest)
		}
	}
}
