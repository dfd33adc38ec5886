package world

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"testing"
)

// Module is the path of Pawl's root module.
const Module = "github.com/pawl-dev/pawl"

// Build compiles commands, named by their path in the module, into dir.
func Build(dir string, commands ...string) error {
	args := []string{"build", "-ldflags=-w", "-o", dir + string(os.PathSeparator)}
	for _, command := range commands {
		args = append(args, Module+"/"+command)
	}
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

// BuildAll compiles pawl and the four services.
func BuildAll(dir string) error { return Build(dir, "tools/pawl", "services/...") }

// Result is the output and exit code of a command.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a program to its end in dir, with an empty home directory.
func Run(t T, dir, program string, args ...string) Result {
	t.Helper()
	return RunWithHome(t, t.TempDir(), dir, program, args...)
}

// RunWithHome is Run with a home directory that the test has prepared.
func RunWithHome(t T, home, dir, program string, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Dir = dir
	command.Env = Env(home)
	command.Stdout = &stdout
	command.Stderr = &stderr
	err := command.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		Must(t, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: command.ProcessState.ExitCode()}
}

// Process is a program that keeps running. It is killed when the test ends.
type Process struct {
	command *exec.Cmd
	ended   chan struct{}

	mutex sync.Mutex
	log   bytes.Buffer
}

// Start starts a program in the background, and collects its output.
func Start(t T, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{command: exec.Command(program, args...), ended: make(chan struct{})}
	p.command.Env = env
	p.command.Stdout = p
	p.command.Stderr = p
	Must(t, p.command.Start())
	go func() {
		_ = p.command.Wait() // Stop reports the exit code
		close(p.ended)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Write collects the program's output.
func (p *Process) Write(data []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.log.Write(data)
}

// Log returns the output so far.
func (p *Process) Log() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.log.String()
}

// LogOnFailure logs the program's output under name if the test fails. It does nothing if t is not a test.
func (p *Process) LogOnFailure(t T, name string) {
	t.Cleanup(func() {
		if test, isTest := t.(testing.TB); isTest && test.Failed() {
			test.Logf("%s:\n%s", name, p.Log())
		}
	})
}

// Address waits until the program has started, and returns the address it logged under key.
func (p *Process) Address(t T, key string) string {
	t.Helper()
	pattern := regexp.MustCompile(`msg=started.* ` + key + `=(\S+)`)
	Await(t, p.command.Path+" has started", func() bool {
		p.expectRunning(t)
		return pattern.MatchString(p.Log())
	})
	return pattern.FindStringSubmatch(p.Log())[1]
}

func (p *Process) expectRunning(t T) {
	if p.HasEnded() {
		t.Fatalf("%s ended:\n%s", p.command.Path, p.Log())
	}
}

// ID returns the program's process id.
func (p *Process) ID() int { return p.command.Process.Pid }

// HasEnded reports whether the program has exited or been killed.
func (p *Process) HasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// WaitStatus waits for the program to end, and describes its exit code or the signal that ended it.
func (p *Process) WaitStatus() string {
	<-p.ended
	return p.command.ProcessState.String()
}

// Signal sends a signal to the program, unless it has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Kill sends SIGKILL, and waits for the program to end.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it may have ended already
	<-p.ended
}

// Stop sends SIGTERM, waits for the program to end, and returns its exit code.
func (p *Process) Stop() int {
	_ = p.command.Process.Signal(syscall.SIGTERM)
	<-p.ended
	return p.command.ProcessState.ExitCode()
}
