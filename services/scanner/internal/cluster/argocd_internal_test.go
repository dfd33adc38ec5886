package cluster

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

func parseObject(t *testing.T, manifest string) *object {
	t.Helper()
	raw := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), raw); err != nil {
		t.Fatal(err)
	}
	o, err := newObject(raw)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestNoCredentialOfAClusterSecretIsKept(t *testing.T) {
	const token = "hunter2-hunter2"
	encode := func(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }
	config := encode(`{"bearerToken": "` + token + `", "awsAuthConfig": {"clusterName": "production-1"}}`)
	secret := parseObject(t, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata:
  name: s
  labels: {env: prod, token: %[1]s}
  annotations:
    aws_cluster_name: production-1
    kubectl.kubernetes.io/last-applied-configuration: an older credential
    objectset.rio.cattle.io/applied: H4sIAAAA
    backup: '{"stringData": {"config": "an older credential"}}'
    encoded: %[2]s
    note: the token is %[1]s
data: {name: %[3]s, server: %[4]s, config: %[2]s}`,
		token, config, encode("prod"), encode("https://me:"+token+"@prod.example")))
	secret.reduce(watchKey{labels: clusterSecretSelector})

	got := secret.registered
	keys := slices.Concat(slices.Collect(maps.Keys(got.GetLabels())), slices.Collect(maps.Keys(got.GetAnnotations())))
	if want := []string{"env", "aws_cluster_name"}; !slices.Equal(keys, want) {
		t.Errorf("the labels and annotations are %q, want %q", keys, want)
	}
	if got.GetName() != "prod" || got.GetServer() != "https://prod.example" || secret.Node != nil {
		t.Errorf("got %v", got)
	}
}

func TestArgoCDsVersionIsInItsImage(t *testing.T) {
	for image, want := range map[string]string{
		"quay.io/argoproj/argocd:v3.1.4":            "3.1",
		"mirror:5000/argocd:v2.14.0@sha256:0123":    "2.14",
		"quay.io/argoproj/argocd:latest":            "",
		"registry.example/vendor/argocd-rhel9:1.17": "",
	} {
		deployment := parseObject(t, "{apiVersion: apps/v1, kind: Deployment, "+
			"spec: {template: {spec: {containers: [{image: 'plugin:1.0'}, {image: '"+image+"'}]}}}}")
		if got := argoCDVersionOf(deployment); got != want {
			t.Errorf("%s gives %q, want %q", image, got, want)
		}
	}
}

func TestTheCommitOfAChartThatFluxBuilds(t *testing.T) {
	const (
		releaseFormat = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {chart: {spec: " +
			"{reconcileStrategy: %s, sourceRef: {kind: %s}}}}, status: {helmChart: a/b, lastAttemptedRevision: %s}}"
		chart = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {namespace: a, name: b}, " +
			"status: {conditions: [{type: Ready, status: 'True'}], artifact: {revision: 1.0.0}, " +
			"observedSourceArtifactRevision: 'team/main@sha1:cccccccccccccccccccccccccccccccccccccccc'}}"
	)
	c := &collector{objects: map[gitops.ID]*object{}}
	c.addObjects([]*object{parseObject(t, chart)})
	for _, test := range []struct{ strategy, source, attempted, want string }{
		{"Revision", "GitRepository", "1.0.0+0123456789ab.2", "0123456789ab"},
		{"ChartVersion", "GitRepository", "1.0.0", "cccccccccccc"},
		{"ChartVersion", "GitRepository", "0.9.0", ""},
		{"Revision", "Bucket", "1.0.0+0123456789ab", ""},
	} {
		release := parseObject(t, fmt.Sprintf(releaseFormat, test.strategy, test.source, test.attempted))
		if got := strings.Join(c.chartCommits(release).GetIds(), " "); got != test.want {
			t.Errorf("%+v gives %q", test, got)
		}
	}
}
