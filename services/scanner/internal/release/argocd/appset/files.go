package appset

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// matchMode is how a git generator's path is matched.
type matchMode int

const (
	// folders matches folders, and a * does not match a slash.
	folders matchMode = iota
	// pathspec matches files as git ls-files does: a * matches slashes too, and a folder stands for its files.
	pathspec
	// glob matches files, and only ** matches slashes.
	glob
)

// query asks which paths of a repository match a pattern, or for one of the files that match.
type query struct {
	// url and revision may be nil.
	url, revision *yamltree.Node
	// written is the pattern before any parameters were put into it.
	pattern, written string
	mode             matchMode
	// file is empty unless the query is for a file.
	file string
}

// matcher returns the test of the query's pattern. An invalid pattern matches nothing.
func (q query) matcher() func(name string) bool {
	pattern := path.Clean(q.pattern)
	if q.mode == folders {
		return func(name string) bool {
			isMatch, _ := path.Match(q.pattern, name)
			return isMatch
		}
	}
	if q.mode == glob {
		return func(name string) bool {
			isMatch, _ := doublestar.Match(strings.TrimPrefix(pattern, "/"), name)
			return isMatch
		}
	}
	// With its slashes replaced, a path is one name, which a * can match as a whole.
	const slash = "\x00"
	oneName := strings.NewReplacer("/", slash, "[!", "[^").Replace(pattern)
	return func(name string) bool {
		isMatch, _ := path.Match(oneName, strings.ReplaceAll(name, "/", slash))
		return isMatch || origin.Within(name, pattern)
	}
}

var wildcard = regexp.MustCompile(`[*?\[{\\]`)

// fixedPart returns the part of a pattern above its first wildcard or parameter.
func fixedPart(pattern string) string {
	if found := wildcard.FindStringIndex(pattern); found != nil {
		pattern = path.Dir(pattern[:found[0]] + "x")
	}
	return path.Clean(strings.TrimLeft(pattern, "/"))
}

// pathsIn returns the sorted paths of a view that match, and how many it has looked at. It follows no links.
func (q query) pathsIn(view *origin.View) (found []string, visited int) {
	matches := q.matcher()
	var visit func(name string)
	visit = func(name string) {
		visited++
		entry := view.Entry(name)
		isFolder := view.IsDir(name) || entry.Kind == git.Submodule
		isHidden := name != "." && strings.Contains("/"+name, "/.")
		switch {
		case q.mode == folders && isHidden:
			return
		case name == "." || (!isFolder && entry.Path == ""):
		case isFolder == (q.mode == folders) && matches(name):
			found = append(found, name)
		}
		if q.mode != folders || name == "." || strings.Count(name, "/") < strings.Count(q.pattern, "/") {
			for _, child := range view.Children(name) {
				visit(child)
			}
		}
	}
	visit(fixedPart(q.pattern))
	slices.Sort(found)
	return found, visited
}

// listing is the answer to a query for paths.
type listing struct {
	artifact gitops.Artifact
	paths    []string
}

// listingKey is equal for queries that have the same listing.
type listingKey struct {
	url, revision, pattern, written string
	mode                            matchMode
}

// fileReader answers the queries of one ApplicationSet, and records them so that a cached expansion can be checked.
type fileReader struct {
	set      *gitops.Object
	listings map[listingKey]listing
	isRead   map[*origin.File]bool
	queries  queries
	// visited counts the paths that have been looked at, and that have yet to be charged as work.
	visited int
	// answers describes the answer to each query.
	answers strings.Builder
	result  gitops.GeneratorFiles
}

func newFileReader(set *gitops.Object) *fileReader {
	return &fileReader{set: set, listings: map[listingKey]listing{}, isRead: map[*origin.File]bool{}}
}

func (f *fileReader) list(q query) listing {
	key := listingKey{q.url.Text(), q.revision.Text(), q.pattern, q.written, q.mode}
	if listed, isListed := f.listings[key]; isListed {
		return listed
	}
	artifact := f.set.GitSource(q.url, q.revision, f.evidence(q))
	listed := listing{artifact: artifact}
	folder := ""
	if artifact.View != nil {
		var visited int
		listed.paths, visited = q.pathsIn(artifact.View)
		f.visited += visited
		folder = folderInRepository(artifact.View, fixedPart(q.pattern))
		f.result.Folders = append(f.result.Folders, folder)
	}
	f.listings[key] = listed
	q.file = ""
	f.queries = append(f.queries, q)
	fmt.Fprintf(&f.answers, "%q %q %q %q %q %t\n",
		listed.paths, folder, artifact.WhyUnread(), artifact.Caveat(), artifact.Revision, artifact.IsSiblingBranch)
	return listed
}

// evidence returns a path whose existence suggests that a query is for this repository, or ".".
func (f *fileReader) evidence(q query) string {
	fixed := fixedPart(q.written)
	matchesAnything := strings.Trim(q.pattern, "*/.") == ""
	if fixed != "." || matchesAnything {
		return fixed
	}
	if paths, _ := q.pathsIn(f.set.Unit.View); len(paths) > 0 {
		return paths[0]
	}
	return fixed
}

// folderInRepository returns the repository's path for the nearest folder of a view that is a path or lies above it.
func folderInRepository(view *origin.View, name string) string {
	for name != "." && !view.IsDir(name) {
		name = path.Dir(name)
	}
	return view.FolderInRepository(name)
}

var errNoFile = errors.New("is not a file")

// read returns a file that a query has matched. An error continues a sentence that starts with the file's name.
func (f *fileReader) read(q query, name string) (file *origin.File, err error) {
	if view := f.list(q).artifact.View; view != nil {
		_, file, err = view.Resolve(name)
	}
	if file == nil && err == nil {
		err = errNoFile
	}
	if f.isRead[file] && file.Path == name {
		return file, nil
	}
	q.file = name
	f.queries = append(f.queries, q)
	if err != nil {
		fmt.Fprintln(&f.answers, err)
		return nil, err
	}
	fmt.Fprintln(&f.answers, file.ID, file.Err)
	f.isRead[file] = true
	f.result.Files = append(f.result.Files, file)
	return file, nil
}

// finish returns what has been read.
func (f *fileReader) finish() gitops.GeneratorFiles {
	f.result.Folders = lists.Set(f.result.Folders)
	f.result.Digest = sha256.Sum256([]byte(f.answers.String()))
	return f.result
}

// queries are what one expansion has asked, in order.
type queries []query

// readAgain asks the same queries for an ApplicationSet that may be in another snapshot.
func (asked queries) readAgain(set *gitops.Object) gitops.GeneratorFiles {
	reader := newFileReader(set)
	for _, q := range asked {
		if q.file == "" {
			reader.list(q)
		} else {
			_, _ = reader.read(q, q.file) // The digest covers the error.
		}
	}
	return reader.finish()
}
