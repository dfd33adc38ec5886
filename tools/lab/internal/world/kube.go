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

// KubePrograms are those that NewKube runs.
var KubePrograms = []string{"etcd", "kube-apiserver", "kubectl", "flux"}

// Kube is a real API server on an etcd of its own, with RBAC and Flux's definitions. No controller runs, and no Pod.
type Kube struct {
	// Address is its host and port.
	Address string

	t       T
	dir     string
	args    []string
	process *Process
}

// freeAddress is for programs that cannot be given port 0.
func freeAddress(t T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

// NewKube starts one. Call Ready before anything else, so that several can start side by side.
func NewKube(t T) *Kube {
	t.Helper()
	k := &Kube{t: t, dir: t.TempDir(), Address: freeAddress(t)}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	encoded, err := x509.MarshalECPrivateKey(key)
	Must(t, err)
	token := rand.Text()
	Files{
		"accounts.key": string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded})),
		"tokens.csv":   token + ",admin,admin,system:masters\n", "admin": k.kubeconfig(token),
		"audit.yaml": "---\n{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [ResponseStarted, ResponseComplete], rules: [{level: Metadata, userGroups: ['system:serviceaccounts']}]}",
	}.Write(t, k.dir)
	etcd := "http://" + freeAddress(t)
	peer := "http://" + freeAddress(t)
	Start(t, Env(k.dir), "etcd", "--data-dir", k.path("etcd"), "--unsafe-no-fsync", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	_, port, _ := net.SplitHostPort(k.Address)
	k.args = []string{
		"--etcd-servers", etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", port, "--cert-dir", k.dir,
		"--token-auth-file", k.path("tokens.csv"), "--authorization-mode=RBAC", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=https://127.0.0.1", "--service-account-key-file", k.path("accounts.key"), "--service-account-signing-key-file", k.path("accounts.key"),
		"--audit-policy-file", k.path("audit.yaml"), "--audit-log-path", k.path("audit/log"),
	}
	k.process = Start(t, Env(k.dir), "kube-apiserver", k.args...)
	return k
}

func (k *Kube) path(name string) string { return filepath.Join(k.dir, name) }

func (k *Kube) kubeconfig(token string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Config, current-context: it, contexts: [{name: it, context: {cluster: it, user: it}}],
  clusters: [{name: it, cluster: {server: "https://%s", certificate-authority: %q}}], users: [{name: it, user: {token: %q}}]}`, k.Address, k.path("apiserver.crt"), token)
}

func (k *Kube) command(args ...string) *exec.Cmd {
	command := exec.Command("kubectl", append([]string{"--kubeconfig", k.path("admin")}, args...)...)
	command.Env = Env(k.dir)
	return command
}

func (k *Kube) awaitReady() {
	Await(k.t, "the API server is ready", func() bool {
		k.process.expectRunning(k.t)
		conn, err := net.Dial("tcp", k.Address)
		return err == nil && conn.Close() == nil && k.command("get", "--raw", "/readyz").Run() == nil
	})
}

// Ready waits for the server, and installs Flux's definitions and the namespaces web and flux-system.
func (k *Kube) Ready() *Kube {
	k.t.Helper()
	exported := Run(k.t, k.dir, "flux", "install", "--export", "--components=source-controller,kustomize-controller,helm-controller")
	manifests := "{apiVersion: v1, kind: Namespace, metadata: {name: web}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}"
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

// Kubectl runs as the administrator, and returns the output.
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

// Admin returns the path of the administrator's kubeconfig.
func (k *Kube) Admin() string { return k.path("admin") }

// As returns the path of a kubeconfig for a service account in the namespace pawl.
func (k *Kube) As(account string) string {
	Files{account: k.kubeconfig(k.Kubectl(k.t, "", "create", "token", account, "--namespace=pawl"))}.Write(k.t, k.dir)
	return k.path(account)
}

// Requests returns what service accounts have asked for so far, as lines of JSON.
func (k *Kube) Requests() []string {
	return strings.Split(strings.TrimSpace(ReadFiles(k.t, k.path("audit"))["log"]), "\n")
}

// Crash kills the API server, and leaves etcd running.
func (k *Kube) Crash() { k.process.Kill() }

// Restart starts it again at the same address.
func (k *Kube) Restart() {
	k.process = Start(k.t, Env(k.dir), "kube-apiserver", k.args...)
	k.awaitReady()
}
