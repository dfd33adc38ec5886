package history

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
	"github.com/pawl-dev/pawl/services/internal/git/gitlog"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// index is what is known about the branch's commits, independently of any request.
//
// The index is cached on disk with encoding/gob. So the names of the exported fields of index, commit, fileChange and
// outline.Change are a file format.
type index struct {
	// Program is the version of Pawl that wrote the index. An index from another version is discarded.
	Program string
	// Branch is the name that the branch had. The name decides which parent of a merge is followed.
	Branch  string
	Commits []*commit

	isLoaded bool
	// unsaved counts the commits and the changes of files that were added since the index was last saved.
	unsaved int
}

// commit is a commit on the branch, with its difference from the previous commit on the branch.
type commit struct {
	Hash, Parent string
	// Root is the commit's tree.
	Root string
	// Folder is where the fleet was in this commit, and Tree is that folder's tree. Tree is "" if the commit has no
	// such folder.
	Folder, Tree string
	// Time is the committer's date, in Unix seconds.
	Time int64
	// Store is the value of the commit's Pawl-Store trailer.
	Store   string
	IsMerge bool
	// IsCompared is true once Files has been filled in.
	IsCompared bool
	Files      []fileChange
}

// fileChange is what a commit did to one file.
type fileChange struct {
	Path string
	// Change may be shared with other files, and must not be modified.
	Change *outline.Change
}

// shareEqualChanges makes the files of a large commit share their equal changes. A commit that adds or updates many
// clusters does much the same to each of them.
func shareEqualChanges(files []fileChange) {
	const manyFiles = 100
	if len(files) < manyFiles {
		return
	}
	byText := map[string]*outline.Change{}
	for i, file := range files {
		text := fmt.Sprintf("%#v", *file.Change)
		if byText[text] == nil {
			byText[text] = file.Change
		}
		files[i].Change = byText[text]
	}
}

// load reads the index from disk on the first call. A missing, damaged or outdated file gives an empty index.
func (x *index) load(dir cache.Dir, name string) {
	if x.isLoaded {
		return
	}
	content := verifyChecksum(dir.Get(name))
	err := gob.NewDecoder(bytes.NewReader(content)).Decode(x)
	if err != nil || x.Program != buildinfo.Version() {
		*x = index{Program: buildinfo.Version()}
	}
	for _, c := range x.Commits {
		shareEqualChanges(c.Files)
	}
	x.isLoaded = true
}

// needsSaving is false for a large index that has grown by less than a hundredth. To work that part out again costs the
// next process less than it costs to save the whole index after each commit.
func (x *index) needsSaving() bool {
	const (
		largeSize = 20_000
		share     = 100
	)
	size := len(x.Commits)
	for _, c := range x.Commits {
		size += len(c.Files)
	}
	return x.unsaved > 0 && (size < largeSize || x.unsaved*share >= size)
}

func (x *index) save(dir cache.Dir, name string) error {
	if !x.needsSaving() {
		return nil
	}
	x.unsaved = 0
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(x); err != nil {
		return err
	}
	return dir.Put(name, appendChecksum(encoded.Bytes()))
}

// listCommits returns the commits of the branch up to tip, oldest first, following one parent of each merge. It also
// reports whether older commits are missing because the repository is shallow.
func (x *index) listCommits(ctx context.Context, repo *gitlog.Reader, tip string) ([]*commit, bool, error) {
	cached := make(map[string]*commit, len(x.Commits))
	for _, c := range x.Commits {
		if !c.IsMerge || x.Branch == repo.BranchName() {
			cached[c.Hash] = c
		}
	}

	var commits []*commit
	isShallow := false
	// Start from an imaginary child of the tip, which has the fleet in its current folder.
	child := &commit{Parent: tip, Folder: repo.Folder}
	for child.Parent != "" {
		c, err := parentOf(repo, child, cached[child.Parent])
		if errors.Is(err, git.ErrShallow) && len(commits) > 0 {
			isShallow = true
			break
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, false, err
		}
		if c != cached[c.Hash] {
			x.unsaved++
		}
		commits = append(commits, c)
		child = c
	}
	slices.Reverse(commits)
	x.Commits = slices.Clone(commits)
	x.Branch = repo.BranchName()

	// In a shallow repository the oldest commit counts as adding every file. That must not be cached, because the
	// repository may be deepened later, so the caller gets a copy of that commit.
	if isShallow {
		oldest := commits[0]
		commits[0] = &commit{Hash: oldest.Hash, Tree: oldest.Tree, Time: oldest.Time, Store: oldest.Store}
	}
	return commits, isShallow, nil
}

// parentOf returns the parent of a commit. cached is the index's entry for that parent, or nil.
func parentOf(repo *gitlog.Reader, child, cached *commit) (*commit, error) {
	if cached == nil {
		return readParent(repo, child)
	}
	// An entry without the fleet's folder may have been cached before a later commit showed where the fleet was. Such
	// an entry is trusted only if the child lacks the same folder.
	bothLackFolder := child.Tree == "" && cached.Folder == child.Folder
	if cached.Tree != "" || bothLackFolder {
		return cached, nil
	}
	parent, err := readParent(repo, child)
	if err == nil && parent.Folder == cached.Folder {
		return cached, nil
	}
	return parent, err
}

// readParent reads the parent of a commit from git, and finds the fleet's folder in it.
func readParent(repo *gitlog.Reader, child *commit) (*commit, error) {
	raw, err := repo.Commit(child.Parent)
	if err != nil {
		return nil, err
	}
	trailers, _ := commitmsg.ReadTrailers(raw.Message)
	parent := &commit{
		Hash:    raw.Hash,
		Parent:  raw.Parent,
		Root:    raw.Tree,
		Folder:  child.Folder,
		Time:    raw.Time.Unix(),
		Store:   trailers.Store,
		IsMerge: len(raw.Parents) > 1,
	}
	parent.Tree, err = repo.FleetTree(parent.Root, parent.Folder)
	if err != nil || parent.Tree != "" || child.Tree == "" {
		return parent, err
	}

	// Only the child has the folder, so the child may have moved the fleet there.
	parent.Folder, err = repo.FormerFolder(parent.Root, child.Root, child.Folder)
	if err != nil {
		return nil, err
	}
	parent.Tree, err = repo.FleetTree(parent.Root, parent.Folder)
	return parent, err
}

// outlineCommits fills in the file changes of the commits that have not been compared with their parents yet.
func (x *index) outlineCommits(ctx context.Context, repo *gitlog.Reader, commits []*commit) error {
	outlines := outliner{repo: repo, reader: outline.NewReader(), oldestByPath: map[string]outlinedFile{}}
	// Git's packs are fastest to read from the newest commit to the oldest.
	for i, c := range slices.Backward(commits) {
		if c.IsCompared {
			continue
		}
		parentTree := ""
		if i > 0 {
			parentTree = commits[i-1].Tree
		}
		files, err := outlines.compareTrees(parentTree, c.Tree)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		c.Files = files
		c.IsCompared = true
		x.unsaved += 1 + len(files)
	}
	return nil
}
