package origin

import (
	"sync"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// maxFilesKeptBySearch is the number of files above which a repository is too large for all of them to be in memory.
const maxFilesKeptBySearch = 20_000

// FileTest is a question that is asked of every file in a repository.
type FileTest struct {
	Matches func(git.Entry) bool
	// Accepts is asked about the content of each file that matches. It may be nil.
	Accepts func(content []byte) bool
}

// lastSearch is the entries that a FileTest was last run on, and those that have passed.
type lastSearch struct {
	mutex            sync.Mutex
	entries, passing []git.Entry
}

// IsLarge reports whether the snapshot has too many files for all of them to be kept in memory.
func (s *Snapshot) IsLarge() bool { return len(s.Entries) > maxFilesKeptBySearch }

// Passing returns the sorted entries that pass a test, or that match it and cannot be read. It tests only the entries
// that differ from those of the test's previous run. Its reads are left out of the log.
func (s *Snapshot) Passing(test *FileTest) []git.Entry {
	last := &lastSearch{}
	if isEdited := s.base != nil; !isEdited {
		last = s.searches.Get(test, func() *lastSearch { return last })
	}
	last.mutex.Lock()
	defer last.mutex.Unlock()
	var passing []git.Entry
	tested := last.entries
	passed := last.passing
	for _, entry := range s.Entries {
		for len(tested) > 0 && tested[0].Path != entry.Path && tested[0].Path < entry.Path {
			tested = tested[1:]
		}
		if len(tested) == 0 || tested[0] != entry || entry.Blob == "" {
			if s.mayPass(test, entry) {
				passing = append(passing, entry)
			}
			continue
		}
		tested = tested[1:]
		for len(passed) > 0 && passed[0].Path < entry.Path {
			passed = passed[1:]
		}
		if len(passed) > 0 && passed[0].Path == entry.Path {
			passing = append(passing, entry)
		}
	}
	last.entries = s.Entries
	last.passing = passing
	return passing
}

func (s *Snapshot) mayPass(test *FileTest, entry git.Entry) bool {
	if !test.Matches(entry) {
		return false
	}
	if test.Accepts == nil {
		return true
	}
	var file *File
	if s.IsLarge() && s.base == nil {
		file = s.readWithoutKeeping(entry)
	} else {
		file = s.fileFor(nil, entry)
	}
	return !file.hasContent() || test.Accepts(file.Content)
}

func (s *Snapshot) readWithoutKeeping(entry git.Entry) *File {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.readFromTree(entry)
}

// Reopened returns a snapshot of the same tree that has read nothing yet. The two must not be read at the same time.
func (s *Snapshot) Reopened() *Snapshot {
	return &Snapshot{Cache: s.Cache, Entries: s.Entries, tree: s.tree, readFiles: map[string]*File{}}
}

// Detached returns the view with a Cache of its own, so that what is read through it is neither logged nor kept. Its
// files must not be given to anything that caches by their IDs. The view must not be of an edited snapshot.
func (v *View) Detached() *View {
	detached := v.Reopened()
	detached.Cache = &Cache{}
	detached.tree = borrowedTree{Tree: v.tree, owner: v.Snapshot}
	return detached.viewOf(v.listing)
}

// borrowedTree reads through the snapshot that owns the tree, which takes turns and remembers a failure.
type borrowedTree struct {
	git.Tree
	owner *Snapshot
}

func (t borrowedTree) Read(entry git.Entry) ([]byte, error) {
	file := t.owner.readWithoutKeeping(entry)
	if !file.hasContent() {
		return nil, file.Err
	}
	return file.Content, nil
}
