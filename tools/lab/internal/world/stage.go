package world

import (
	"fmt"
	"os"
	"slices"
)

// Stage is the T of a program that is not a test.
type Stage struct {
	// Name is the program's.
	Name     string
	cleanups []func()
}

// Helper implements T.
func (*Stage) Helper() {}

// Cleanup implements T.
func (s *Stage) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// Fatalf ends the program.
func (s *Stage) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", s.Name, fmt.Sprintf(format, args...))
	s.Clear()
	os.Exit(1)
}

// TempDir implements T.
func (s *Stage) TempDir() string {
	dir, err := os.MkdirTemp("", "pawl-"+s.Name+"-")
	Must(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Clear runs the cleanups so far.
func (s *Stage) Clear() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups = nil
}
