package journeys

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const signingConfig = "commit:\n  signing: {key: {file: key}, passphrase: s3cret}"

// runTool returns the output of a program that must succeed. It skips the test if the program is not installed.
func runTool(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(program + " is not installed")
	}
	result := world.Run(t, dir, program, args...)
	if result.Code != 0 {
		t.Fatalf("%s %q: %+v", program, args, result)
	}
	return result.Stdout
}

// verifier has git check a commit's signature, and fails the test unless it is good.
type verifier func(repository, commit string)

// sshKey generates an SSH key in dir/key, and writes a dir/config.yaml that signs with it.
func sshKey(t *testing.T, dir, kind string) verifier {
	t.Helper()
	runTool(t, dir, "ssh-keygen", "-q", "-t", kind, "-a", "1", "-N", "s3cret", "-f", "key")
	allowedSigners := "pawl@localhost " + world.ReadFiles(t, dir)["key.pub"]
	world.Files{"config.yaml": signingConfig, "allowed": allowedSigners}.Write(t, dir)
	setting := "gpg.ssh.allowedSignersFile=" + filepath.Join(dir, "allowed")
	return func(repository, commit string) {
		world.Git(t, repository, "-c", setting, "verify-commit", commit)
	}
}

// openPGPKey is like sshKey, for OpenPGP. Only a subkey may sign, and only that subkey's secret is exported.
func openPGPKey(t *testing.T, dir, kind string) verifier {
	t.Helper()
	home := t.TempDir()
	world.Files{"gpg-agent.conf": "s2k-count 65536"}.Write(t, home)
	flags := []string{"--homedir", home, "--batch", "--pinentry-mode", "loopback", "--passphrase", "s3cret"}
	gpg := func(args ...string) string { return runTool(t, dir, "gpg", slices.Concat(flags, args)...) }
	t.Cleanup(func() {
		_ = exec.Command("gpgconf", "--homedir", home, "--kill", "gpg-agent").Run() // no agent may be running
	})
	generated := gpg("--status-fd", "1", "--quick-generate-key", "Pawl <pawl@localhost>", "ed25519", "cert")
	status := strings.Fields(generated)
	gpg("--quick-add-key", status[len(status)-1], kind, "sign")
	world.Files{"config.yaml": signingConfig, "key": gpg("--armor", "--export-secret-subkeys")}.Write(t, dir)
	return func(repository, commit string) {
		runTool(t, repository, "env", "GNUPGHOME="+home, "git", "verify-commit", commit)
	}
}

func TestGitVerifiesSignedCommits(t *testing.T) {
	t.Parallel()
	keys := map[string]struct {
		generate func(t *testing.T, dir, kind string) verifier
		kind     string
	}{
		"ssh":     {sshKey, "ed25519"},
		"ssh-rsa": {sshKey, "rsa"},
		"pgp":     {openPGPKey, "ed25519"},
	}
	for name, key := range keys {
		t.Run(name, func(t *testing.T) {
			remote, charts := dueShop(t)
			dir := t.TempDir()
			work := t.TempDir()
			verify := key.generate(t, dir, key.kind)
			pawl(t, dir, 0, "apply", remote.Address, "--config", "config.yaml")
			verify(remote.Dir, "main")

			// Pawl must not run the signing program of the user's git configuration, which here always fails.
			world.Git(t, work, "clone", "--quiet",
				"--config", "commit.gpgSign=true", "--config", "gpg.program=false", remote.Address, ".")
			charts.Publish("shop", "1.4.10")
			result := decodePlan(t, pawl(t, dir, 0, "apply", work, "--push", "--config", "config.yaml", "-o", "json"))
			verify(remote.Dir, "main")
			expectSubjects(t, remote, initialSubject, updateSubject, "Update shop chart to 1.4.10")
			if len(result.Commits) != 1 || result.Commits[0].Hash != remote.Git("rev-parse", "main") {
				t.Errorf("reported commits = %v, want the signed one", result.Commits)
			}
		})
	}
}

func TestSignedCommitsInACheckoutAreUndoneWhenRefused(t *testing.T) {
	remote, charts := dueShop(t)
	dir := t.TempDir()
	work := t.TempDir()
	verify := sshKey(t, dir, "ed25519")
	charts.Publish("cart", "1.0.0", "1.0.1")
	cart := world.HelmRelease("cart", "1.0.0", "chart=patch")
	remote.Commit("Add cart", world.Files{"clusters/prod/cart.yaml": cart})
	world.Git(t, work, "clone", "--quiet", remote.Address, ".")
	remote.Protect("changes need a review")
	expectStderr(t, pawl(t, dir, 1, "apply", work, "--push", "--config", "config.yaml"), "changes need a review")
	if status := world.Git(t, work, "status", "--short", "--branch"); status != "## main...origin/main" {
		t.Errorf("the checkout was left as:\n%s", status)
	}
	pawl(t, dir, 0, "apply", work, "--config", "config.yaml")
	verify(work, "HEAD")
	verify(work, "HEAD~")
}

func TestSignedCommitInASHA256Checkout(t *testing.T) {
	_, charts := dueShop(t)
	dir := t.TempDir()
	work := t.TempDir()
	verify := sshKey(t, dir, "ecdsa")
	world.Shop(charts.URL).Write(t, work)
	world.Git(t, work, "init", "--quiet", "--object-format=sha256")
	world.Git(t, work, "add", "--all")
	world.Git(t, work, "commit", "--quiet", "--message", initialSubject)
	pawl(t, dir, 0, "apply", work, "--config", "config.yaml")
	verify(work, "HEAD")
}

func TestKeyThatCannotSignYieldsNoCommit(t *testing.T) {
	remote, charts := dueShop(t)
	dir := t.TempDir()
	world.Files{"config.yaml": signingConfig, "key": "ssh-ed25519 AAAA"}.Write(t, dir)
	pawl(t, dir, 0, "plan", remote.Address, "--config", "config.yaml")
	refused := pawl(t, dir, 1, "apply", remote.Address, "--config", "config.yaml")
	expectStderr(t, refused, "config.yaml:2: commit.signing: the key is neither")
	expectSubjects(t, remote, initialSubject)

	// An installation starts with a good key. The key is then emptied, and then replaced.
	_, key := world.NewEd25519(t)
	world.Files{"key": key}.Write(t, dir)
	up := world.Start(t, world.Env(dir), pawlPath(), "up", remote.Address,
		"--listen", "127.0.0.1:0", "--config", filepath.Join(dir, "config.yaml"))
	server := up.Address(t, "api")
	pawl(t, dir, 0, "scan", "--wait", "--server", server)
	world.Files{"key": ""}.Write(t, dir)
	charts.Publish("shop", "1.4.10")
	expectStderr(t, pawl(t, dir, 1, "scan", "--wait", "--server", server), "commit.signing: the key is neither")
	expectSubjects(t, remote, initialSubject, updateSubject)
	other := t.TempDir()
	verify := sshKey(t, other, "ed25519")
	world.Files{"key": world.ReadFiles(t, other)["key"]}.Write(t, dir)
	pawl(t, dir, 0, "scan", "--wait", "--server", server)
	verify(remote.Dir, "main")
}
