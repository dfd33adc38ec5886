// Package world provides everything outside Pawl on loopback, for the tests, the demo and the benchmark: git hosts,
// forges, chart repositories, registries, Slack, NATS and Kubernetes. It also builds and runs Pawl's programs.
package world

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/localtoken"
)

// T is the part of testing.T that this package needs. Standalone implements it for programs that are not tests.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Await polls until condition holds, and ends the test if that takes more than a minute.
func Await(t T, what string, condition func() bool) {
	t.Helper()
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	deadline := time.Now().Add(time.Minute)
	for !condition() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		<-ticker.C
	}
}

// Files maps relative paths to file contents.
type Files map[string]string

// Write puts the files below dir.
func (f Files) Write(t T, dir string) {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
}

// ReadFiles returns all regular files below dir.
func ReadFiles(t T, dir string) Files {
	t.Helper()
	files := Files{}
	below := os.DirFS(dir)
	Must(t, fs.WalkDir(below, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(below, name)
		files[name] = string(content)
		return err
	}))
	return files
}

// Env returns an environment that keeps the user's own git settings, credentials and Slack webhook away from a test.
// All programs that run in such an environment share TokenDir, whatever their home, and so count as one user.
func Env(home string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "TZ=UTC",
		localtoken.DirVariable + "=" + TokenDir(),
		// Charts name images on other people's registries. A test that has a mirror for those turns this on.
		"PAWL_LOOK_UP_IMAGES=false",
		// Charts and images also name repositories on public forges. A test that has its own turns this on.
		"PAWL_RELEASE_NOTES=false",
	}
}

// TokenDir is where the programs under test publish their generated tokens.
func TokenDir() string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("pawl-lab-tokens-%d", os.Getuid()))
}

// Git runs git in dir as a person, and returns its output.
func Git(t T, dir string, args ...string) string {
	t.Helper()
	return GitAt(t, "", dir, args...)
}

// GitAt is Git with a committer date in RFC 3339. An empty date means the current time.
func GitAt(t T, when, dir string, args ...string) string {
	t.Helper()
	output, err := tryGit(when, dir, args...)
	Must(t, err)
	return output
}

func tryGit(when, dir string, args ...string) (string, error) {
	identity := []string{"-c", "user.name=Platform team", "-c", "user.email=platform@example.org"}
	command := exec.Command("git", append(identity, args...)...)
	command.Dir = dir
	command.Env = append(Env(os.DevNull), "GIT_COMMITTER_DATE="+when)
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimRight(string(output), "\n"), nil
}
