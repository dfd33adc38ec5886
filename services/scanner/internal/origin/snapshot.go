package origin

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// Cache keeps parsed files from one snapshot of a repository to the next, and resolves the markers of those files.
// The zero value is ready to use.
type Cache struct {
	files    cache.Memo[fileKey, *File]
	contents cache.Memo[string, *parsedContent]
	// hasRunTests is true if testResults has been used since the last Prune.
	testResults cache.Memo[contentTestKey, bool]
	hasRunTests atomic.Bool
	searches    cache.Memo[*FileTest, *lastSearch]

	mutex  sync.RWMutex
	byID   map[uint64]*File
	lastID uint64
}

type fileKey struct{ path, blob string }

// Prune drops the files that no snapshot has read since the previous call.
func (c *Cache) Prune() {
	c.pruneTestResults()
	c.contents.Prune()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, file := range c.files.Prune() {
		delete(c.byID, file.ID)
	}
}

// register gives a file its ID, by which markers refer to the file.
func (c *Cache) register(file *File) *File {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.byID == nil {
		c.byID = map[uint64]*File{}
	}
	c.lastID++
	file.ID = c.lastID
	c.byID[file.ID] = file
	return file
}

// fileWithContent returns the registered file that has a path and a content, and creates it if there is none.
func (c *Cache) fileWithContent(path string, content []byte) *File {
	blob := git.BlobID(content)
	create := func() *File { return c.register(c.newFile(path, blob, content)) }
	file := c.files.Get(fileKey{path: path, blob: blob}, create)
	if isCachedFailure := file.Blob == ""; isCachedFailure {
		return create()
	}
	return file
}

// Snapshot is the files of one git tree. It is safe for concurrent use.
type Snapshot struct {
	*Cache
	// Entries is sorted by path.
	Entries []git.Entry

	tree git.Tree
	// base is set for an edited snapshot. It supplies the files that were not edited.
	base *Snapshot
	// log is nil unless StartLog has been called.
	log *ReadLog
	// searched is nil unless LimitSearches has been called.
	searched []git.Entry
	// searchesOnlyRead is true once LimitSearchesToRead has been called.
	searchesOnlyRead bool

	mutex sync.Mutex
	// readFiles holds the files that have been read so far, by path.
	readFiles map[string]*File
	err       error
}

// Open lists a tree. The snapshot reads each file on first use.
func (c *Cache) Open(tree git.Tree) (*Snapshot, error) {
	entries, err := tree.Entries()
	return &Snapshot{Cache: c, Entries: entries, tree: tree, readFiles: map[string]*File{}}, err
}

// Edited returns the snapshot as it would be if some files had other contents. contents is keyed by path, and may
// have new files.
func (s *Snapshot) Edited(contents map[string][]byte) *Snapshot {
	edited := &Snapshot{Cache: s.Cache, Entries: s.Entries, base: s, log: s.log, readFiles: map[string]*File{}}
	for path, content := range contents {
		edited.readFiles[path] = s.fileWithContent(path, content)
		if i, exists := edited.search(path); !exists {
			edited.Entries = slices.Insert(slices.Clone(edited.Entries), i, git.Entry{Path: path})
		}
	}
	return edited
}

// Err returns the first failure to read from the tree, apart from a file that is too large or not permitted. If Err
// is not nil, nothing that was built from the snapshot can be trusted.
func (s *Snapshot) Err() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.err
}

// Lookup returns the file at a path of the repository, or nil. It does not follow links.
func (s *Snapshot) Lookup(path string) *File { return s.lookUpFor(s.log.shared(), path) }

// LookupAgain is Lookup for a file that a build has read. The log has that read already, so this one is left out.
func (s *Snapshot) LookupAgain(path string) *File { return s.lookUpFor(nil, path) }

func (s *Snapshot) lookUpFor(reads *Reads, path string) *File {
	reads.addProbe(path)
	i, found := s.search(path)
	if !found {
		return nil
	}
	return s.fileFor(reads, s.Entries[i])
}

