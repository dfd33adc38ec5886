// Package origin reads a repository's files so that whatever is built from them can be
// traced back to their bytes.
//
// Each scalar is a Site, and has a marker: a short text that names it. A file has a traced
// copy in which every scalar is followed by its marker. When that copy is built beside the
// real one, the markers that come out show which bytes fed which field, whatever patches,
// variables and generators lay between.
package origin

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// Cache keeps parsed files from one snapshot of a repository to the next. The zero value is ready.
type Cache struct {
	files cache.Memo[fileKey, *File]

	mutex  sync.RWMutex
	byID   map[uint64]*File
	lastID uint64
}

type fileKey struct{ path, blob string }

// Sweep forgets the files that no snapshot has read since the last sweep.
func (c *Cache) Sweep() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, file := range c.files.Prune() {
		delete(c.byID, file.ID)
	}
}

func (c *Cache) register(file *File) *File {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.byID == nil {
		c.byID = map[uint64]*File{}
	}
	c.lastID++
	file.ID, c.byID[c.lastID] = c.lastID, file
	return file
}

// Snapshot is one tree. It is safe for concurrent use.
type Snapshot struct {
	*Cache
	// Entries is sorted by path.
	Entries []git.Entry

	tree git.Tree
	// base is set for a snapshot that differs from another by a few files.
	base *Snapshot

	mutex sync.Mutex
	read  map[string]*File
	err   error
}

// Open lists a tree. Its files are read when they are asked for.
func (c *Cache) Open(tree git.Tree) (*Snapshot, error) {
	entries, err := tree.Entries()
	return &Snapshot{Cache: c, Entries: entries, tree: tree, read: map[string]*File{}}, err
}

// Edited returns the snapshot as it would be if some files had other contents.
func (s *Snapshot) Edited(contents map[string][]byte) *Snapshot {
	edited := &Snapshot{Cache: s.Cache, Entries: s.Entries, base: s, read: map[string]*File{}}
	for path, content := range contents {
		edited.read[path] = s.keep(path, content)
	}
	return edited
}

// Err is the first failure to read the tree itself. After one, no result can be trusted.
func (s *Snapshot) Err() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.err
}

// Lookup returns the file at a path of the repository, or nil. It follows no link.
func (s *Snapshot) Lookup(path string) *File {
	i, found := slices.BinarySearchFunc(s.Entries, path, func(e git.Entry, path string) int { return cmp.Compare(e.Path, path) })
	if !found {
		return nil
	}
	return s.File(s.Entries[i])
}

// File reads an entry.
func (s *Snapshot) File(entry git.Entry) *File {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if file := s.read[entry.Path]; file != nil {
		return file
	}
	if s.base != nil {
		return s.base.File(entry)
	}
	var file *File
	if entry.Blob != "" {
		file = s.files.Get(fileKey{entry.Path, entry.Blob}, func() *File { return s.register(s.load(entry)) })
	}
	// A failure may have passed since it was remembered.
	if file == nil || file.Err != nil && !errors.Is(file.Err, errLFS) {
		file = s.load(entry)
		if file.Err == nil || errors.Is(file.Err, errLFS) {
			file = s.keep(entry.Path, file.Content)
		}
	}
	s.read[entry.Path] = file
	return file
}

var (
	errLFS       = errors.New("it is a Git LFS pointer")
	errSubmodule = errors.New("it is a git submodule, and those are not read")
)

func (s *Snapshot) load(entry git.Entry) *File {
	if entry.Kind == git.Submodule {
		return &File{Path: entry.Path, Err: errSubmodule}
	}
	content, err := s.tree.Read(entry)
	if err == nil {
		return newFile(entry.Path, cmp.Or(entry.Blob, git.BlobID(content)), content)
	}
	if !errors.Is(err, git.ErrTooLarge) && !errors.Is(err, fs.ErrPermission) {
		s.err = cmp.Or(s.err, err)
	}
	return &File{Path: entry.Path, Err: err}
}

func (s *Snapshot) keep(path string, content []byte) *File {
	blob := git.BlobID(content)
	file := s.files.Get(fileKey{path, blob}, func() *File { return s.register(newFile(path, blob, content)) })
	if file.Blob == "" {
		return s.register(newFile(path, blob, content))
	}
	return file
}

func newFile(path, blob string, content []byte) *File {
	file := &File{Path: path, Blob: blob, Content: content}
	if bytes.HasPrefix(content, []byte("version https://git-lfs.github.com/spec/")) {
		file.Err = errLFS
	}
	return file
}

// Listing returns the state of every file that has been read, sorted by path.
func (s *Snapshot) Listing() []*pawlv1.FileState {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var listing []*pawlv1.FileState
	for _, path := range slices.Sorted(maps.Keys(s.read)) {
		if blob := s.read[path].Blob; blob != "" {
			listing = append(listing, &pawlv1.FileState{Path: path, Blob: blob})
		}
	}
	return listing
}
