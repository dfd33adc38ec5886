package origin

import (
	"iter"
	"sort"
	"strings"
	"sync/atomic"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// Visibility says whether a view has a file.
type Visibility uint32

// The values of Visibility. Zero means that the filter has not been asked yet.
const (
	Visible Visibility = iota + 1
	// Hidden is for a file that the source leaves out, so that an error can say why the file is missing.
	Hidden
	// Absent is for a file that the source does not have at all.
	Absent
)

// Filter gives the visibility of a file. name is the file's path in the view.
type Filter func(name string, entry git.Entry) Visibility

// listing is the paths of a view. It answers from a sorted list, and asks its filter only about the files that it
// meets, so that a view of a large repository costs no more than a view of a small one.
type listing struct {
	// entries is sorted by nameAt, which gives an entry's path in the view.
	entries []git.Entry
	nameAt  func(index int) string
	filter  Filter
	// visibilities has the filter's answer for each entry.
	visibilities []atomic.Uint32
}

func newListing(entries []git.Entry, nameAt func(int) string, filter Filter) *listing {
	l := &listing{entries: entries, nameAt: nameAt, filter: filter}
	if filter != nil {
		l.visibilities = make([]atomic.Uint32, len(entries))
	}
	return l
}

func (l *listing) visibility(i int) Visibility {
	if l.filter == nil {
		return Visible
	}
	if l.visibilities[i].Load() == 0 {
		l.visibilities[i].Store(uint32(l.filter(l.nameAt(i), l.entries[i])))
	}
	return Visibility(l.visibilities[i].Load())
}

// search returns the first index from start on whose name is not less than name.
func (l *listing) search(start int, name string) int {
	return start + sort.Search(len(l.entries)-start, func(i int) bool { return l.nameAt(start+i) >= name })
}

// find returns the entry at a path, if it has the wanted visibility.
func (l *listing) find(name string, wanted Visibility) (entry git.Entry, isFound bool) {
	if i := l.search(0, name); i < len(l.entries) && l.nameAt(i) == name && l.visibility(i) == wanted {
		return l.entries[i], true
	}
	return git.Entry{}, false
}

// hasBelow reports whether a folder other than "." has a file of the wanted visibility, at any depth.
func (l *listing) hasBelow(dir string, wanted Visibility) bool {
	prefix := dir + "/"
	return l.hasFrom(l.search(0, prefix), prefix, wanted)
}

// hasFrom is hasBelow, given the index of the folder's first file.
func (l *listing) hasFrom(start int, prefix string, wanted Visibility) bool {
	for i := start; i < len(l.entries) && strings.HasPrefix(l.nameAt(i), prefix); i++ {
		if l.visibility(i) == wanted {
			return true
		}
	}
	return false
}

func (l *listing) hasDir(name string) bool { return name == "." || l.hasBelow(name, Visible) }

// hides reports whether the source leaves out a file, or any file below a folder.
func (l *listing) hides(name string) bool {
	_, isHidden := l.find(name, Hidden)
	return isHidden || l.hasBelow(name, Hidden)
}

// children yields the paths of a folder's visible files and folders.
func (l *listing) children(dir string) iter.Seq[string] {
	prefix := git.FolderPrefix(dir)
	return func(yield func(string) bool) {
		for i := l.search(0, prefix); i < len(l.entries) && strings.HasPrefix(l.nameAt(i), prefix); {
			base, _, isFolder := strings.Cut(l.nameAt(i)[len(prefix):], "/")
			child := l.nameAt(i)[:len(prefix)+len(base)]
			var isVisible bool
			if isFolder {
				isVisible = l.hasFrom(i, l.nameAt(i)[:len(child)+1], Visible)
				i = l.search(i, child+"0") // "0" is the character after "/"
			} else {
				isVisible = l.visibility(i) == Visible
				i++
			}
			// Git can store these names, and a walk that took them would never end.
			isSpecial := base == "" || base == "." || base == ".."
			if isVisible && !isSpecial && !yield(child) {
				return
			}
		}
	}
}

// all yields each visible file's path with its entry.
func (l *listing) all(yield func(string, git.Entry) bool) {
	for i, entry := range l.entries {
		if l.visibility(i) == Visible && !yield(l.nameAt(i), entry) {
			return
		}
	}
}
