package inventory_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

var fleets = []string{"flux-example", "flux-example-artifacts", "home-ops", "radix"}

// realFleet returns a public repository's files, or skips.
func realFleet(tb testing.TB, name string) files {
	tb.Helper()
	if os.Getenv("PAWL_CORPUS") == "" {
		tb.Skip("PAWL_CORPUS does not name a folder of real fleets and indexes")
	}
	dir := os.DirFS(filepath.Join(os.Getenv("PAWL_CORPUS"), "fleets", name))
	found := files{}
	err := fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = fs.ReadFile(dir, path)
			found[path] = string(content)
		}
		return err
	})
	if err != nil {
		tb.Fatal(err)
	}
	return found
}
