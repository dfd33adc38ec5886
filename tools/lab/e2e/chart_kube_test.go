//go:build e2e

package e2e

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// installCluster is the cluster that Pawl is installed in.
type installCluster struct{ *world.Kube }

// TestTheChartInACluster runs its subtests on one API server, because an API server takes seconds to start.
func TestTheChartInACluster(t *testing.T) {
	t.Parallel()
	skipUnlessInstalled(t, append(world.KubePrograms, "helm")...)
	kube := installCluster{world.NewKube(t).Ready()}
	const namespace = "{apiVersion: v1, kind: Namespace, " +
		"metadata: {name: pawl, labels: {pod-security.kubernetes.io/enforce: restricted}}}"
	kube.Kubectl(t, namespace, "create", "-f", "-")
	for mode, values := range map[string]string{
		"services": richValues,
		"single":   "mode: single\nconfig: {clusters: [{name: hub, inCluster: true, write: {status: true}}]}",
		"agent":    agentValues,
	} {
		t.Run(mode+" installs", func(t *testing.T) { kube.expectInstall(t, values) })
	}
	t.Run("an upgrade keeps what was generated", kube.testUpgrade)
	t.Run("the example for Flux", kube.testFluxExample)
	t.Run("the services and an agent run", kube.testServicesAndAgent)
}

func (kube installCluster) uninstall(t *testing.T) {
	t.Helper()
	mustSucceed(t, world.Run(t, binDir,
		"helm", "uninstall", "pawl", "--namespace=pawl", "--kubeconfig", kube.AdminKubeconfig()))
}

func (kube installCluster) expectInstall(t *testing.T, values string) {
	t.Helper()
	m := render(t, values)
	kube.Kubectl(t, m.text,
		"apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "-f", "-")
	mustSucceed(t, helm(t, "install pawl --kubeconfig="+kube.AdminKubeconfig(), values))
	defer kube.uninstall(t)
	// The restricted Pod Security Standard is enforced only on Pods, and no controller runs here to create them.
	var pods []string
	for name, workload := range m.workloads {
		spec := workload.Spec.Template.Spec
		for _, claim := range workload.Spec.VolumeClaimTemplates {
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: claim.Name})
		}
		pod, err := json.Marshal(corev1.Pod{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       spec,
		})
		world.Must(t, err)
		pods = append(pods, string(pod))
	}
	kube.Kubectl(t, strings.Join(pods, "\n---\n"), "create", "--namespace=pawl", "--dry-run=server", "-f", "-")
}

func (kube installCluster) testUpgrade(t *testing.T) {
	upgrade := func(values string) map[string]corev1.Secret {
		mustSucceed(t, helm(t, "upgrade --install pawl --kubeconfig="+kube.AdminKubeconfig(), values))
		result := world.Run(t, binDir, "helm",
			"get", "manifest", "pawl", "--namespace=pawl", "--kubeconfig", kube.AdminKubeconfig())
		return parseManifests(t, mustSucceed(t, result)).secrets
	}
	before := upgrade("")
	after := upgrade("nats: {names: [nats.example]}")
	defer kube.uninstall(t)
	for name, secret := range before {
		// The upgrade adds a name to the certificate of NATS, so only that Secret may change.
		wantKept := name != "pawl-nats-tls"
		if isKept := reflect.DeepEqual(secret.Data, after[name].Data); isKept != wantKept {
			t.Errorf("%s is kept: %v", name, isKept)
		}
	}
	if len(before) == 0 || string(after["pawl-nats-tls"].Data["ca.crt"]) != string(before["pawl-ca"].Data["tls.crt"]) {
		t.Error("the new certificate is from another CA")
	}
}

func (kube installCluster) testFluxExample(t *testing.T) {
	example := world.ReadFiles(t, filepath.Join(repoRoot, "deploy/examples"))["flux.yaml"]
	kube.Kubectl(t, example, "apply", "--server-side", "--dry-run=server", "--validate=strict", "-f", "-")
	type release struct {
		Spec struct{ Values json.RawMessage }
	}
	exampleValues := string(decodeObjects[release](t, example, "HelmRelease")["pawl"].Spec.Values)
	if m := render(t, "image: {repository: ''}\nrepositories: []", exampleValues); len(m.secrets) > 0 {
		t.Error("the example relies on generated Secrets")
	}
}
