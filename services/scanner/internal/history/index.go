package history

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"slices"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
	"github.com/pawl-dev/pawl/services/internal/git/gitlog"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

// index is what is known of the branch's commits, whatever is asked. Its exported fields are cached on disk.
type index struct {
	// Program is the version of Pawl that made it.
	Program string
	// Branch is the name that the branch had. It decides which parent of a merge is followed.
	Branch  string
	Commits []*commit

	isLoaded, isUnsaved bool
}

// commit is a commit, and its difference from the one before it on the branch.
type commit struct {
	Hash, Parent string
	// Root is the commit's tree. Tree is that of Folder, where the fleet was then, or "" if it was nowhere.
	Root, Folder, Tree string
	// Time is the committer's, in Unix seconds.
	Time int64
	// Store is from its Pawl-Store trailer.
	Store      string
	IsMerge    bool
	IsCompared bool
	Files      []fileChange
}

// fileChange is what a commit did to one file.
type fileChange struct {
	Path   string
	Change outline.Change
}

func (x *index) load(cache cache.Dir, name string) {
	if x.isLoaded {
		return
	}
	err := gob.NewDecoder(bytes.NewReader(unseal(cache.Get(name)))).Decode(x)
	if err != nil || x.Program != buildinfo.Version() {
		*x = index{Program: buildinfo.Version()}
	}
	x.isLoaded = true
}

func (x *index) save(cache cache.Dir, name string) error {
	if !x.isUnsaved {
		return nil
	}
	x.isUnsaved = false
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(x); err != nil {
		return err
	}
	return cache.Put(name, seal(encoded.Bytes()))
}

// walk lists the branch's own line, oldest first. It reports whether that is cut short by a shallow repository.
func (x *index) walk(ctx context.Context, log *gitlog.Reader, tip string) (line []*commit, isShallow bool, _ error) {
	known := make(map[string]*commit, len(x.Commits))
	for _, c := range x.Commits {
		if !c.IsMerge || x.Branch == log.Name() {
			known[c.Hash] = c
		}
	}
	// The newest commit is taken for the child of one whose fleet is where it is today.
	child := &commit{Parent: tip, Folder: log.Folder}
	for child.Parent != "" {
		c, err := parentOf(log, child, known[child.Parent])
		if errors.Is(err, git.ErrShallow) && line != nil {
			isShallow = true
			break
		}
		err = errors.Join(err, ctx.Err())
		if err != nil {
			return nil, false, err
		}
		x.isUnsaved = x.isUnsaved || c != known[c.Hash]
		line = append(line, c)
		child = c
	}
	slices.Reverse(line)
	x.Commits = slices.Clone(line)
	x.Branch = log.Name()
	// Where the line is cut, its first commit stands for all before it. That is not remembered, as the cut moves.
	if isShallow {
		line[0] = &commit{Hash: child.Hash, Tree: child.Tree, Time: child.Time, Store: child.Store}
	}
	return line, isShallow, nil
}

// parentOf returns a commit's parent. cached is what the index has of that parent, or nil.
func parentOf(git *gitlog.Reader, child, cached *commit) (*commit, error) {
	// A commit that lacked the fleet's folder may have been read before a later one showed where the fleet was.
	if cached != nil && (cached.Tree != "" || child.Tree == "" && cached.Folder == child.Folder) {
		return cached, nil
	}
	c, err := readParent(git, child)
	if err == nil && cached != nil && cached.Folder == c.Folder {
		return cached, nil
	}
	return c, err
}

func readParent(git *gitlog.Reader, child *commit) (*commit, error) {
	read, err := git.Commit(child.Parent)
	if err != nil {
		return nil, err
	}
	trailers, _ := commitmsg.ReadTrailers(read.Message)
	c := &commit{
		Hash: read.Hash, Parent: read.Parent, Root: read.Tree, Folder: child.Folder,
		Time: read.Time.Unix(), Store: trailers.Store, IsMerge: len(read.Parents) > 1,
	}
	c.Tree, err = git.Fleet(c.Root, c.Folder)
	if err != nil || c.Tree != "" || child.Tree == "" {
		return c, err
	}
	c.Folder, err = git.FormerFolder(c.Root, child.Root, child.Folder)
	if err != nil {
		return nil, err
	}
	c.Tree, err = git.Fleet(c.Root, c.Folder)
	return c, err
}

// compare finds what each commit changed.
func (x *index) compare(ctx context.Context, git *gitlog.Reader, line []*commit) error {
	outlines := outliner{git: git, last: map[string]outlined{}}
	// Newest first, which is the order that git packs for.
	for i, c := range slices.Backward(line) {
		if c.IsCompared {
			continue
		}
		before := ""
		if i > 0 {
			before = line[i-1].Tree
		}
		files, err := outlines.compareTrees(before, c.Tree)
		err = errors.Join(err, ctx.Err())
		if err != nil {
			return err
		}
		c.Files = files
		c.IsCompared = true
		x.isUnsaved = true
	}
	return nil
}

// outliner outlines the files of commits from newest to oldest.
type outliner struct {
	git *gitlog.Reader
	// last has, by path, the oldest version read so far. The next change to the file ends with that version.
	last map[string]outlined
}

type outlined struct {
	entry   git.Entry
	content []byte
	outline *outline.Outline
}

func (o outliner) compareTrees(before, after string) ([]fileChange, error) {
	changes, err := o.git.Diff(before, after)
	if err != nil {
		return nil, err
	}
	files := make([]fileChange, len(changes))
	for i, change := range changes {
		newer, err := o.of(change.After)
		if err != nil {
			return nil, err
		}
		older, err := o.of(change.Before)
		if err != nil {
			return nil, err
		}
		if change.Before.Blob == "" {
			delete(o.last, change.Before.Path)
		}
		files[i] = fileChange{Path: change.After.Path, Change: outline.Compare(older, newer)}
	}
	return files, nil
}

func (o outliner) of(entry git.Entry) (*outline.Outline, error) {
	if entry.Blob == "" {
		return &outline.Outline{}, nil
	}
	last := o.last[entry.Path]
	if last.entry == entry {
		return last.outline, nil
	}
	var content []byte
	if outline.IsRead(entry) {
		var err error
		content, err = o.git.Object(entry.Blob)
		if err != nil && !errors.Is(err, git.ErrTooLarge) {
			return nil, err
		}
	}
	var made *outline.Outline
	if content != nil && last.content != nil {
		made = last.outline.Derive(last.content, content)
	}
	if made == nil {
		made = outline.Of(entry, content)
	}
	o.last[entry.Path] = outlined{entry, content, made}
	return made, nil
}
