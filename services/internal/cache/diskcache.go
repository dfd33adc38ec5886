// Package cache keeps what is costly to get again. It is how single commands, whose bus
// is in memory, remember anything.
package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Dir is a folder of files by name. Put its format in its own name, so that programs of different ages can share a cache.
type Dir string

// Get returns nil for what is not there.
func (d Dir) Get(name string) []byte {
	content, _ := os.ReadFile(filepath.Join(string(d), name))
	return content
}

// Has reports whether a file is there.
func (d Dir) Has(name string) bool {
	_, err := os.Stat(filepath.Join(string(d), name))
	return err == nil
}

// Touch has a file count as stored at that time, if the file is there.
func (d Dir) Touch(name string, now time.Time) {
	_ = os.Chtimes(filepath.Join(string(d), name), now, now)
}

// Delete removes a file, unless another process has.
func (d Dir) Delete(name string) { _ = os.Remove(filepath.Join(string(d), name)) }

// Files lists the folder.
func (d Dir) Files() []fs.FileInfo {
	entries, _ := os.ReadDir(string(d)) // it may not exist yet
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	return files
}

// Put replaces a file in one step.
func (d Dir) Put(name string, content []byte) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(string(d), "new-")
	if err != nil {
		return err
	}
	_, err = temporary.Write(content)
	err = errors.Join(err, temporary.Close())
	if err == nil {
		err = os.Rename(temporary.Name(), filepath.Join(string(d), name))
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return err
}

// Append adds to a file in one write, unless it has reached limit; then it replaces it. A reader may see half of that write.
func (d Dir) Append(name string, content []byte, limit int64) error {
	if info, err := os.Stat(filepath.Join(string(d), name)); err != nil {
		_ = os.MkdirAll(string(d), 0o700) // opening it tells
	} else if info.Size() >= limit {
		return d.Put(name, content)
	}
	file, err := os.OpenFile(filepath.Join(string(d), name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

const (
	lifetime   = 14 * 24 * time.Hour
	pruneEvery = time.Hour
	maxBytes   = 1 << 30
)

// Prune deletes what was stored two weeks before now, and the oldest of what is beyond a GiB. It looks at most once an hour.
func (d Dir) Prune(now time.Time) { d.PruneExcept(now, func() map[string]bool { return nil }) }

// PruneExcept is Prune, but the files that kept names are neither deleted nor counted.
func (d Dir) PruneExcept(now time.Time, kept func() map[string]bool) {
	const stamp = "pruned"
	if info, err := os.Stat(filepath.Join(string(d), stamp)); err == nil && now.Sub(info.ModTime()) < pruneEvery {
		return
	}
	files := d.Files()
	if len(files) == 0 || d.Put(stamp, nil) != nil {
		return
	}
	isKept := kept()
	files = slices.DeleteFunc(files, func(info fs.FileInfo) bool { return isKept[info.Name()] })
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for _, info := range files {
		size += info.Size()
		if size > maxBytes || now.Sub(info.ModTime()) > lifetime {
			d.Delete(info.Name())
		}
	}
}
