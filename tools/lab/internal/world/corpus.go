package world

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Root is the top of Pawl's checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..", "..")
}

// Corpus returns a folder of real fleets and indexes. They are other people's, so they
// are not in this repository, and the test is skipped without them.
func Corpus(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("PAWL_CORPUS")
	if dir == "" {
		tb.Skip("PAWL_CORPUS does not name a folder of real fleets and indexes")
	}
	return filepath.Join(dir, name)
}
