// Package mounttest gives tests a Secret that is mounted and rotated as the kubelet does it.
package mounttest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Mount is a folder of links into "..data", which is itself a link to the current contents.
type Mount struct {
	Dir string

	tb testing.TB
}

// New returns an empty one.
func New(tb testing.TB) Mount {
	tb.Helper()
	return Mount{tb.TempDir(), tb}
}

// Path is where a key appears.
func (m Mount) Path(key string) string { return filepath.Join(m.Dir, key) }

// Swap replaces all the contents in one rename, and removes the old ones.
func (m Mount) Swap(contents map[string]string) {
	m.tb.Helper()
	fresh, err := os.MkdirTemp(m.Dir, "..version")
	must(m.tb, err)
	for key, content := range contents {
		must(m.tb, os.WriteFile(filepath.Join(fresh, key), []byte(content), 0o600))
		if err := os.Symlink(filepath.Join("..data", key), m.Path(key)); !errors.Is(err, fs.ErrExist) {
			must(m.tb, err)
		}
	}
	old, err := os.Readlink(m.Path("..data"))
	must(m.tb, errors.Join(os.Symlink(filepath.Base(fresh), m.Path("..next")), os.Rename(m.Path("..next"), m.Path("..data"))))
	if err == nil {
		must(m.tb, os.RemoveAll(m.Path(old)))
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
