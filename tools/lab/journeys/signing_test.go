package journeys

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const signingConfig = "commit:\n  signing: {key: {file: key}, passphrase: s3cret}"

// tool runs a program that not every machine has.
func tool(t *testing.T, dir, program string, args ...string) string {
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

// sshKey makes dir/key and the configuration that names it.
func sshKey(t *testing.T, dir, kind string) verifier {
	t.Helper()
	tool(t, dir, "ssh-keygen", "-q", "-t", kind, "-a", "1", "-N", "s3cret", "-f", "key")
	world.Files{"config.yaml": signingConfig, "allowed": "pawl@localhost " + world.ReadFiles(t, dir)["key.pub"]}.Write(t, dir)
	return func(repository, commit string) {
		world.Git(t, repository, "-c", "gpg.ssh.allowedSignersFile="+filepath.Join(dir, "allowed"), "verify-commit", commit)
	}
}

// openPGPKey is like sshKey. Only a subkey may sign, and only that is exported.
func openPGPKey(t *testing.T, dir, kind string) verifier {
	t.Helper()
	home := t.TempDir()
	world.Files{"gpg-agent.conf": "s2k-count 65536"}.Write(t, home)
	gpg := func(args ...string) string {
		return tool(t, dir, "gpg", append([]string{"--homedir", home, "--batch", "--pinentry-mode", "loopback", "--passphrase", "s3cret"}, args...)...)
	}
	t.Cleanup(func() { _ = exec.Command("gpgconf", "--homedir", home, "--kill", "gpg-agent").Run() }) // there may be none
	status := strings.Fields(gpg("--status-fd", "1", "--quick-generate-key", "Pawl <pawl@localhost>", "ed25519", "cert"))
	gpg("--quick-add-key", status[len(status)-1], kind, "sign")
	world.Files{"config.yaml": signingConfig, "key": gpg("--armor", "--export-secret-subkeys")}.Write(t, dir)
	return func(repository, commit string) {
		tool(t, repository, "env", "GNUPGHOME="+home, "git", "verify-commit", commit)
	}
}

func TestGitVerifiesSignedCommits(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]struct {
		generate func(t *testing.T, dir, kind string) verifier
		kind     string
	}{"ssh": {sshKey, "ed25519"}, "ssh-rsa": {sshKey, "rsa"}, "pgp": {openPGPKey, "ed25519"}} {
		t.Run(name, func(t *testing.T) {
			remote, charts := dueShop(t)
			dir := t.TempDir()
			work := t.TempDir()
			verify := key.generate(t, dir, key.kind)
			pawl(t, dir, 0, "apply", remote.Address, "--config", "config.yaml")
			verify(remote.Dir, "main")

			// The user's own way of signing is not run: here it could only fail.
			world.Git(t, work, "clone", "--quiet", "--config", "commit.gpgSign=true", "--config", "gpg.program=false", remote.Address, ".")
			charts.Publish("shop", "1.4.10")
			result := decodePlan(t, pawl(t, dir, 0, "apply", work, "--push", "--config", "config.yaml", "-o", "json"))
			verify(remote.Dir, "main")
			expectSubjects(t, remote, added, updated, "Update shop chart to 1.4.10")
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
	remote.Commit("Add cart", world.Files{"clusters/prod/cart.yaml": world.HelmRelease("cart", "1.0.0", "chart=patch")})
	world.Git(t, work, "clone", "--quiet", remote.Address, ".")
	remote.Protect("changes need a review")
	if result := pawl(t, dir, 1, "apply", work, "--push", "--config", "config.yaml"); !strings.Contains(result.Stderr, "changes need a review") {
		t.Errorf("stderr = %q", result.Stderr)
	}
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
	world.Git(t, work, "commit", "--quiet", "--message", added)
	pawl(t, dir, 0, "apply", work, "--config", "config.yaml")
	verify(work, "HEAD")
}

func TestKeyThatCannotSignYieldsNoCommit(t *testing.T) {
	remote, charts := dueShop(t)
	dir := t.TempDir()
	world.Files{"config.yaml": signingConfig, "key": "ssh-ed25519 AAAA"}.Write(t, dir)
	pawl(t, dir, 0, "plan", remote.Address, "--config", "config.yaml")
	if result := pawl(t, dir, 1, "apply", remote.Address, "--config", "config.yaml"); !strings.Contains(result.Stderr, "config.yaml:2: commit.signing: the key is neither") {
		t.Errorf("stderr = %q", result.Stderr)
	}
	expectSubjects(t, remote, added)

	// It is good at the start, then spoilt, then replaced.
	_, key := world.NewEd25519(t)
	world.Files{"key": key}.Write(t, dir)
	server := world.Start(t, world.Env(dir), filepath.Join(bin, "pawl"), "up", remote.Address, "--listen", "127.0.0.1:0", "--config", filepath.Join(dir, "config.yaml")).Address(t, "api")
	pawl(t, dir, 0, "scan", "--wait", "--server", server)
	world.Files{"key": ""}.Write(t, dir)
	charts.Publish("shop", "1.4.10")
	if result := pawl(t, dir, 1, "scan", "--wait", "--server", server); !strings.Contains(result.Stderr, "commit.signing: the key is neither") {
		t.Errorf("stderr = %q", result.Stderr)
	}
	expectSubjects(t, remote, added, updated)
	other := t.TempDir()
	verify := sshKey(t, other, "ed25519")
	world.Files{"key": world.ReadFiles(t, other)["key"]}.Write(t, dir)
	pawl(t, dir, 0, "scan", "--wait", "--server", server)
	verify(remote.Dir, "main")
}
