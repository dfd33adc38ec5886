package journeys

import (
	"context"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/pawl-dev/pawl/internal/localtoken"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// localUser is a user of this machine who shares nothing with other users, not even world.TokenDir.
type localUser struct {
	t    *testing.T
	home string
}

func (u localUser) env() []string { return append(world.Env(u.home), localtoken.DirVariable+"=") }

// up starts an installation on a small fleet, and returns it with its address.
func (u localUser) up(args ...string) (*world.Process, string) {
	u.t.Helper()
	charts := world.NewCharts(u.t)
	charts.Publish("shop", "1.4.2", "2.0.0")
	fleet := world.Shop(charts.URL)
	// A release with no policy, whose source is therefore not scanned.
	fleet["clusters/lab/cart.yaml"] = world.HelmRelease("cart", "1.4.2")
	fleet["clusters/lab/charts.yaml"] = world.HelmRepository(charts.URL + "/other")
	remote := world.NewRemote(u.t, fleet)
	args = append([]string{"up", remote.Address, "--listen", "127.0.0.1:0", "--http", ""}, args...)
	process := world.Start(u.t, u.env(), pawlPath(), args...)
	return process, process.Address(u.t, "api")
}

// run checks a command's exit code, and returns its output.
func (u localUser) run(code int, server string, args ...string) string {
	u.t.Helper()
	command := exec.Command(pawlPath(), append(args, "--server", server)...)
	command.Env = u.env()
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code {
		u.t.Fatalf("pawl %q: %v, want exit code %d\n%s", args, err, code, output)
	}
	return string(output)
}

func TestAnotherLocalUserMayOnlyRead(t *testing.T) {
	t.Parallel()
	owner := localUser{t: t, home: t.TempDir()}
	stranger := localUser{t: t, home: t.TempDir()}
	data := t.TempDir()
	tokenFile := filepath.Join(data, "admin-token")
	up, server := owner.up("--data-dir", data, "--allow-unauthenticated")
	// The stranger has an installation too, whose token must not work for the owner's installation.
	stranger.up()
	foreignToken := filepath.Join(stranger.home, ".local", "state", "pawl", "admin-token")
	owner.run(0, server, "scan", "--wait")

	approve := []string{"approve", "shop", "2.0.0", "--gate", "window", "--by", "anyone"}
	for _, args := range [][]string{
		approve, {"suspend"}, {"resume", "--all"}, {"rollback", "shop"}, {"scan"}, {"notify", "test"},
		{"suspend", "--token-file", foreignToken},
	} {
		output := stranger.run(1, server, args...)
		if !strings.Contains(output, "needs this installation's token") || !strings.Contains(output, tokenFile) {
			t.Errorf("%q is answered with:\n%s", args, output)
		}
	}
	if history := stranger.run(0, server, "history"); strings.Contains(history, "anyone") {
		t.Errorf("a refused control is recorded:\n%s", history)
	}
	for _, args := range [][]string{
		{"status"}, {"list"}, {"plan"}, {"explain", "shop"}, {"explain", "cart"},
		{"list", "--token-file", foreignToken},
	} {
		if output := stranger.run(0, server, args...); !strings.Contains(output, "1.4.2") {
			t.Errorf("%q shows:\n%s", args, output)
		}
	}

	owner.run(0, strings.Replace(server, "127.0.0.1", "localhost", 1), approve...)
	stranger.run(0, server, "suspend", "--by", "deputy", "--token-file", tokenFile)
	history := owner.run(0, server, "history")
	if !strings.Contains(history, "anyone") || !strings.Contains(history, "deputy") {
		t.Errorf("the controls are not recorded:\n%s", history)
	}

	token, err := os.ReadFile(tokenFile)
	world.Must(t, err)
	if strings.Contains(up.Log(), strings.TrimSpace(string(token))) {
		t.Error("the token is in the log")
	}
	published, err := filepath.Glob(filepath.Join(owner.home, ".local", "state", "pawl", "tokens", "*.token"))
	if err != nil || len(published) != 1 {
		t.Fatalf("published tokens: %q, %v", published, err)
	}
	for _, file := range []string{tokenFile, published[0]} {
		info, err := os.Stat(file)
		world.Must(t, err)
		if info.Mode().Perm() != fs.FileMode(0o600) {
			t.Errorf("%s has the mode %s", file, info.Mode())
		}
	}
}

func TestATokenIsNotSentToWhoeverTakesThePort(t *testing.T) {
	t.Parallel()
	owner := localUser{t: t, home: t.TempDir()}
	up, server := owner.up()
	up.Kill()

	var calls, tokens atomic.Int32
	successor := grpc.NewServer(grpc.UnaryInterceptor(
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			calls.Add(1)
			tokens.Add(int32(len(metadata.ValueFromIncomingContext(ctx, "authorization"))))
			return handle(ctx, request)
		}))
	grpc_health_v1.RegisterHealthServer(successor, health.NewServer())
	listener, err := net.Listen("tcp", server)
	world.Must(t, err)
	go func() { _ = successor.Serve(listener) }()
	defer successor.Stop()

	owner.run(1, server, "suspend")
	if calls.Load() == 0 || tokens.Load() != 0 {
		t.Errorf("%d calls came with %d tokens", calls.Load(), tokens.Load())
	}
}
