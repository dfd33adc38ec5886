// Package gitlog reads commits from a repository's objects, alike for a clone and a checkout.
package gitlog

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// maxFolders bounds the tree objects that are kept parsed.
const maxFolders = 20_000

// Reader is not safe for concurrent use.
type Reader struct {
	git.Store
	folders map[string][]git.Child
	// manifests says, by hash, whether a file or a folder has a manifest.
	manifests map[string]bool
}

// Commit is one on the branch's own line.
type Commit struct {
	git.Commit
	// Parent is the one of Parents that was the branch, or "" for the first commit.
	Parent, Tree string
	Parents      []string
}

// Commit reads one.
func (r *Reader) Commit(hash string) (Commit, error) {
	commit, err := r.parse(hash)
	commit.Parent = r.branchParent(commit)
	return commit, err
}

// parse reads a commit, and leaves its Parent empty.
func (r *Reader) parse(hash string) (Commit, error) {
	raw, err := r.Object(hash)
	if err != nil {
		return Commit{}, err
	}
	header, message, _ := strings.Cut(string(raw), "\n\n")
	commit := Commit{Commit: git.Commit{Hash: hash, Message: message}}
	for line := range strings.SplitSeq(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "tree":
			commit.Tree = value
		case "parent":
			commit.Parents = append(commit.Parents, value)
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

func (r *Reader) children(hash string) ([]git.Child, error) {
	if children, isKnown := r.folders[hash]; isKnown {
		return children, nil
	}
	raw, err := r.Object(hash)
	if err != nil {
		return nil, err
	}
	children, err := git.Children(hash, raw)
	if r.folders == nil || len(r.folders) == maxFolders {
		r.folders = map[string][]git.Child{}
	}
	if err == nil {
		r.folders[hash] = children
	}
	return children, err
}

// Diff returns the files that differ between two commits' trees, of which either may be "".
func (r *Reader) Diff(before, after string) ([]git.Change, error) {
	return git.Folders(r.children).Diff(before, after)
}

// Files returns a commit's tree.
func (r *Reader) Files(tree string) git.Tree { return files{r, tree} }

type files struct {
	reader *Reader
	tree   string
}

func (files) Revision() string { return "" }
func (f files) Branch() string { return f.reader.Branch }
func (f files) Entries() ([]git.Entry, error) {
	return git.Folders(f.reader.children).Entries(f.tree)
}
func (f files) Read(entry git.Entry) ([]byte, error) { return f.reader.Object(entry.Blob) }
