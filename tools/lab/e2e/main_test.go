//go:build e2e

// Package e2e tests Pawl's built programs as separate processes, together with real third-party programs such as
// NATS, a Kubernetes API server, Helm and Chromium. A test is skipped if a program that it needs is not installed.
package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// anyPort is a listen address on loopback for which the system chooses a free port.
const anyPort = "127.0.0.1:0"

// binDir is the folder into which TestMain builds the pawl command and the four services.
var binDir string

// repoRoot is the top folder of Pawl's repository.
var repoRoot, _ = filepath.Abs("../../..")

func TestMain(m *testing.M) {
	var err error
	binDir, err = os.MkdirTemp("", "pawl-e2e-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	if err := world.BuildAll(binDir); err != nil {
		panic(err)
	}
	m.Run()
}

func pawlBinary() string { return filepath.Join(binDir, "pawl") }

func serviceBinary(service string) string { return filepath.Join(binDir, "pawl-"+service) }

// runPawl runs the pawl command in dir, and waits for it to end.
func runPawl(tb testing.TB, dir string, args ...string) world.Result {
	tb.Helper()
	return world.Run(tb, dir, pawlBinary(), args...)
}

// runClient runs the pawl command against the installation whose API is at address.
func runClient(tb testing.TB, address string, args ...string) world.Result {
	tb.Helper()
	return runPawl(tb, binDir, append(args, "--server", address)...)
}

// startPawlUp starts pawl up with the given home directory and further arguments.
func startPawlUp(tb testing.TB, home string, args ...string) *world.Process {
	tb.Helper()
	return world.Start(tb, world.Env(home), pawlBinary(), append([]string{"up"}, args...)...)
}

// writeConfigFile writes config.yaml into dir, and returns the file's path.
func writeConfigFile(t *testing.T, dir, content string) string {
	t.Helper()
	world.Files{"config.yaml": content}.Write(t, dir)
	return filepath.Join(dir, "config.yaml")
}

// mustSucceed returns a command's standard output, or ends the test if the command failed.
func mustSucceed(t *testing.T, result world.Result) string {
	t.Helper()
	if result.Code != 0 {
		t.Fatalf("exit %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// skipUnlessInstalled skips the test unless all the programs are on PATH.
func skipUnlessInstalled(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(program + " is not installed")
		}
	}
}

// freeAddress returns an address on loopback whose port is free at the moment.
func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", anyPort)
	world.Must(t, err)
	world.Must(t, listener.Close())
	return listener.Addr().String()
}

// matches reports whether text contains a match of the regular expression pattern.
func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

// containsAll reports whether text contains every one of the parts.
func containsAll(text string, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

// expectText checks that text contains want. what names the text in the failure message.
func expectText(t *testing.T, what, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%s lacks %q:\n%s", what, want, text)
	}
}
