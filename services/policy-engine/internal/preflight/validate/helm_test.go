//go:build e2e

package validate_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/testutil/kubetest"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// helmCase is an upgrade of a chart of one object.
type helmCase struct {
	before, after string
	// refusedBy has the methods under which the upgrade fails.
	refusedBy []validate.Method
}

func helmCases() map[string]helmCase {
	deployment := func(spec, container string) string { return workload("Deployment", spec, container) }
	plain := deployment("", "")
	onServer := []validate.Method{validate.ServerSideApply}
	balancer := "type: LoadBalancer, ports: [{port: 80}]"
	configMap := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, immutable: %t}"
	keptJob := func(container string) string {
		return strings.Replace(job(container), "spec: {", "spec: {ttlSecondsAfterFinished: 2592000, ", 1)
	}
	return map[string]helmCase{
		"a harmless change":      {plain, deployment("replicas: 2", ""), nil},
		"a selector":             {plain, strings.ReplaceAll(plain, "{a: a}", "{a: b}"), allMethods},
		"value: true in env":     {plain, deployment("", "env: [{name: A, value: true}]"), allMethods},
		"an empty containerPort": {plain, deployment("", "ports: [{containerPort: null}]"), allMethods},
		"nodeSelector inside a container": {plain, deployment("", "nodeSelector: {a: b}"),
			[]validate.Method{validate.ServerSideApply, validate.StrictReplace}},
		"a repeated variable": {deployment("", "env: [{name: A, value: b}]"),
			deployment("", "env: [{name: A, value: a}, {name: A, value: b}]"), onServer},
		"rollingUpdate with Recreate": {deployment("strategy: {type: Recreate}", ""),
			deployment("strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}", ""), allMethods},
		"Recreate after the default strategy": {plain, deployment("strategy: {type: Recreate}", ""), onServer},
		"Recreate with a null rollingUpdate": {plain,
			deployment("strategy: {type: Recreate, rollingUpdate: null}", ""), onServer},
		"a loadBalancerClass": {service(balancer),
			service(balancer + ", loadBalancerClass: a.example/b"), allMethods},
		"immutable: true turned off":  {fmt.Sprintf(configMap, true), fmt.Sprintf(configMap, false), allMethods},
		"a Job with a TTL of 30 days": {keptJob(""), keptJob("args: [b]"), allMethods},
		"a beta API that is off": {plain,
			"{apiVersion: storage.k8s.io/v1beta1, kind: VolumeAttributesClass, metadata: {name: a}}", allMethods},
	}
}

// TestHelmAgrees confirms with the real programs that each method does what the validator takes it to do.
func TestHelmAgrees(t *testing.T) {
	helm4 := os.Getenv("PAWL_HELM4")
	if _, err := exec.LookPath("helm"); err != nil || helm4 == "" {
		t.Skip("this test needs Helm 3 as helm, and the path of Helm 4's program in PAWL_HELM4")
	}
	s := startServer(t)
	kubeconfig := kubetest.WriteKubeconfig(t, s.config)
	ways := map[string]struct {
		method validate.Method
		// command is the program and its flags.
		command []string
	}{
		"Helm 3":             {validate.ClientSideApply, []string{"helm"}},
		"Helm 3 forced":      {validate.Replace, []string{"helm", "--force"}},
		"Helm 4":             {validate.ServerSideApply, []string{helm4, "--server-side=true", "--force-conflicts"}},
		"Helm 4 client-side": {validate.ClientSideApply, []string{helm4, "--server-side=false"}},
		"Helm 4 forced":      {validate.StrictReplace, []string{helm4, "--server-side=false", "--force-replace"}},
	}
	count := 0
	for name, c := range helmCases() {
		for wayName, way := range ways {
			count++
			namespace := fmt.Sprint("case-", count)
			t.Run(name+"/"+wayName, func(t *testing.T) {
				t.Parallel()
				command := append(slices.Clip(way.command), "--kubeconfig", kubeconfig, "--namespace", namespace)
				if output, err := helmUpgrade(t, command, c.before); err != nil {
					t.Fatalf("the first version does not install: %s", output)
				}
				output, err := helmUpgrade(t, command, c.after)
				wantsRefusal := slices.Contains(c.refusedBy, way.method)
				if (err != nil) != wantsRefusal {
					t.Errorf("Helm refuses the upgrade: %t, want %t\n%s", err != nil, wantsRefusal, output)
				}
				if got := pawlRefuses(t, c, validate.Options{Minor: s.minor, Method: way.method}); got != wantsRefusal {
					t.Errorf("Pawl refuses the upgrade: %t, want %t", got, wantsRefusal)
				}
			})
		}
	}
}

func pawlRefuses(t *testing.T, c helmCase, options validate.Options) bool {
	t.Helper()
	after := parse(t, c.after)
	isOff := kubeversion.IsOffByDefault(wrap(after).GetAPIVersion(), wrap(after).GetKind())
	return isOff || len(validate.Update(parse(t, c.before), after, options)) > 0
}

// helmUpgrade installs or upgrades a release of a chart that has one object, and returns Helm's output.
func helmUpgrade(t *testing.T, command []string, object string) ([]byte, error) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: a, version: 1.0.0}"), 0o600))
	template, err := yaml.Marshal(parse(t, object))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "templates", "a.yaml"), template, 0o600))
	args := append([]string{"upgrade", "a", dir, "--install", "--create-namespace"}, command[1:]...)
	helm := exec.CommandContext(t.Context(), command[0], args...)
	helm.Env = []string{"HOME=" + filepath.Dir(dir)}
	return helm.CombinedOutput()
}
