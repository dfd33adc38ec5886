package world

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
)

// KubePrograms are the programs that a Kube needs on PATH.
var KubePrograms = []string{"etcd", "kube-apiserver", "kubectl", "flux"}

// Kube is a real Kubernetes API server with its own etcd, RBAC and Flux's CRDs. No controllers or Pods run.
type Kube struct {
	// Address is the API server's host and port.
	Address string

	t       T
	dir     string
	args    []string
	process *Process
}

// auditPolicy logs each request of a service account once.
const auditPolicy = "---\n{apiVersion: audit.k8s.io/v1, kind: Policy, " +
	"omitStages: [ResponseStarted, ResponseComplete], " +
	"rules: [{level: Metadata, userGroups: ['system:serviceaccounts']}]}"

// NewKube starts an API server without waiting for it, so that several can start in parallel.
// The flags are added to those of kube-apiserver. Call Ready before any other method.
func NewKube(t T, flags ...string) *Kube {
	t.Helper()
	k := &Kube{t: t, dir: t.TempDir(), Address: freeAddress(t)}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	encoded, err := x509.MarshalECPrivateKey(key)
	Must(t, err)
	token := rand.Text()
	Files{
		"accounts.key": string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded})),
		"tokens.csv":   token + ",admin,admin,system:masters\n",
		"admin":        k.kubeconfig(token),
		"audit.yaml":   auditPolicy,
	}.Write(t, k.dir)
	etcd := "http://" + freeAddress(t)
	peer := "http://" + freeAddress(t)
	Start(t, Env(k.dir), "etcd",
		"--data-dir", k.path("etcd"),
		"--unsafe-no-fsync",
		"--listen-client-urls", etcd,
		"--advertise-client-urls", etcd,
		"--listen-peer-urls", peer,
		"--initial-advertise-peer-urls", peer,
		"--initial-cluster", "default="+peer,
	)
	_, port, _ := net.SplitHostPort(k.Address)
	k.args = []string{
		"--etcd-servers", etcd,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port", port,
		"--cert-dir", k.dir,
		"--token-auth-file", k.path("tokens.csv"),
		"--authorization-mode=RBAC",
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=https://127.0.0.1",
		"--service-account-key-file", k.path("accounts.key"),
		"--service-account-signing-key-file", k.path("accounts.key"),
		"--audit-policy-file", k.path("audit.yaml"),
		"--audit-log-path", k.path("audit/log"),
	}
	k.args = append(k.args, flags...)
	k.process = Start(t, Env(k.dir), "kube-apiserver", k.args...)
	return k
}

func (k *Kube) path(name string) string { return filepath.Join(k.dir, name) }

func (k *Kube) kubeconfig(token string) string {
	const format = `---
{apiVersion: v1, kind: Config, current-context: it, contexts: [{name: it, context: {cluster: it, user: it}}],
  clusters: [{name: it, cluster: {server: "https://%s", certificate-authority: %q}}], ` +
		`users: [{name: it, user: {token: %q}}]}`
	return fmt.Sprintf(format, k.Address, k.path("apiserver.crt"), token)
}

func (k *Kube) command(args ...string) *exec.Cmd {
	command := exec.Command("kubectl", append([]string{"--kubeconfig", k.path("admin")}, args...)...)
	command.Env = Env(k.dir)
	return command
}

func (k *Kube) awaitReady() {
	Await(k.t, "the API server is ready", func() bool {
		k.process.expectRunning(k.t)
		return acceptsConnections(k.Address) && k.command("get", "--raw", "/readyz").Run() == nil
	})
}

// Ready waits for the server, and installs Flux's CRDs and the namespaces web and flux-system.
func (k *Kube) Ready() *Kube {
	k.t.Helper()
	const components = "--components=source-controller,kustomize-controller,helm-controller"
	exported := Run(k.t, k.dir, "flux", "install", "--export", components)
	manifests := "{apiVersion: v1, kind: Namespace, metadata: {name: web}}\n---\n" +
		"{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}"
	for document := range strings.SplitSeq(exported.Stdout, "\n---\n") {
		if strings.Contains(document, "\nkind: CustomResourceDefinition\n") {
			manifests += "\n---\n" + document
		}
	}
	k.awaitReady()
	k.Kubectl(k.t, manifests, "create", "-f", "-")
	k.Kubectl(k.t, "", "wait", "--for=condition=Established", "crd", "--all")
	return k
}

// ReadyWithoutFlux waits for the server, and installs nothing.
func (k *Kube) ReadyWithoutFlux() *Kube {
	k.awaitReady()
	return k
}

// Kubectl runs kubectl as the administrator, with input on its stdin, and returns the output.
func (k *Kube) Kubectl(t T, input string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := k.command(args...)
	// Without the dashes, a first document in flow style would be taken for JSON.
	command.Stdin = strings.NewReader("---\n" + input)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, stderr.String())
	}
	return strings.TrimSpace(string(output))
}

// AdminKubeconfig returns the path of the administrator's kubeconfig.
func (k *Kube) AdminKubeconfig() string { return k.path("admin") }

// AccountKubeconfig returns the path of a kubeconfig for a service account in the namespace pawl.
func (k *Kube) AccountKubeconfig(account string) string {
	token := k.Kubectl(k.t, "", "create", "token", account, "--namespace=pawl")
	Files{account: k.kubeconfig(token)}.Write(k.t, k.dir)
	return k.path(account)
}

// AuditLog returns the API requests that service accounts have made so far, as lines of JSON.
func (k *Kube) AuditLog() []string {
	return strings.Split(strings.TrimSpace(ReadFiles(k.t, k.path("audit"))["log"]), "\n")
}

// Crash kills the API server, and leaves etcd running.
func (k *Kube) Crash() { k.process.Kill() }

// Restart starts the API server again at the same address.
func (k *Kube) Restart() {
	k.process = Start(k.t, Env(k.dir), "kube-apiserver", k.args...)
	k.awaitReady()
}
