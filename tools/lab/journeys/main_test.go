// Package journeys tests the built pawl command as people use it, against servers on loopback.
package journeys

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// bin is the directory into which TestMain builds pawl.
var bin string

func TestMain(m *testing.M) {
	var err error
	bin, err = os.MkdirTemp("", "pawl-journeys-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(bin) }()
	if err := world.Build(bin, "tools/pawl"); err != nil {
		panic(err)
	}
	m.Run()
}

func pawlPath() string { return filepath.Join(bin, "pawl") }

// pawl runs the command in dir, and fails the test unless it exits with code.
func pawl(tb testing.TB, dir string, code int, args ...string) world.Result {
	tb.Helper()
	result := world.Run(tb, dir, pawlPath(), args...)
	if result.Code != code {
		tb.Fatalf("pawl %q exited %d, want %d\n%s%s", args, result.Code, code, result.Stdout, result.Stderr)
	}
	return result
}

// combinedOutput returns all that a command prints, whatever its exit code.
func combinedOutput(t *testing.T, dir string, args ...string) string {
	t.Helper()
	result := world.Run(t, dir, pawlPath(), args...)
	return result.Stdout + result.Stderr
}

func expectStderr(t *testing.T, result world.Result, want string) {
	t.Helper()
	if !strings.Contains(result.Stderr, want) {
		t.Errorf("stderr = %q, want it to contain %q", result.Stderr, want)
	}
}

// plan is the part of the JSON output that tests read.
type plan struct {
	Decisions []decision
	Commits   []struct{ Hash string }
}

type decision struct {
	Kind, Name, File, Current, Target, State, Reason, Preflight string
	Line                                                        int
	Findings                                                    []struct {
		Check, Path, Message string
		Blocking             bool
	}
	Fix struct {
		Edits []struct{ Action, Path, To string }
	}
}

func decodeJSON[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	world.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func decodePlan(t *testing.T, result world.Result) plan {
	t.Helper()
	return decodeJSON[plan](t, result.Stdout)
}

// firstDecision runs a command that must succeed with -o json, and returns the first decision of its plan.
func firstDecision(t *testing.T, dir string, args ...string) decision {
	t.Helper()
	result := pawl(t, dir, 0, append(args, "-o", "json")...)
	return decodePlan(t, result).Decisions[0]
}
