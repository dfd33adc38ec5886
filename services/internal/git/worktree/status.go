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

// isSparse reports whether the file is absent on purpose, as in a sparse checkout.
func (f flaggedFile) isSparse() bool { return f.skipsWorktree && f.onDisk == nil }

func (c *Checkout) flaggedFiles(ctx context.Context) ([]flaggedFile, error) {
	listing, err := c.git.Run(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return nil, err
	}
	var flagged []flaggedFile
	for _, record := range splitNUL(listing) {
		details, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(details) // tag, mode, object, stage
		if len(fields) != 4 {
			continue
		}
		// The tag is S for skip-worktree, h for assume-unchanged, and s for both.
		tag := fields[0]
		skipsWorktree := tag == "S" || tag == "s"
		if !skipsWorktree && tag != "h" {
			continue
		}
		onDisk, _ := c.root.Lstat(path)
		flagged = append(flagged, flaggedFile{
			storedFile:    storedFile{path: path, mode: fields[1], object: fields[2]},
			skipsWorktree: skipsWorktree,
			onDisk:        onDisk,
		})
	}
	return flagged, nil
}

// uncommitted returns the sorted paths at which the index or the working tree differs from the last commit.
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
		// A record is two status letters, a space, and a path from the root of the repository.
		path := record[len("XY "):]
		paths = append(paths, strings.TrimPrefix(path, c.prefix))
	}
	return lists.Set(paths), nil
}

// hiddenEdits returns the paths of the flagged files that differ from the index.
func (c *Checkout) hiddenEdits(ctx context.Context) ([]string, error) {
	flagged, err := c.flaggedFiles(ctx)
	if err != nil {
		return nil, err
	}
	var edited, regular, blobs []string
	for _, file := range flagged {
		if file.isSparse() || file.entry().Kind == git.Submodule {
			continue
		}
		switch {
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
	hash, err := c.git.RunWithInput(ctx, target, "hash-object", "--stdin")
	return err == nil && hash == file.object
}

// hashFiles runs git hash-object with flags, and returns the hash of each file.
func hashFiles(ctx context.Context, runner gitcmd.Git, paths []string, flags ...string) ([]string, error) {
	const pathsPerCommand = 100 // keeps a command line within every system's limit
	var hashes []string
	for chunk := range slices.Chunk(paths, pathsPerCommand) {
		args := slices.Concat([]string{"hash-object"}, flags, []string{"--"}, chunk)
		output, err := runner.Run(ctx, args...)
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
