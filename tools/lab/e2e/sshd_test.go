//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// startSSHD runs OpenSSH's server with a new host key, and returns the process and that key. The server accepts only
// the key client, for the user who runs the test.
func startSSHD(t *testing.T, address string, client ssh.PublicKey) (*world.Process, ssh.PublicKey) {
	t.Helper()
	program, err := exec.LookPath("sshd")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/sshd")
	}
	if err != nil {
		t.Skip("sshd is not installed")
	}
	if os.Geteuid() == 0 {
		// As root, sshd needs this empty privilege separation directory, which is missing if sshd has never run.
		world.Must(t, os.MkdirAll("/run/sshd", 0o755)) //nolint:gosec // the mode that the system gives it
	}
	dir := t.TempDir()
	host, hostPEM := world.NewEd25519(t)
	world.Files{
		"host_key":        hostPEM,
		"authorized_keys": "restrict " + string(ssh.MarshalAuthorizedKey(client)),
		"sshd_config": fmt.Sprintf(`ListenAddress %s
HostKey %s/host_key
AuthorizedKeysFile %[2]s/authorized_keys
AuthenticationMethods publickey
PidFile none
StrictModes no
SetEnv HOME=%[2]s GIT_CONFIG_NOSYSTEM=1
`, address, dir),
	}.Write(t, dir)
	process := world.Start(t, world.Env(dir), program, "-D", "-e", "-f", filepath.Join(dir, "sshd_config"))
	t.Cleanup(func() { t.Log(process.Log()) })
	world.Await(t, "sshd listens", func() bool { return strings.Contains(process.Log(), "Server listening") })
	return process, host.PublicKey()
}

func TestPushToARealSSHDUntilItsKeyChanges(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	dir := t.TempDir()
	charts := world.NewCharts(t)
	client, clientPEM := world.NewEd25519(t)
	server, hostKey := startSSHD(t, address, client.PublicKey())
	me, err := user.Current()
	world.Must(t, err)
	fleet := world.NewRemote(t, world.Shop(charts.URL))
	config := fmt.Sprintf("credentials: [{url: 'ssh://%s', sshKeyFile: key, knownHostsFile: known_hosts}]", address)
	world.Files{
		"key":         clientPEM,
		"known_hosts": knownhosts.Line([]string{address}, hostKey) + "\n",
		"config.yaml": config,
	}.Write(t, dir)
	url := "ssh://" + me.Username + "@" + address + fleet.Dir
	apply := func() world.Result {
		return runPawl(t, dir, "apply", url, "--config", "config.yaml", "--data-dir", "data")
	}

	charts.Publish("shop", "1.4.2", "1.4.9")
	if result := apply(); result.Code != 0 || fleet.Git("log", "-1", "--format=%s", "main") != updateSubject {
		t.Fatalf("%+v\ncommits: %q", result, fleet.Subjects())
	}

	server.Stop()
	server, _ = startSSHD(t, address, client.PublicKey())
	charts.Publish("shop", "1.4.10")
	if result := apply(); result.Code != 1 || !strings.Contains(result.Stderr, "differs from the one at") {
		t.Errorf("with another host key: %+v", result)
	}
	server.Stop()
	if len(fleet.Subjects()) != 2 || strings.Contains(server.Log(), "Accepted") {
		t.Errorf("Pawl logged in to the other host; commits: %q", fleet.Subjects())
	}
}
