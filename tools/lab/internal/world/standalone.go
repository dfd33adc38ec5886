package world

import (
	"fmt"
	"os"
	"slices"
)

// Standalone implements T for a program that is not a test, such as the demo or the benchmark.
type Standalone struct {
	// Name is the program's name, for error messages and temporary directories.
	Name     string
	cleanups []func()
}

// Helper implements T.
func (*Standalone) Helper() {}

// Cleanup implements T.
func (s *Standalone) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// Fatalf prints an error, runs the cleanups, and exits.
func (s *Standalone) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", s.Name, fmt.Sprintf(format, args...))
	s.RunCleanups()
	os.Exit(1)
}

// TempDir implements T.
func (s *Standalone) TempDir() string {
	dir, err := os.MkdirTemp("", "pawl-"+s.Name+"-")
	Must(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// RunCleanups runs the cleanups registered so far, the latest first.
func (s *Standalone) RunCleanups() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups = nil
}
