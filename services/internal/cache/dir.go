package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	maxFileAge    = 14 * 24 * time.Hour
	maxDirBytes   = 1 << 30
	pruneInterval = time.Hour
	// pruneStampFile is an empty file whose modification time says when the directory was last pruned.
	pruneStampFile = "pruned"
)

// Dir is the path of a directory of cached files, which several processes may share. Put the version of the files'
// format in the directory's name, so that different versions of Pawl can use the same parent directory.
type Dir string

// Get returns a file's content, or nil if there is no such file.
func (d Dir) Get(name string) []byte {
	content, _ := os.ReadFile(d.path(name))
	return content
}

// Has reports whether a file exists.
func (d Dir) Has(name string) bool {
	_, err := os.Stat(d.path(name))
	return err == nil
}

// Touch sets a file's modification time, from which Prune takes its age. It ignores a missing file.
func (d Dir) Touch(name string, now time.Time) {
	_ = os.Chtimes(d.path(name), now, now)
}

// Delete removes a file. It ignores errors, as another process may have removed the file first.
func (d Dir) Delete(name string) { _ = os.Remove(d.path(name)) }

// Files lists the directory.
func (d Dir) Files() []fs.FileInfo {
	entries, _ := os.ReadDir(string(d)) // the directory may not exist yet
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	return files
}

// Put creates or replaces a file atomically.
func (d Dir) Put(name string, content []byte) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(string(d), "new-")
	if err != nil {
		return err
	}
	err = writeAndClose(temporary, content)
	if err == nil {
		err = os.Rename(temporary.Name(), d.path(name))
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return err
}

// Append appends content to a file in one write, or replaces the file if it has reached limit bytes. Appending is not
// atomic, so a reader may see only a part of content.
func (d Dir) Append(name string, content []byte, limit int64) error {
	info, err := os.Stat(d.path(name))
	if err != nil {
		_ = os.MkdirAll(string(d), 0o700) // if this fails, so does opening the file
	} else if info.Size() >= limit {
		return d.Put(name, content)
	}
	file, err := os.OpenFile(d.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return writeAndClose(file, content)
}

// Prune deletes the files that are older than two weeks, and the oldest files beyond a total of 1 GiB. It does nothing
// if the directory was pruned within the last hour.
func (d Dir) Prune(now time.Time) { d.PruneExcept(now, func() map[string]bool { return nil }) }

// PruneExcept is like Prune, but neither deletes nor counts the files whose names keptNames returns. It calls
// keptNames only if it does prune.
func (d Dir) PruneExcept(now time.Time, keptNames func() map[string]bool) {
	stamp, err := os.Stat(d.path(pruneStampFile))
	if err == nil && now.Sub(stamp.ModTime()) < pruneInterval {
		return
	}
	files := d.Files()
	if len(files) == 0 {
		return
	}
	if err := d.Put(pruneStampFile, nil); err != nil {
		return
	}
	isKept := keptNames()
	files = slices.DeleteFunc(files, func(file fs.FileInfo) bool { return isKept[file.Name()] })
	newestFirst := func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) }
	slices.SortFunc(files, newestFirst)
	var totalBytes int64
	for _, file := range files {
		totalBytes += file.Size()
		if totalBytes > maxDirBytes || now.Sub(file.ModTime()) > maxFileAge {
			d.Delete(file.Name())
		}
	}
}

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

func writeAndClose(file *os.File, content []byte) error {
	_, err := file.Write(content)
	return errors.Join(err, file.Close())
}
