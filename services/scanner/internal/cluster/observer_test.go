package cluster_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/testutil/mounttest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster"
)

const (
	helmGroup      = "helm.toolkit.fluxcd.io"
	kustomizeGroup = "kustomize.toolkit.fluxcd.io"
	password       = "hunter2-hunter2"
)

// apiResponses has an API server's answers as YAML, by path. The cluster has two releases. Nothing owns web/shop. The
// Kustomization web/apps owns web/owned, and has put a variable from a Secret into its image tag.
var apiResponses = map[string]string{
	"/version": "gitVersion: v1.33.0",
	"/api":     "versions: []",
	"/apis": fmt.Sprintf(`groups:
- {name: %[1]s, versions: [{groupVersion: %[1]s/v2, version: v2}]}
- {name: %[2]s, versions: [{groupVersion: %[2]s/v1, version: v1}]}`, helmGroup, kustomizeGroup),
	"/apis/" + helmGroup + "/v2":      "{groupVersion: " + helmGroup + "/v2, resources: [{name: helmreleases}]}",
	"/apis/" + kustomizeGroup + "/v1": "{groupVersion: " + kustomizeGroup + "/v1, resources: [{name: kustomizations}]}",
	"/apis/" + helmGroup + "/v2/helmreleases": `
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmReleaseList
items:
- metadata: {namespace: web, name: shop}
  spec:
    chart: {spec: {chart: shop, version: 1.0.0}}
    valuesFrom: [{kind: ConfigMap, name: forbidden}]
    values: {image: {repository: example.com/shop, tag: 1.2.3}}
- metadata:
    namespace: web
    name: owned
    labels: {kustomize.toolkit.fluxcd.io/namespace: web, kustomize.toolkit.fluxcd.io/name: apps}
  spec:
    values: {image: {repository: example.com/owned, tag: 1.0.0-` + password + `}}`,
	"/apis/" + kustomizeGroup + "/v1/kustomizations": `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: KustomizationList
items:
- metadata: {namespace: web, name: apps}
  spec: {postBuild: {substituteFrom: [{kind: Secret, name: variables}]}}`,
	"/apis/apiextensions.k8s.io/v1/customresourcedefinitions": `
apiVersion: meta.k8s.io/v1
kind: PartialObjectMetadataList
items:
- metadata: {name: backups.example.com, labels: {app.kubernetes.io/version: v2.1.0}}
- metadata: {name: helmreleases.helm.toolkit.fluxcd.io, labels: {app.kubernetes.io/version: v2.7.5}}`,
	"/api/v1/namespaces/web/secrets": `
apiVersion: v1
kind: SecretList
items:
- metadata: {namespace: web, name: variables}
  data: {password: ` + base64.StdEncoding.EncodeToString([]byte(password)) + `}`,
}

// serveAPI answers from apiResponses, and forbids every other path. Its watches stay open and send no event.
func serveAPI(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	response, isAllowed := apiResponses[r.URL.Path]
	switch {
	case !isAllowed:
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Query().Has("watch"):
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	default:
		body, _ := yaml.YAMLToJSON([]byte(response)) // the observer reports an invalid body
		_, _ = w.Write(body)
	}
}

// firstObservation runs an observer against serveAPI until its first report.
func firstObservation(t *testing.T) *pawlv1.Observation {
	t.Helper()
	apiServer := mounttest.Serve(t, serveAPI)
	cert, _ := apiServer.Renew("pawl")
	mount := mounttest.New(t)
	mount.Swap(map[string]string{"cert": cert, "kubeconfig": fmt.Sprintf(kubeconfigFormat, apiServer.URL, "token: t")})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var first *pawlv1.Observation
	observer := &cluster.Observer{
		Cluster: config.Cluster{Name: "prod", Kubeconfig: mount.Path("kubeconfig")},
		Timeout: time.Minute,
		Clock:   clockwork.NewFakeClock(),
		Log:     slog.New(slog.DiscardHandler),
		Report: func(_ context.Context, observed *pawlv1.Observation) (time.Duration, error) {
			first = observed
			cancel()
			return time.Second, nil
		},
	}
	observer.Run(ctx)
	return first
}

func TestObservation(t *testing.T) {
	observed := firstObservation(t)
	inputs := observed.GetContents().GetInputs()
	if len(observed.GetReleases()) != 2 || len(inputs) != 2 {
		t.Fatalf("want two releases and two inputs, got %v", observed)
	}
	t.Run("an unowned release has its chart version and its image tag", func(t *testing.T) {
		shop := observed.GetReleases()[1]
		if !shop.GetUnowned() || shop.GetAsked().GetVersion() != "1.0.0" || len(shop.GetTags()) != 1 {
			t.Errorf("got %v", shop)
		}
	})
	t.Run("only the unowned release's manifest is reported", func(t *testing.T) {
		if objects := observed.GetContents().GetObjects(); len(objects) != 1 || objects[0].GetName() != "shop" {
			t.Errorf("got %v", objects)
		}
	})
	t.Run("Flux's version is the label on the definition of HelmReleases", func(t *testing.T) {
		if got := observed.GetContents().GetFluxVersion(); got != "2.7" {
			t.Errorf("got %q", got)
		}
	})
	t.Run("a forbidden input is marked as forbidden", func(t *testing.T) {
		if inputs[0].GetPresence() != pawlv1.Presence_PRESENCE_FORBIDDEN {
			t.Errorf("got %v", inputs[0])
		}
	})
	t.Run("a Secret's value appears nowhere", func(t *testing.T) {
		if !inputs[1].GetSecret() || strings.Contains(observed.String(), password) {
			t.Errorf("got %v", observed)
		}
	})
}
