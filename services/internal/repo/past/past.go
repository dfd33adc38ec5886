// Package past reads commits from a repository's objects, alike for a clone and a checkout.
package past

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/services/internal/repo"
)

// maxFolders bounds the tree objects that are kept parsed.
const maxFolders = 20_000

// Reader is not safe for concurrent use.
type Reader struct {
	repo.Store
	folders map[string][]repo.Child
}

// Commit is one on the branch's own line.
type Commit struct {
	repo.Commit
	// Parent is "" for the first commit.
	Parent, Tree string
}

// Commit reads one.
func (r *Reader) Commit(hash string) (Commit, error) {
	raw, err := r.Object(hash)
	if err != nil {
		return Commit{}, err
	}
	header, message, _ := strings.Cut(string(raw), "\n\n")
	commit := Commit{Commit: repo.Commit{Hash: hash, Message: message}}
	parents := 0
	for line := range strings.SplitSeq(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "tree":
			commit.Tree = value
		case "parent":
			if parents++; parents == 1 || parents == 2 && r.mergesOwnBranch(message) {
				commit.Parent = value
			}
		case "committer":
			stamp, _, _ := strings.Cut(strings.TrimSpace(value[strings.LastIndexByte(value, '>')+1:]), " ")
			seconds, _ := strconv.ParseInt(stamp, 10, 36) // git, too, takes a broken date for the epoch
			commit.Time = time.Unix(seconds, 0)
		}
	}
	if commit.Tree == "" {
		return commit, fmt.Errorf("commit %s is malformed", hash)
	}
	return commit, nil
}

var mergeSubject = regexp.MustCompile(`^Merge (?:branch '([^']+)'( of \S+)?|remote-tracking branch '(?:refs/remotes/)?[^'/]+/([^']+)')(?: into '?([^\s']+))?`)

// mergesOwnBranch reports a merge such as git pull makes. Once that is pushed, what the branch really
// held, reverts included, lies behind its second parent.
func (r *Reader) mergesOwnBranch(message string) bool {
	found := mergeSubject.FindStringSubmatch(message)
	if found == nil {
		return false
	}
	merged, isRemote, into := found[1]+found[3], found[2]+found[3] != "", found[4]
	return merged == r.Branch || isRemote && (into == merged || into == "" && (merged == "main" || merged == "master"))
}

// Subtree returns the tree of a folder, or "" if there is no such folder.
func (r *Reader) Subtree(tree, folder string) (string, error) {
	for _, name := range strings.FieldsFunc(folder, func(c rune) bool { return c == '/' }) {
		children, err := r.children(tree)
		i := slices.IndexFunc(children, func(c repo.Child) bool { return c.IsFolder && c.Name == name })
		if i < 0 {
			return "", err
		}
		tree = children[i].Hash
	}
	return tree, nil
}

// FormerFolder returns the name that a folder had before the commit that created it: the folder from which most
// of its files were removed. It returns the same name if there is none.
func (r *Reader) FormerFolder(before, after, folder string) (string, error) {
	changes, err := r.Diff(before, after)
	added, votes := map[string]bool{}, map[string]int{}
	for _, change := range changes {
		if inside, isInside := strings.CutPrefix(change.After.Path, folder+"/"); isInside {
			added[inside] = true
		}
	}
	for _, change := range changes {
		steps := strings.Split(change.Before.Path, "/")
		for i := range steps {
			if change.After.Blob == "" && added[path.Join(steps[i:]...)] {
				votes[path.Join(steps[:i]...)]++
			}
		}
	}
	former := folder
	for _, name := range slices.Sorted(maps.Keys(votes)) {
		if votes[name] > votes[former] {
			former = name
		}
	}
	return former, err
}

func (r *Reader) children(hash string) ([]repo.Child, error) {
	if children, isKnown := r.folders[hash]; isKnown {
		return children, nil
	}
	raw, err := r.Object(hash)
	if err != nil {
		return nil, err
	}
	children, err := repo.Children(hash, raw)
	if r.folders == nil || len(r.folders) == maxFolders {
		r.folders = map[string][]repo.Child{}
	}
	if err == nil {
		r.folders[hash] = children
	}
	return children, err
}

// Diff returns the files that differ between two commits' trees, of which either may be "".
func (r *Reader) Diff(before, after string) ([]repo.Change, error) {
	return repo.Folders(r.children).Diff(before, after)
}

// Files returns a commit's tree.
func (r *Reader) Files(tree string) repo.Tree { return files{r, tree} }

type files struct {
	reader *Reader
	tree   string
}

func (files) Revision() string { return "" }
func (f files) Branch() string { return f.reader.Branch }
func (f files) Entries() ([]repo.Entry, error) {
	return repo.Folders(f.reader.children).Entries(f.tree)
}
func (f files) Read(entry repo.Entry) ([]byte, error) { return f.reader.Object(entry.Blob) }
