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

// home is the cluster that Pawl is installed in.
type home struct{ *world.Kube }

// TestTheChartInACluster shares one API server, as it takes seconds to start.
func TestTheChartInACluster(t *testing.T) {
	t.Parallel()
	need(t, append(world.KubePrograms, "helm")...)
	kube := home{world.NewKube(t).Ready()}
	kube.Kubectl(t, "{apiVersion: v1, kind: Namespace, metadata: {name: pawl, labels: {pod-security.kubernetes.io/enforce: restricted}}}", "create", "-f", "-")
	for mode, values := range map[string]string{"services": richValues, "single": "mode: single\nconfig: {clusters: [{name: hub, inCluster: true, write: {status: true}}]}", "agent": agentValues} {
		t.Run(mode+" installs", func(t *testing.T) { kube.expectInstall(t, values) })
	}
	t.Run("an upgrade keeps what was generated", kube.testUpgrade)
	t.Run("the example for Flux", kube.testFluxExample)
	t.Run("the services and an agent run", kube.testChartedServices)
}

func (kube home) uninstall(t *testing.T) {
	t.Helper()
	succeeded(t, world.Run(t, bin, "helm", "uninstall", "pawl", "--namespace=pawl", "--kubeconfig", kube.Admin()))
}

func (kube home) expectInstall(t *testing.T, values string) {
	t.Helper()
	r := render(t, values)
	kube.Kubectl(t, r.text, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "-f", "-")
	succeeded(t, helm(t, "install pawl --kubeconfig="+kube.Admin(), values))
	defer kube.uninstall(t)
	// No controller makes the Pods, and only a Pod is held to the restricted standard.
	var pods []string
	for name, workload := range r.workloads {
		spec := workload.Spec.Template.Spec
		for _, claim := range workload.Spec.VolumeClaimTemplates {
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: claim.Name})
		}
		pod, err := json.Marshal(corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
		world.Must(t, err)
		pods = append(pods, string(pod))
	}
	kube.Kubectl(t, strings.Join(pods, "\n---\n"), "create", "--namespace=pawl", "--dry-run=server", "-f", "-")
}

func (kube home) testUpgrade(t *testing.T) {
	upgrade := func(values string) map[string]corev1.Secret {
		succeeded(t, helm(t, "upgrade --install pawl --kubeconfig="+kube.Admin(), values))
		return parseManifests(t, succeeded(t, world.Run(t, bin, "helm", "get", "manifest", "pawl", "--namespace=pawl", "--kubeconfig", kube.Admin()))).secrets
	}
	before := upgrade("")
	after := upgrade("nats: {names: [nats.example]}")
	defer kube.uninstall(t)
	for name, secret := range before {
		if isKept := reflect.DeepEqual(secret.Data, after[name].Data); isKept == (name == "pawl-nats-tls") {
			t.Errorf("%s is kept: %v", name, isKept)
		}
	}
	if len(before) == 0 || string(after["pawl-nats-tls"].Data["ca.crt"]) != string(before["pawl-ca"].Data["tls.crt"]) {
		t.Error("the new certificate is from another CA")
	}
}

func (kube home) testFluxExample(t *testing.T) {
	example := world.ReadFiles(t, filepath.Join(checkout, "deploy/examples"))["flux.yaml"]
	kube.Kubectl(t, example, "apply", "--server-side", "--dry-run=server", "--validate=strict", "-f", "-")
	type release struct {
		Spec struct{ Values json.RawMessage }
	}
	if r := render(t, "image: {repository: ''}\nrepositories: []", string(objects[release](t, example, "HelmRelease")["pawl"].Spec.Values)); len(r.secrets) > 0 {
		t.Error("it relies on generated Secrets")
	}
}