// SearchFiles yields the file of each entry that matches. It is for a search that treats each file by itself, and that
// may therefore be limited to the changed files. Its reads are left out of the log.
func (s *Snapshot) SearchFiles(matches func(git.Entry) bool) iter.Seq[*File] {
	entries := s.Entries
	if s.searchesOnlyRead {
		s.mutex.Lock()
		entries = s.entriesAt(slices.Sorted(maps.Keys(s.readFiles)))
		s.mutex.Unlock()
	} else if s.searched != nil {
		entries = s.searched
	}
	return func(yield func(*File) bool) {
		for _, entry := range entries {
			if matches(entry) && !yield(s.fileFor(nil, entry)) {
				return
			}
		}
	}
}

// LimitSearches makes SearchFiles yield only the files at some paths.
func (s *Snapshot) LimitSearches(paths []string) { s.searched = s.entriesAt(paths) }

// LimitSearchesToRead makes SearchFiles yield only the files that have been read by then.
func (s *Snapshot) LimitSearchesToRead() { s.searchesOnlyRead = true }

// entriesAt returns the entries of those paths that exist. The result is never nil.
func (s *Snapshot) entriesAt(paths []string) []git.Entry {
	entries := []git.Entry{}
	for _, path := range paths {
		if i, exists := s.search(path); exists {
			entries = append(entries, s.Entries[i])
		}
	}
	return entries
}

// search returns the index at which Entries has a path, or would have it.
func (s *Snapshot) search(path string) (index int, found bool) {
	return slices.BinarySearchFunc(s.Entries, path, func(entry git.Entry, path string) int {
		return cmp.Compare(entry.Path, path)
	})
}

// File returns the file of an entry. If the file cannot be used, its Err says why.
func (s *Snapshot) File(entry git.Entry) *File { return s.fileFor(s.log.shared(), entry) }

// fileFor is File, and adds the read to reads unless that is nil.
func (s *Snapshot) fileFor(reads *Reads, entry git.Entry) *File {
	reads.addFile(entry.Path)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if file := s.readFiles[entry.Path]; file != nil {
		return file
	}
	if s.base != nil {
		return s.base.fileFor(nil, entry)
	}
	file := s.readThroughCache(entry)
	s.readFiles[entry.Path] = file
	return file
}

func (s *Snapshot) readThroughCache(entry git.Entry) *File {
	if entry.Blob != "" {
		key := fileKey{path: entry.Path, blob: entry.Blob}
		cached := s.files.Get(key, func() *File { return s.register(s.readFromTree(entry)) })
		if cached.hasContent() {
			return cached
		}
	}
	// Either the blob ID is not known before reading, or the cache holds a failure that may have been transient.
	file := s.readFromTree(entry)
	if !file.hasContent() {
		return file
	}
	return s.fileWithContent(entry.Path, file.Content)
}

// readFromTree returns a file that is not registered yet. The caller must hold s.mutex.
func (s *Snapshot) readFromTree(entry git.Entry) *File {
	if entry.Kind == git.Submodule {
		return &File{Path: entry.Path, Err: errSubmodule}
	}
	content, err := s.tree.Read(entry)
	if err == nil {
		return s.newFile(entry.Path, cmp.Or(entry.Blob, git.BlobID(content)), content)
	}
	affectsOnlyThisFile := errors.Is(err, git.ErrTooLarge) || errors.Is(err, fs.ErrPermission)
	if !affectsOnlyThisFile && s.err == nil {
		s.err = err
	}
	return &File{Path: entry.Path, Err: err}
}

// Listing returns the path and the blob ID of every file that has been read, sorted by path.
func (s *Snapshot) Listing() []*pawlv1.FileState {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var listing []*pawlv1.FileState
	for _, path := range slices.Sorted(maps.Keys(s.readFiles)) {
		if blob := s.readFiles[path].Blob; blob != "" {
			listing = append(listing, &pawlv1.FileState{Path: path, Blob: blob})
		}
	}
	return listing
}
