// Package mounttest helps to test the rotation of credentials. It has a Secret that is mounted and updated as the
// kubelet does it, and a TLS server whose certificate can be replaced.
package mounttest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// dataLink is the symbolic link to the directory with the current contents.
const dataLink = "..data"

// Mount is a mounted Secret: a directory with a symbolic link for each key, which points into dataLink.
type Mount struct {
	Dir string

	tb testing.TB
}

// New returns an empty mount.
func New(tb testing.TB) Mount {
	tb.Helper()
	return Mount{Dir: tb.TempDir(), tb: tb}
}

// Path returns the path of a key's file.
func (m Mount) Path(key string) string { return filepath.Join(m.Dir, key) }

// Swap replaces all the contents in one rename, and removes the old contents.
func (m Mount) Swap(contents map[string]string) {
	m.tb.Helper()
	newDir, err := os.MkdirTemp(m.Dir, "..version")
	must(m.tb, err)
	for key, content := range contents {
		must(m.tb, os.WriteFile(filepath.Join(newDir, key), []byte(content), 0o600))
		if err := os.Symlink(filepath.Join(dataLink, key), m.Path(key)); !errors.Is(err, fs.ErrExist) {
			must(m.tb, err)
		}
	}
	oldDir, err := os.Readlink(m.Path(dataLink))
	hadContents := err == nil
	newLink := m.Path("..next")
	must(m.tb, os.Symlink(filepath.Base(newDir), newLink))
	must(m.tb, os.Rename(newLink, m.Path(dataLink)))
	if hadContents {
		must(m.tb, os.RemoveAll(m.Path(oldDir)))
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
