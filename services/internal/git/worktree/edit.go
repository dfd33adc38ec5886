package worktree

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// editFiles writes the drafts' files in place, and commits nothing. If one write fails, the others are undone.
func (c *Checkout) editFiles(drafts []git.Draft) error {
	contents := finalContents(drafts)
	paths := slices.Sorted(maps.Keys(contents))
	originals := map[string][]byte{}
	for _, path := range paths {
		original, err := c.root.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && c.inGit {
			return &git.RefusedError{
				Reason: path + " is outside this sparse checkout, so it cannot be edited; see git sparse-checkout add",
			}
		}
		if err != nil {
			return err
		}
		originals[path] = original
	}
	for i, path := range paths {
		if err := c.replaceFile(path, contents[path]); err != nil {
			for _, written := range paths[:i] {
				err = errors.Join(err, c.replaceFile(written, originals[written]))
			}
			return err
		}
	}
	return nil
}

// finalContents returns each edited file as the last draft leaves it.
func finalContents(drafts []git.Draft) map[string][]byte {
	contents := map[string][]byte{}
	for _, draft := range drafts {
		maps.Copy(contents, draft.Files)
	}
	return contents
}

// replaceFile keeps the file's mode, and never leaves it half written.
func (c *Checkout) replaceFile(path string, content []byte) error {
	info, err := c.root.Stat(path)
	if err != nil {
		return err
	}
	temporary := path + ".pawl-" + rand.Text()[:8]
	err = c.root.WriteFile(temporary, content, 0o600)
	if err == nil {
		err = c.root.Chmod(temporary, info.Mode())
	}
	if err == nil {
		err = c.root.Rename(temporary, path)
	}
	if err != nil {
		_ = c.root.Remove(temporary)
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}
