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

// editFiles writes the drafts' files in place, and commits nothing. If one write fails, the earlier writes are undone.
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

// finalContents returns the content of each edited file after all the drafts, by path.
func finalContents(drafts []git.Draft) map[string][]byte {
	contents := map[string][]byte{}
	for _, draft := range drafts {
		maps.Copy(contents, draft.Files)
	}
	return contents
}

// replaceFile replaces a file's content atomically, and keeps the file's mode.
func (c *Checkout) replaceFile(path string, content []byte) error {
	info, err := c.root.Stat(path)
	if err != nil {
		return err
	}
	temporary := path + ".pawl-" + rand.Text()[:8]
	if err := c.writeAndRename(temporary, path, content, info.Mode()); err != nil {
		_ = c.root.Remove(temporary)
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func (c *Checkout) writeAndRename(temporary, path string, content []byte, mode fs.FileMode) error {
	if err := c.root.WriteFile(temporary, content, 0o600); err != nil {
		return err
	}
	if err := c.root.Chmod(temporary, mode); err != nil {
		return err
	}
	return c.root.Rename(temporary, path)
}
