// Package kubetest gives a test a real Kubernetes API server of its own, on loopback. No controllers or Pods run.
package kubetest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

const (
	startTimeout = 3 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// Start runs etcd and kube-apiserver from PATH until the test ends, and returns the administrator's configuration,
// which has no rate limit. flags are added to the API server's flags. The test is skipped if a program is missing.
func Start(t *testing.T, flags ...string) *rest.Config {
	t.Helper()
	for _, program := range []string{"etcd", "kube-apiserver"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
	dir := t.TempDir()
	token := rand.Text()
	tokens := write(t, dir, "tokens.csv", []byte(token+",admin,admin,system:masters\n"))
	key := write(t, dir, "accounts.key", newKey(t))

	etcd := "http://" + freeAddress(t)
	peer := "http://" + freeAddress(t)
	run(t, "etcd",
		"--data-dir", filepath.Join(dir, "etcd"),
		"--unsafe-no-fsync",
		"--listen-client-urls", etcd,
		"--advertise-client-urls", etcd,
		"--listen-peer-urls", peer,
		"--initial-advertise-peer-urls", peer,
		"--initial-cluster", "default="+peer,
	)
	address := freeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	exited := run(t, "kube-apiserver", append([]string{
		"--etcd-servers", etcd,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port", port,
		"--cert-dir", dir,
		"--token-auth-file", tokens,
		"--authorization-mode=RBAC",
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/16",
		"--service-account-issuer=https://127.0.0.1",
		"--service-account-key-file", key,
		"--service-account-signing-key-file", key,
	}, flags...)...)

	config := &rest.Config{
		Host:            "https://" + address,
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(dir, "apiserver.crt")},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	awaitReady(t, config, exited)
	return config
}

// WriteKubeconfig returns the path of a kubeconfig, with which other programs can reach a server from Start.
func WriteKubeconfig(t *testing.T, config *rest.Config) string {
	t.Helper()
	const format = `---
{apiVersion: v1, kind: Config, current-context: it, contexts: [{name: it, context: {cluster: it, user: it}}],
  clusters: [{name: it, cluster: {server: %q, certificate-authority: %q}}], users: [{name: it, user: {token: %q}}]}`
	return write(t, t.TempDir(), "kubeconfig", fmt.Appendf(nil, format, config.Host, config.CAFile, config.BearerToken))
}

func awaitReady(t *testing.T, config *rest.Config, exited <-chan struct{}) {
	t.Helper()
	timeout := time.After(startTimeout)
	ticks := time.Tick(pollInterval)
	for {
		// The client cannot be made until the server has written its certificate.
		client, err := discovery.NewDiscoveryClientForConfig(config)
		if err == nil {
			err = client.RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error()
		}
		if err == nil {
			return
		}
		select {
		case <-ticks:
		case <-exited:
			t.Fatal("kube-apiserver has exited")
		case <-timeout:
			t.Fatalf("kube-apiserver is not ready: %v", err)
		}
	}
}

// run starts a program that is killed when the test ends. The channel is closed when the program exits. If it exits
// by itself, the test gets its output.
func run(t *testing.T, program string, args ...string) <-chan struct{} {
	t.Helper()
	var output bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdout = &output
	command.Stderr = &output
	must(t, command.Start())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		err := command.Wait()
		if t.Context().Err() == nil {
			t.Errorf("%s has exited: %v\n%s", program, err, output.Bytes())
		}
	}()
	t.Cleanup(func() { <-exited })
	return exited
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

func newKey(t *testing.T) []byte {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	encoded, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded})
}

func write(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
