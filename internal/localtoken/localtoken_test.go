package localtoken_test

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/pawl-dev/pawl/internal/localtoken"
)

func tcpAddr(address string) net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address))
}

func publish(t *testing.T, address, token string) (withdraw func()) {
	t.Helper()
	withdraw, err := localtoken.Publish(tcpAddr(address), token)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(withdraw)
	return withdraw
}

func TestATokenIsFoundOnlyForItsAddress(t *testing.T) {
	t.Setenv(localtoken.DirVariable, t.TempDir())
	publish(t, "127.0.0.1:7420", "first")
	publish(t, "0.0.0.0:7500", "everywhere")
	for address, want := range map[string]string{
		"127.0.0.1:7420":          "first",
		"[::ffff:127.0.0.1]:7420": "first",
		"[::1]:7420":              "",
		"127.0.0.2:7420":          "",
		"127.0.0.1:742":           "",
		"127.0.0.1:7500":          "everywhere",
		"[::1]:7500":              "everywhere",
		"192.0.2.1:7500":          "",
	} {
		t.Run(address, func(t *testing.T) {
			if got := localtoken.Find(tcpAddr(address)); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestTheTokenOfAnEndedServerIsNeitherUsedNorKept(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(localtoken.DirVariable, dir)
	withdraw := publish(t, "127.0.0.1:7420", "old")
	// A copy has the files without the lock, as a killed server leaves them.
	abandoned := filepath.Join(t.TempDir(), "tokens")
	if err := os.CopyFS(abandoned, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	withdraw()
	if files, _ := os.ReadDir(dir); len(files) != 0 {
		t.Errorf("withdrawing leaves %v", files)
	}

	t.Setenv(localtoken.DirVariable, abandoned)
	if got := localtoken.Find(tcpAddr("127.0.0.1:7420")); got != "" {
		t.Errorf("found %q", got)
	}
	publish(t, "127.0.0.1:7421", "new")
	if files, _ := os.ReadDir(abandoned); len(files) != 2 {
		t.Errorf("want only the new token and its lock, got %v", files)
	}
}

func TestAClientWithItsOwnStateDirectoryLooksInTheHomeToo(t *testing.T) {
	t.Setenv(localtoken.DirVariable, "")
	t.Setenv("XDG_STATE_HOME", "")
	t.Setenv("HOME", t.TempDir())
	publish(t, "127.0.0.1:7420", "token")
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	if got := localtoken.Find(tcpAddr("127.0.0.1:7420")); got != "token" {
		t.Errorf("found %q", got)
	}
}
