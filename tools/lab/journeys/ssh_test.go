package journeys

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// applyAtHome runs pawl apply as the user whose home directory is given, and keeps the clone there.
func applyAtHome(t *testing.T, home, address string) {
	t.Helper()
	result := world.RunWithHome(t, home, home, pawlPath(), "apply", address, "--data-dir", "data")
	if result.Code != 0 {
		t.Fatalf("%s: %+v", address, result)
	}
}

func TestHostThatRequiresMultiAck(t *testing.T) {
	remote, charts := dueShop(t)
	remote.RequireMultiACK()
	host := remote.ServeSSH()
	home := t.TempDir()
	world.Files{".ssh/id_ed25519": host.ClientKey, ".ssh/known_hosts": host.KnownHosts(host.Ed25519)}.Write(t, home)
	want := []string{initialSubject}
	// The second run for each address fetches into the clone of the first.
	for i, address := range []string{remote.Address, remote.Address, host.Address, host.Address} {
		version := fmt.Sprint("1.4.1", i)
		charts.Publish("shop", version)
		applyAtHome(t, home, address)
		want = append(want, "Update shop chart to "+version)
	}
	expectSubjects(t, remote, want...)
}

func TestIdentityFileOfTheSSHConfiguration(t *testing.T) {
	remote, _ := dueShop(t)
	host := remote.ServeSSH()
	address, err := url.Parse(host.Address)
	world.Must(t, err)
	_, otherKey := world.NewEd25519(t)
	const config = "Host work\n  HostName %s\n  Port %s\n  IdentityFile \"~/my keys/work\"\n"
	home := t.TempDir()
	world.Files{
		".ssh/config":      fmt.Sprintf(config, address.Hostname(), address.Port()),
		".ssh/id_ed25519":  otherKey,
		".ssh/known_hosts": host.KnownHosts(host.Ed25519),
		"my keys/work":     host.ClientKey,
	}.Write(t, home)
	applyAtHome(t, home, "git@work:fleet.git")
	expectSubjects(t, remote, initialSubject, updateSubject)
}
