package origin

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// maxLinks is how many symbolic links one path may go through before it counts as a loop.
const maxLinks = 40

// ErrOutside means that a path or a symbolic link leaves the repository.
var ErrOutside = errors.New("leaves the repository")

var (
	errLinkOutside = fmt.Errorf("%w through a symbolic link", ErrOutside)
	errLinkLoop    = errors.New("is a symbolic link that forms a loop")
	errInSubmodule = errors.New("is in a git submodule, and Pawl does not read submodules")
)

// View is the files of a snapshot that a Flux source exposes. A source may leave files out and may move them, so a
// file's path in the view can differ from its path in the repository.
type View struct {
	*Snapshot
	listing *listing
	// reads records what is read through the view. It is nil if nothing is recorded.
	reads *Reads
	// forClusters has the results of For.
	forClusters *cache.Memo[string, *View]
}

// NewView returns a view of entries, which are keyed by their paths in the view.
func (s *Snapshot) NewView(entries map[string]git.Entry) *View {
	names := slices.Sorted(maps.Keys(entries))
	sorted := lists.Map(names, func(name string) git.Entry { return entries[name] })
	return s.viewOf(newListing(sorted, func(i int) string { return names[i] }, nil))
}

// FolderView returns a view of the files below a folder of the repository. filter may be nil.
func (s *Snapshot) FolderView(dir string, filter Filter) *View {
	entries := git.EntriesBelow(s.Entries, dir)
	start := len(git.FolderPrefix(dir))
	return s.viewOf(newListing(entries, func(i int) string { return entries[i].Path[start:] }, filter))
}

// FullView returns a view of every file in the snapshot, under its path in the repository.
func (s *Snapshot) FullView() *View { return s.FolderView(".", nil) }

func (s *Snapshot) viewOf(files *listing) *View {
	return &View{Snapshot: s, listing: files, reads: s.log.shared(), forClusters: &cache.Memo[string, *View]{}}
}

// All yields each path in the view with its entry in the repository.
func (v *View) All() iter.Seq2[string, git.Entry] {
	v.reads.addProbe(".")
	return v.listing.all
}

// File is the snapshot's File, recorded as a read of this view.
func (v *View) File(entry git.Entry) *File { return v.fileFor(v.reads, entry) }

// Lookup is the snapshot's Lookup, recorded as a read of this view.
func (v *View) Lookup(path string) *File { return v.lookUpFor(v.reads, path) }

// Resolve follows the symbolic links in a path. The file is nil if the path is a folder. An error's text continues a
// sentence that starts with the path, as in "does not exist".
func (v *View) Resolve(name string) (resolved string, file *File, err error) {
	if path.IsAbs(name) {
		return "", nil, ErrOutside
	}
	resolved = "."
	remaining := strings.Split(name, "/")
	links := 0
	for len(remaining) > 0 {
		if remaining[0] == ".." {
			v.reads.addProbe(resolved) // the folder must exist, although the result is not below it
		}
		next := path.Join(resolved, remaining[0])
		remaining = remaining[1:]
		entry, isEntry := v.listing.find(next, Visible)
		switch {
		case !fs.ValidPath(next) && links > 0:
			return "", nil, errLinkOutside
		case !fs.ValidPath(next):
			return "", nil, ErrOutside
		case isEntry && entry.Kind == git.Symlink:
			target := string(v.File(entry).Content)
			if path.IsAbs(target) {
				return "", nil, errLinkOutside
			}
			links++
			if links > maxLinks {
				return "", nil, errLinkLoop
			}
			remaining = append(strings.Split(target, "/"), remaining...)
		case isEntry && entry.Kind == git.Submodule:
			return "", nil, errInSubmodule
		case isEntry && len(remaining) == 0:
			return next, v.File(entry), nil
		case !v.listing.hasDir(next):
			v.reads.addProbe(next)
			fullPath := path.Join(next, path.Join(remaining...))
			return "", nil, missingError{isHidden: v.listing.hides(fullPath)}
		default:
			resolved = next
		}
	}
	v.reads.addProbe(resolved)
	return resolved, nil, nil
}

// missingError is the error for a path that is not in a view. It matches fs.ErrNotExist.
type missingError struct{ isHidden bool }

func (missingError) Is(target error) bool { return target == fs.ErrNotExist }

func (e missingError) Error() string {
	if e.isHidden {
		return "is left out of the source, by .sourceignore or the like"
	}
	return "does not exist"
}

// IsDir reports whether a resolved path is a folder.
func (v *View) IsDir(name string) bool {
	v.reads.addProbe(name)
	return v.listing.hasDir(name)
}

// Children returns the sorted paths in a resolved folder.
func (v *View) Children(dir string) []string { return slices.Sorted(v.EachChild(dir)) }

// EachChild yields the paths in a resolved folder, in no particular order.
func (v *View) EachChild(dir string) iter.Seq[string] {
	v.reads.addProbe(dir)
	return v.listing.children(dir)
}

// Entry returns the repository's entry for a path, without following a link. It returns the zero value for a folder.
func (v *View) Entry(name string) git.Entry {
	v.reads.addProbe(name)
	entry, _ := v.listing.find(name, Visible)
	return entry
}

// Kustomizations returns the paths of a resolved folder's kustomization files. Kustomize refuses more than one.
func (v *View) Kustomizations(dir string) []string {
	var found []string
	for _, name := range git.KustomizationNames {
		candidate := path.Join(dir, name)
		if v.Entry(candidate).Path != "" {
			found = append(found, candidate)
		}
	}
	return found
}

// Within reports whether name is dir or lies below it.
func Within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// FolderInRepository returns the repository's path for a folder of the view, or "" if dir is not a folder. Only files
// have entries, so it goes down to the folder's first file, and then as many levels up from that file's entry.
func (v *View) FolderInRepository(dir string) string {
	name, file, err := v.Resolve(dir)
	if err != nil || file != nil {
		return ""
	}
	up := "."
	for v.listing.hasDir(name) {
		children := slices.Collect(v.listing.children(name))
		if len(children) == 0 {
			break
		}
		name = slices.Min(children)
		up = path.Join(up, "..")
	}
	first, _ := v.listing.find(name, Visible)
	return path.Join(first.Path, up)
}
