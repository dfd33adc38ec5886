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

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a program to its end, in dir and with a home of its own.
func Run(t T, dir, program string, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Dir = dir
	command.Env = Env(t.TempDir())
	command.Stdout = &stdout
	command.Stderr = &stderr
	err := command.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		Must(t, err)
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Process is a program that keeps running. It is killed when the test ends.
type Process struct {
	command *exec.Cmd
	ended   chan struct{}

	mutex sync.Mutex
	log   bytes.Buffer
}

// Start starts a program.
func Start(t T, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{command: exec.Command(program, args...), ended: make(chan struct{})}
	p.command.Env, p.command.Stdout, p.command.Stderr = env, p, p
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

// LogOnFailure shows the output under a name if t is a test, and fails.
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

// ID is its process id.
func (p *Process) ID() int { return p.command.Process.Pid }

// HasEnded reports whether the program is gone, by itself or not.
func (p *Process) HasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Ending waits for the program to end, and says with which exit code or by which signal.
func (p *Process) Ending() string {
	<-p.ended
	return p.command.ProcessState.String()
}

// Signal sends one, unless the program has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Kill ends the program with no chance to tidy up.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it may have ended already
	<-p.ended
}

// Stop asks the program to end, and returns its exit code.
func (p *Process) Stop() int {
	_ = p.command.Process.Signal(syscall.SIGTERM)
	<-p.ended
	return p.command.ProcessState.ExitCode()
}
