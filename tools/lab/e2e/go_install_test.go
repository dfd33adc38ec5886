//go:build e2e

package e2e

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func goCommand(t *testing.T, dir string, env []string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = dir
	command.Env = append(os.Environ(), env...)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, output)
	}
}

func expectWorkingBinary(t *testing.T, pawl string) {
	t.Helper()
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2", "1.4.9")
	remote := world.NewRemote(t, world.Shop(charts.URL))
	result := world.Run(t, t.TempDir(), pawl, "apply", remote.Address)
	if got := remote.Subjects(); result.Code != 0 || !slices.Contains(got, "Update shop chart to 1.4.9") {
		t.Errorf("commits = %q after %+v", got, result)
	}
}

func TestGoInstallFromTheCheckout(t *testing.T) {
	gobin := t.TempDir()
	goCommand(t, world.Root(), []string{"GOBIN=" + gobin}, "install", "./tools/pawl")
	expectWorkingBinary(t, filepath.Join(gobin, "pawl"))
}

func TestGoInstallFromAGitURL(t *testing.T) {
	// The working tree is committed to a temporary repository. The commit has fixed dates, so the module cache gains
	// a new copy only when the files have changed.
	origin := t.TempDir()
	gobin := t.TempDir()
	world.Git(t, origin, "init", "--quiet", "--bare", "--initial-branch=main")
	world.Git(t, world.Root(), "--git-dir="+origin, "--work-tree=.", "add", "--all")
	tree := world.Git(t, origin, "write-tree")
	const identity = "Test <test@example.org> 1700000000 +0000"
	commitObject := "tree " + tree + "\nauthor " + identity + "\ncommitter " + identity + "\n\nSnapshot\n"
	world.Files{"commit": commitObject}.Write(t, gobin)
	commit := world.Git(t, origin, "hash-object", "-t", "commit", "-w", filepath.Join(gobin, "commit"))
	world.Git(t, origin, "update-ref", "refs/heads/main", commit)

	goCommand(t, gobin, []string{
		"GOBIN=" + gobin, "GOPRIVATE=" + world.Module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + origin + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + world.Module,
	}, "install", world.Module+"/tools/pawl@main")
	pawl := filepath.Join(gobin, "pawl")
	expectWorkingBinary(t, pawl)
	if version := world.Run(t, gobin, pawl, "version").Stdout; !strings.Contains(version, commit[:12]) {
		t.Errorf("version = %q, want it to name commit %s", version, commit)
	}
	// For each dependency the workspace uses the higher version of its two modules, but go install reads only the
	// root module's go.mod.
	tested := dependencies(t, pawlBinary())
	for module, installed := range dependencies(t, pawl) {
		if installed != tested[module] {
			t.Errorf("%s is installed at %s and tested at %s; raise it in go.mod", module, installed, tested[module])
		}
	}
}

// dependencies returns the versions that a program was built with, by module.
func dependencies(t *testing.T, program string) map[string]string {
	t.Helper()
	built, err := buildinfo.ReadFile(program)
	world.Must(t, err)
	versions := map[string]string{}
	for _, module := range built.Deps {
		versions[module.Path] = module.Version
	}
	return versions
}
