//go:build e2e

package validate_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/testutil/kubetest"
)

// TestDifferentialKubectl confirms what package argosync assumes of kubectl, whose code Argo CD applies objects with.
// Argo CD does not ask the server to refuse unknown fields, which is what --validate=warn does too.
func TestDifferentialKubectl(t *testing.T) {
	if _, err := exec.LookPath("kubectl"); err != nil {
		t.Skip("this test needs kubectl")
	}
	kubeconfig := kubetest.WriteKubeconfig(t, startServer(t).config)
	kubectl := func(arguments, object string) (string, error) {
		command := exec.CommandContext(t.Context(), "kubectl", strings.Fields(arguments+" -f -")...)
		command.Env = append(command.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+t.TempDir())
		command.Stdin = strings.NewReader("---\n" + object)
		output, err := command.CombinedOutput()
		return string(output), err
	}
	const (
		frozen  = "{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, immutable: true, data: {a: VALUE}}"
		plain   = "{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {a: VALUE}}"
		binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: NAME, namespace: " +
			"default}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: VALUE}}"
		unknownField = "b}, unknown: {a: b"
	)
	large := strings.Repeat("b", 257<<10)
	tests := []struct {
		name, object, value, command string
		// refusal is a part of the error, or "" if the command succeeds.
		refusal     string
		isRecreated bool
	}{
		{name: "apply", object: frozen, value: "b", command: "apply", refusal: "immutable"},
		{name: "replace", object: frozen, value: "b", command: "replace", refusal: "immutable"},
		{name: "force", object: frozen, value: "b", command: "apply --force", isRecreated: true},
		{name: "force-unneeded", object: plain, value: "b", command: "apply --force"},
		{name: "force-replace", object: plain, value: "a", command: "replace --force", isRecreated: true},
		{name: "force-server", object: plain, value: "b", command: "apply --force --server-side", refusal: "--force"},
		{name: "large", object: plain, value: large, command: "apply", refusal: "262144"},
		{name: "nearly-large", object: plain, value: large[:255<<10], command: "apply"},
		{name: "large-server", object: plain, value: large, command: "apply --server-side --force-conflicts"},
		{name: "large-replace", object: plain, value: large, command: "replace"},
		{name: "unknown", object: plain, value: unknownField, command: "apply --validate=warn"},
		{
			name: "unknown-server", object: plain, value: unknownField,
			command: "apply --server-side --validate=ignore", refusal: "not declared",
		},
		{name: "role", object: binding, value: "b", command: "auth reconcile", isRecreated: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			with := func(value string) string {
				return strings.NewReplacer("NAME", test.name, "VALUE", value).Replace(test.object)
			}
			const printUID = " -o jsonpath={..uid}"
			first, err := kubectl("create"+printUID, with("a"))
			must(t, err)
			output, err := kubectl(test.command, with(test.value))
			if (err != nil) != (test.refusal != "") || !strings.Contains(output, test.refusal) {
				t.Errorf("got %v: %.300s", err, output)
			}
			second, err := kubectl("get"+printUID, with("a"))
			must(t, err)
			if isRecreated := first != second; isRecreated != test.isRecreated {
				t.Errorf("the object's UID was %q, and is %q", first, second)
			}
		})
	}
}
