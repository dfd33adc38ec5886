package inventory_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

var fleets = []string{"flux-example", "flux-example-artifacts", "home-ops", "radix"}

// realFleet returns a public repository's files, or skips.
func realFleet(tb testing.TB, name string) files {
	tb.Helper()
	dir := os.DirFS(filepath.Join("..", "..", "..", "..", "..", "shared", "corpus", "fleets", name))
	if _, err := fs.Stat(dir, "."); err != nil {
		tb.Skip("the corpus of real fleets is not here")
	}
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

func BenchmarkRead(b *testing.B) {
	for _, name := range fleets {
		b.Run(name, func(b *testing.B) {
			tree := realFleet(b, name)
			for b.Loop() {
				if _, err := (&inventory.Reader{}).Read(b.Context(), tree); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
