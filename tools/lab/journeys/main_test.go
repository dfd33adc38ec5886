// Package journeys uses the built pawl command as people do.
package journeys

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

var bin string

func TestMain(m *testing.M) {
	var err error
	bin, err = os.MkdirTemp("", "pawl-journeys-")
	if err == nil {
		defer func() { _ = os.RemoveAll(bin) }()
		err = world.Build(bin, "tools/pawl")
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// pawl runs the command in dir, and fails the test unless it exits with code.
func pawl(tb testing.TB, dir string, code int, args ...string) world.Result {
	tb.Helper()
	result := world.Run(tb, dir, filepath.Join(bin, "pawl"), args...)
	if result.Code != code {
		tb.Fatalf("pawl %q exited %d, want %d\n%s%s", args, result.Code, code, result.Stdout, result.Stderr)
	}
	return result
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
}

func decodePlan(t *testing.T, result world.Result) plan {
	t.Helper()
	var p plan
	world.Must(t, json.Unmarshal([]byte(result.Stdout), &p))
	return p
}
