package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
)

// flaggedFile is an entry of the index that git status does not look at,
// because it is marked assume-unchanged or skip-worktree.
type flaggedFile struct {
	storedFile
	skipsWorktree bool
	// onDisk is nil if the working tree lacks the file.
	onDisk fs.FileInfo
}

// isLeftOut reports whether the file is absent on purpose, as in a sparse checkout.
func (f flaggedFile) isLeftOut() bool { return f.skipsWorktree && f.onDisk == nil }

func (c *Checkout) flaggedFiles(ctx context.Context) ([]flaggedFile, error) {
	listing, err := c.git.Run(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return nil, err
	}
	var flagged []flaggedFile
	for _, record := range splitNUL(listing) {
		details, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(details) // tag, mode, object, stage
		// The tag is S for skip-worktree, and in lower case for assume-unchanged.
		if len(fields) != 4 || !slices.Contains([]string{"S", "s", "h"}, fields[0]) {
			continue
		}
		onDisk, _ := c.root.Lstat(path)
		flagged = append(flagged, flaggedFile{
			storedFile:    storedFile{path: path, mode: fields[1], object: fields[2]},
			skipsWorktree: fields[0] != "h",
			onDisk:        onDisk,
		})
	}
	return flagged, nil
}

// uncommitted returns the paths at which the index or the working tree differs from the last commit, in order.
func (c *Checkout) uncommitted(ctx context.Context) ([]string, error) {
	status, err := c.git.Run(ctx,
		"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules", "--", ".")
	if err != nil {
		return nil, err
	}
	paths, err := c.hiddenEdits(ctx)
	if err != nil {
		return nil, err
	}
	for _, record := range splitNUL(status) {
		paths = append(paths, strings.TrimPrefix(record[len("XY "):], c.prefix))
	}
	return lists.Set(paths), nil
}

// hiddenEdits returns the flagged files that differ from the index.
func (c *Checkout) hiddenEdits(ctx context.Context) ([]string, error) {
	flagged, err := c.flaggedFiles(ctx)
	if err != nil {
		return nil, err
	}
	var edited, regular, blobs []string
	for _, file := range flagged {
		switch {
		case file.isLeftOut() || file.entry().Kind == git.Submodule:
		case file.onDisk != nil && file.onDisk.Mode().IsRegular():
			regular = append(regular, file.path)
			blobs = append(blobs, file.object)
		case !c.isSameLink(ctx, file.storedFile):
			edited = append(edited, file.path)
		}
	}
	hashes, err := hashFiles(ctx, c.git, regular)
	if err != nil {
		return nil, err
	}
	for i, path := range regular {
		if hashes[i] != blobs[i] {
			edited = append(edited, path)
		}
	}
	return edited, nil
}

// isSameLink reports whether the working tree has a symbolic link with the stored target.
func (c *Checkout) isSameLink(ctx context.Context, file storedFile) bool {
	target, err := c.root.Readlink(file.path)
	if err != nil {
		return false
	}
	hash, err := c.git.Feed(ctx, target, "hash-object", "--stdin")
	return err == nil && hash == file.object
}

// hashFiles returns what git hash-object makes of each file.
func hashFiles(ctx context.Context, git gitcmd.Git, paths []string, flags ...string) ([]string, error) {
	const perCommand = 100 // keeps a command line within every system's limit
	var hashes []string
	for some := range slices.Chunk(paths, perCommand) {
		output, err := git.Run(ctx, slices.Concat([]string{"hash-object"}, flags, []string{"--"}, some)...)
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, strings.Fields(output)...)
	}
	if len(hashes) != len(paths) {
		return nil, fmt.Errorf("git hash-object gave %d hashes for %d files", len(hashes), len(paths))
	}
	return hashes, nil
}
