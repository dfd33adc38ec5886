// Package gitcmd runs the user's own git, for what only it does right: a checkout's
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

// Git runs commands in one directory.
type Git struct {
	Dir string
	Env []string
}

// Run returns a command's output without its last newline.
func (g Git) Run(ctx context.Context, args ...string) (string, error) {
	return g.Feed(ctx, "", args...)
}

func (g Git) command(ctx context.Context, args ...string) *exec.Cmd {
	// Hooks can be files of the repository, and no command in a repository is run.
	settings := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}
	command := exec.CommandContext(ctx, "git", append(settings, args...)...)
	command.Dir = g.Dir
	command.WaitDelay = time.Second
	// Interrupted rather than killed, so that git removes its lock files.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.Env = slices.Concat(slices.DeleteFunc(os.Environ(), namesAnotherRepository),
		[]string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C"}, g.Env)
	return command
}

// Feed is Run with a standard input.
func (g Git) Feed(ctx context.Context, input string, args ...string) (string, error) {
	command := g.command(ctx, args...)
	var stdout, stderr bytes.Buffer
	command.Stdin = strings.NewReader(input)
	command.Stdout = &stdout
	command.Stderr = &stderr
	err := command.Run()
	output := strings.TrimSuffix(stdout.String(), "\n")
	if err != nil {
		err = fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(stderr.String()), output, err.Error()))
	}
	return output, err
}

// namesAnotherRepository matches what git sets when Pawl is run from a hook.
func namesAnotherRepository(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
}

// Credential asks the user's credential helpers for a login, without prompting.
func Credential(ctx context.Context, address *url.URL, username string) (user, password string, ok bool) {
	request := *address
	if username != "" {
		request.User = url.User(username)
	}
	git := Git{Dir: string(os.PathSeparator), Env: []string{"GCM_INTERACTIVE=never", "GIT_ASKPASS=", "SSH_ASKPASS="}}
	output, err := git.Feed(ctx, "url="+request.String()+"\n\n", "credential", "fill")
	for line := range strings.SplitSeq(output, "\n") {
		switch key, value, _ := strings.Cut(line, "="); key {
		case "username":
			user = value
		case "password":
			password = value
		}
	}
	return user, password, err == nil && password != ""
}
