// Package gitlog reads a branch's history from a git.Store, in the same way for a clone and for a checkout.
package gitlog

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// maxCachedTrees is the most parsed tree objects that a Reader keeps.
const maxCachedTrees = 20_000

// Reader reads commits and trees from a Store. It is not safe for concurrent use.
type Reader struct {
	git.Store
	// trees caches parsed tree objects, by hash.
	trees map[string][]git.Child
	// hasManifestByHash caches the results of hasManifest.
	hasManifestByHash map[string]bool
}

// Commit is a parsed commit object.
type Commit struct {
	git.Commit
	// Tree is the hash of the commit's root tree.
	Tree    string
	Parents []string
	// Parent is the member of Parents that was the branch's tip before this commit, or "" for the first commit.
	Parent string
}

// BranchName returns the name of the branch, or "" for a detached checkout.
func (r *Reader) BranchName() string { return cmp.Or(r.Branch, r.CheckedOut) }

// Commit reads the commit with a hash.
func (r *Reader) Commit(hash string) (Commit, error) {
	commit, err := r.parseCommit(hash)
	commit.Parent = r.branchParent(commit)
	return commit, err
}

// parseCommit reads a commit, and leaves its Parent empty.
func (r *Reader) parseCommit(hash string) (Commit, error) {
	raw, err := r.Object(hash)
	if err != nil {
		return Commit{}, err
	}
	header, message, _ := strings.Cut(string(raw), "\n\n")
	commit := Commit{Commit: git.Commit{Hash: hash, Message: message}}
	for line := range strings.SplitSeq(header, "\n") {
		key, value, _ := strings.Cut(line, " ")
		switch key {
		case "tree":
			commit.Tree = value
		case "parent":
			commit.Parents = append(commit.Parents, value)
		case "committer":
			commit.Time = parseCommitterTime(value)
		}
	}
	if commit.Tree == "" {
		return commit, fmt.Errorf("commit %s is malformed", hash)
	}
	return commit, nil
}

// parseCommitterTime returns the time in "NAME <EMAIL> SECONDS ZONE". Like git, it reads a malformed time as the epoch.
func parseCommitterTime(committer string) time.Time {
	const maxBits = 36 // ParseInt clamps an absurd time to about the year 3000
	afterEmail := committer[strings.LastIndexByte(committer, '>')+1:]
	timestamp, _, _ := strings.Cut(strings.TrimSpace(afterEmail), " ")
	seconds, _ := strconv.ParseInt(timestamp, 10, maxBits)
	return time.Unix(seconds, 0)
}

// readTree is a git.TreeReader with a cache, which it empties when it is full.
func (r *Reader) readTree(hash string) ([]git.Child, error) {
	if children, isCached := r.trees[hash]; isCached {
		return children, nil
	}
	raw, err := r.Object(hash)
	if err != nil {
		return nil, err
	}
	children, err := git.ParseTree(hash, raw)
	if err != nil {
		return nil, err
	}
	if r.trees == nil || len(r.trees) == maxCachedTrees {
		r.trees = map[string][]git.Child{}
	}
	r.trees[hash] = children
	return children, nil
}

// Diff returns the files that differ between two tree objects. The hash "" stands for an empty tree.
func (r *Reader) Diff(before, after string) ([]git.Change, error) {
	return git.TreeReader(r.readTree).Diff(before, after)
}

// Files returns the files below the tree object with a hash.
func (r *Reader) Files(tree string) git.Tree { return storedTree{reader: r, hash: tree} }

// storedTree implements git.Tree for a tree object in the Reader's store.
type storedTree struct {
	reader *Reader
	hash   string
}

func (storedTree) Revision() string { return "" }

func (t storedTree) Branch() string { return t.reader.Branch }

func (t storedTree) Entries() ([]git.Entry, error) {
	return git.TreeReader(t.reader.readTree).Entries(t.hash)
}

func (t storedTree) Read(entry git.Entry) ([]byte, error) { return t.reader.Object(entry.Blob) }
