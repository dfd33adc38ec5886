//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/pawl-dev/pawl/internal/testutil/mounttest"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestARunningInstallationFollowsItsMountedSecret(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	mount := mounttest.New(t)
	home := t.TempDir()
	charts.Publish("shop", "1.4.2", "1.4.3")
	remote := world.NewRemote(t, world.Shop(charts.URL))
	other := world.NewRemote(t, world.Shop(charts.URL))
	host := remote.ServeSSH()
	secret := map[string]string{"id": host.ClientKey, "known_hosts": host.KnownHosts(host.Ed25519)}
	// rotate changes the password, in the Secret and on the servers, and the signing key. It returns the new key's
	// fingerprint.
	rotate := func(password string) string {
		signer, key := world.NewEd25519(t)
		secret["signing"] = key
		secret["password"] = password
		mount.Swap(secret)
		charts.Intercept(world.RequireLogin("reader", password))
		other.Intercept(world.RequireLogin("reader", password))
		return ssh.FingerprintSHA256(signer.PublicKey())
	}
	fingerprint := rotate("first")
	config := fmt.Sprintf(`interval: 1h
repositories: [{url: %[1]q, name: ssh}, {url: %[2]q, name: web}]
network: {allowedHosts: %[4]q}
commit: {signing: {key: {file: DIR/signing}}}
credentials:
- {url: %[1]q, sshKeyFile: DIR/id, knownHostsFile: DIR/known_hosts}
- {url: %[2]q, username: reader, password: {file: DIR/password}}
- {url: %[3]q, username: reader, password: {file: DIR/password}}
`, host.Address, other.Address, charts.URL, charts.Listener.Addr())
	configFile := writeConfigFile(t, home, strings.ReplaceAll(config, "DIR", mount.Dir))
	up := startPawlUp(t, home, "--config", configFile,
		"--data-dir", filepath.Join(home, "data"), "--listen", anyPort, "--http", anyPort)
	scan := []string{"scan", "--wait", "--server", up.Address(t, "api")}
	expectCommits := func(version string) {
		t.Helper()
		expectOutput(t, home, scan)
		for _, repository := range []*world.Remote{remote, other} {
			world.Await(t, version+" is committed", func() bool {
				return strings.Contains(repository.File("clusters/prod/shop.yaml"), version)
			})
			got := repository.Git("-c", "gpg.ssh.allowedSignersFile=/dev/null", "log", "-1", "--format=%GK", "main")
			if got != fingerprint {
				t.Errorf("%s is signed by %s, want %s", version, got, fingerprint)
			}
		}
	}
	expectCommits("1.4.3")

	stranger, strangersKey := world.NewEd25519(t)
	secret["id"] = strangersKey
	mount.Swap(secret)
	expectOutput(t, home, scan, "unable to authenticate")
	secret["id"] = host.ClientKey
	secret["known_hosts"] = host.KnownHosts(stranger.PublicKey())
	mount.Swap(secret)
	expectOutput(t, home, scan, "the host key of .* differs")
	secret["known_hosts"] = host.KnownHosts(host.RSA)
	fingerprint = rotate("second")
	charts.Publish("shop", "1.4.4")
	expectCommits("1.4.4")

	// When the index grows past the size limit, Pawl keeps the versions that it already knew.
	charts.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Length", fmt.Sprint(257*mebibyte))
	})
	expectOutput(t, home, scan, "the index is above the limit of 256 MiB")
	expectOutput(t, home, []string{"plan", "-o", "json", "--server", up.Address(t, "api")}, `"latest": "1.4.4"`)
}
