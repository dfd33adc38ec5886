package worktree

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// editFiles writes the drafts' files in place, and commits nothing. If one write fails, the earlier writes are undone.
func (c *Checkout) editFiles(drafts []git.Draft) error {
	contents := finalContents(drafts)
	// undo has a step for each write so far.
	var undo []func() error
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		write := c.editFile
		if slices.ContainsFunc(drafts, func(draft git.Draft) bool { return slices.Contains(draft.Created, path) }) {
			write = c.createFile
		}
		step, err := write(path, contents[path])
		if err != nil {
			for _, earlier := range slices.Backward(undo) {
				err = errors.Join(err, earlier())
			}
			return err
		}
		undo = append(undo, step)
	}
	return nil
}

// editFile replaces the content of an existing file.
func (c *Checkout) editFile(path string, content []byte) (undo func() error, _ error) {
	original, err := c.root.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && c.inGit {
		return nil, &git.RefusedError{
			Reason: path + " is outside this sparse checkout, so it cannot be edited; see git sparse-checkout add",
		}
	}
	if err != nil {
		return nil, err
	}
	if err := c.replaceFile(path, content); err != nil {
		return nil, err
	}
	return func() error { return c.replaceFile(path, original) }, nil
}

// createFile writes a new file. It overwrites nothing, because a file that git ignores is in no precondition.
func (c *Checkout) createFile(path string, content []byte) (undo func() error, _ error) {
	if err := c.root.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := c.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil, &git.RefusedError{Reason: path + " is to be created, but it exists; move it away"}
	}
	if err != nil {
		return nil, err
	}
	remove := func() error { return c.root.Remove(path) }
	_, writeErr := file.Write(content)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		return nil, errors.Join(fmt.Errorf("writing %s: %w", path, err), remove())
	}
	return remove, nil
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
