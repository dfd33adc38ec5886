// Package world is everything outside Pawl, on loopback: a git host, a chart
// repository, a registry, Slack and NATS. Tests and the demo share it.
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

// T is the part of testing.T that the world needs, so that the demo can stand in for it.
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

// Await returns as soon as condition holds, and ends the test if it never does.
func Await(t T, what string, condition func() bool) {
	t.Helper()
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for giveUp := time.Now().Add(time.Minute); !condition(); <-ticker.C {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Files holds contents by path.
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

// ReadFiles returns all that is below dir.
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

// Env is an environment in which nothing of the user's own, such as git settings,
// credentials or a Slack webhook, can reach a test. Whatever their homes, programs that run
// in it share TokenDir, and so count as one user.
func Env(home string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "TZ=UTC",
		localtoken.DirVariable + "=" + TokenDir(),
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

// GitAt is Git at a time in RFC 3339, or now given "".
func GitAt(t T, when, dir string, args ...string) string {
	t.Helper()
	output, err := tryGit(when, dir, args...)
	Must(t, err)
	return output
}

func tryGit(when, dir string, args ...string) (string, error) {
	command := exec.Command("git", append([]string{"-c", "user.name=Platform team", "-c", "user.email=platform@example.org"}, args...)...)
	command.Dir = dir
	command.Env = append(Env(os.DevNull), "GIT_COMMITTER_DATE="+when)
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimRight(string(output), "\n"), nil
}
