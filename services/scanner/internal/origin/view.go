package origin

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
)

const maxLinks = 40

// ErrOutside means that a path or a symbolic link leaves the repository.
var ErrOutside = errors.New("leaves the repository")

// View is the files that a Flux source offers, under the paths that it gives them.
type View struct {
	*Snapshot
	entries map[string]git.Entry
	// children holds the names in each folder, in order.
	children map[string][]string
	// hidden holds what the source leaves out, to say why it is missing.
	hidden map[string]bool
}

// NewView returns a view of entries, by their path in it.
func (s *Snapshot) NewView(entries map[string]git.Entry, hidden map[string]bool) *View {
	v := &View{Snapshot: s, entries: entries, children: map[string][]string{".": nil}, hidden: hidden}
	for name := range entries {
		for known := false; !known; name = path.Dir(name) {
			dir := path.Dir(name)
			_, known = v.children[dir]
			v.children[dir] = append(v.children[dir], path.Base(name))
		}
	}
	for _, names := range v.children {
		slices.Sort(names)
	}
	return v
}

// Whole returns a view of everything.
func (s *Snapshot) Whole() *View {
	entries := make(map[string]git.Entry, len(s.Entries))
	for _, entry := range s.Entries {
		entries[entry.Path] = entry
	}
	return s.NewView(entries, nil)
}

// All yields each path with its entry in the repository, in no order.
func (v *View) All() iter.Seq2[string, git.Entry] {
	return func(yield func(string, git.Entry) bool) {
		for name, entry := range v.entries {
			if !yield(name, entry) {
				return
			}
		}
	}
}

// Resolve follows the links in a path. The file is nil for a folder. An error reads
// as the rest of a sentence that starts with the path.
func (v *View) Resolve(name string) (resolved string, file *File, err error) {
	if path.IsAbs(name) {
		return "", nil, ErrOutside
	}
	resolved = "."
	for steps, links := strings.Split(name, "/"), 0; len(steps) > 0; {
		next := path.Join(resolved, steps[0])
		entry, isEntry := v.entries[next]
		steps = steps[1:]
		switch {
		case !fs.ValidPath(next) && links > 0:
			return "", nil, fmt.Errorf("%w through a symbolic link", ErrOutside)
		case !fs.ValidPath(next):
			return "", nil, ErrOutside
		case isEntry && entry.Kind == git.Symlink:
			target := string(v.File(entry).Content)
			links++
			if path.IsAbs(target) {
				return "", nil, fmt.Errorf("%w through a symbolic link", ErrOutside)
			} else if links > maxLinks {
				return "", nil, errors.New("is a symbolic link that goes round in a circle")
			}
			steps = append(strings.Split(target, "/"), steps...)
		case isEntry && entry.Kind == git.Submodule:
			return "", nil, errors.New("is in a git submodule, and those are not read")
		case isEntry && len(steps) == 0:
			return next, v.File(entry), nil
		case !v.IsDir(next):
			return "", nil, v.missing(path.Join(append([]string{next}, steps...)...))
		default:
			resolved = next
		}
	}
	return resolved, nil, nil
}

type missingError struct{ isHidden bool }

func (missingError) Is(target error) bool { return target == fs.ErrNotExist }

func (e missingError) Error() string {
	if e.isHidden {
		return "is left out of the source, by .sourceignore or the like"
	}
	return "does not exist"
}

func (v *View) missing(name string) error { return missingError{v.hidden[name]} }

// IsDir reports whether a resolved path is a folder.
func (v *View) IsDir(name string) bool {
	_, isDir := v.children[name]
	return isDir
}

// Children returns the paths in a resolved folder, in order.
func (v *View) Children(dir string) []string {
	names := make([]string, len(v.children[dir]))
	for i, name := range v.children[dir] {
		names[i] = path.Join(dir, name)
	}
	return names
}

// Entry returns what a path is in the repository, without following a link. It is the zero value for a folder.
func (v *View) Entry(name string) git.Entry { return v.entries[name] }

// Kustomizations returns the paths of a resolved folder's kustomization files. More than one is a mistake.
func (v *View) Kustomizations(dir string) []string {
	var found []string
	for _, name := range git.KustomizationNames {
		if _, exists := v.entries[path.Join(dir, name)]; exists {
			found = append(found, path.Join(dir, name))
		}
	}
	return found
}

// Within reports whether name is dir or lies below it.
func Within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// FolderInRepository returns the repository's folder behind one of the view's, going by its
// first file. It is "" if there is none.
func (v *View) FolderInRepository(dir string) string {
	dir, file, err := v.Resolve(dir)
	if err != nil || file != nil {
		return ""
	}
	name := dir
	up := "."
	for ; len(v.children[name]) > 0; up = path.Join(up, "..") {
		name = path.Join(name, v.children[name][0])
	}
	return path.Join(v.entries[name].Path, up)
}
