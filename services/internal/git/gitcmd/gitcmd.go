// Package gitcmd runs the user's git program, for the things that go-git does not handle correctly: a checkout's
// index, line-ending filters and settings, and credential helpers.
package gitcmd

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Git runs git commands in one directory.
type Git struct {
	Dir string
	// Env holds extra environment variables, as NAME=VALUE.
	Env []string
}

// Run runs a git command, and returns its output without the final newline.
func (g Git) Run(ctx context.Context, args ...string) (string, error) {
	return g.RunWithInput(ctx, "", args...)
}

// RunWithInput is like Run, and passes input to the command's standard input.
func (g Git) RunWithInput(ctx context.Context, input string, args ...string) (string, error) {
	command := g.command(ctx, args...)
	var stdout, stderr bytes.Buffer
	command.Stdin = strings.NewReader(input)
	command.Stdout = &stdout
	command.Stderr = &stderr
	err := command.Run()
	output := strings.TrimSuffix(stdout.String(), "\n")
	if err != nil {
		reason := cmp.Or(strings.TrimSpace(stderr.String()), output, err.Error())
		return output, fmt.Errorf("git %s: %s", args[0], reason)
	}
	return output, nil
}

func (g Git) command(ctx context.Context, args ...string) *exec.Cmd {
	// Hooks can be files in the repository, and Pawl never runs a command that comes from a repository.
	withoutHooks := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}
	command := exec.CommandContext(ctx, "git", append(withoutHooks, args...)...)
	command.Dir = g.Dir
	command.WaitDelay = time.Second
	// Interrupt git rather than kill it, so that it removes its lock files.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	inherited := slices.DeleteFunc(os.Environ(), selectsRepository)
	fixed := []string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C"}
	command.Env = slices.Concat(inherited, fixed, g.Env)
	return command
}

// selectsRepository reports whether an environment variable would point git at a repository other than Dir.
// Git sets these variables when it runs Pawl from a hook.
func selectsRepository(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
}

// Credential asks the user's credential helpers for a login, without prompting.
func Credential(ctx context.Context, address *url.URL, username string) (user, password string, ok bool) {
	query := *address
	if username != "" {
		query.User = url.User(username)
	}
	// Run outside any repository, so that only the user's own settings choose the helpers.
	nonInteractive := Git{
		Dir: string(os.PathSeparator),
		Env: []string{"GCM_INTERACTIVE=never", "GIT_ASKPASS=", "SSH_ASKPASS="},
	}
	output, err := nonInteractive.RunWithInput(ctx, "url="+query.String()+"\n\n", "credential", "fill")
	for line := range strings.SplitSeq(output, "\n") {
		key, value, _ := strings.Cut(line, "=")
		switch key {
		case "username":
			user = value
		case "password":
			password = value
		}
	}
	return user, password, err == nil && password != ""
}
