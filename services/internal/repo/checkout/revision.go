package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/repo"
)

// committed is the directory as a commit has it.
type committed struct {
	revision string
	entries  []repo.Entry
	// contents is by blob, and lacks those that are too large.
	contents map[string]string
	read     func(blobs []string) error
	sizes    map[string]int
}

// At implements repo.Branch.
func (c *Checkout) At(ctx context.Context, revision repo.Revision) (repo.Tree, error) {
	ref := cmp.Or(revision.Commit, revision.Name)
	if !belowGitDir(c.git.Dir) {
		return nil, fmt.Errorf("%s is not in a git checkout, so it has no %s", c.git.Dir, ref)
	}
	hash, err := c.git.Run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("this checkout has no commit %q; if it is shallow, fetch that first", ref)
	}
	listing, err := c.git.Run(ctx, "ls-tree", "-r", "-l", "-z", hash)
	if err != nil {
		return nil, err
	}
	t := &committed{revision: hash, contents: map[string]string{}, sizes: map[string]int{}}
	t.read = func(blobs []string) error {
		output, err := c.git.Feed(ctx, strings.Join(blobs, "\n")+"\n", "cat-file", "--batch")
		return cmp.Or(err, t.take(blobs, output+"\n"))
	}
	return t, t.list(listing)
}

// list also reads, in one go, the files that are sure to be asked for.
func (t *committed) list(listing string) error {
	var watched []string
	for line := range strings.SplitSeq(listing, "\x00") {
		details, path, _ := strings.Cut(line, "\t")
		fields := strings.Fields(details)
		if len(fields) != 4 {
			continue
		}
		entry := repo.Entry{Path: path, Blob: fields[2], Kind: map[string]repo.Kind{"120000": repo.Symlink, "160000": repo.Submodule}[fields[0]]}
		t.sizes[entry.Blob], _ = strconv.Atoi(fields[3]) // a submodule has none
		if t.entries = append(t.entries, entry); entry.IsWatched() && t.sizes[entry.Blob] <= repo.MaxFileSize {
			watched = append(watched, entry.Blob)
		}
	}
	slices.SortFunc(t.entries, func(a, b repo.Entry) int { return cmp.Compare(a.Path, b.Path) })
	if watched == nil {
		return nil
	}
	return t.read(watched)
}

func (t *committed) take(blobs []string, output string) error {
	for _, blob := range blobs {
		header, rest, _ := strings.Cut(output, "\n")
		if !strings.HasPrefix(header, blob+" blob ") || len(rest) <= t.sizes[blob] {
			return errors.New("git cannot read the blob " + blob)
		}
		t.contents[blob], output = rest[:t.sizes[blob]], rest[t.sizes[blob]+1:]
	}
	return nil
}

func (t *committed) Revision() string               { return t.revision }
func (*committed) Branch() string                   { return "" }
func (t *committed) Entries() ([]repo.Entry, error) { return t.entries, nil }

func (t *committed) Read(entry repo.Entry) ([]byte, error) {
	if t.sizes[entry.Blob] > repo.MaxFileSize {
		return nil, repo.ErrTooLarge
	}
	if _, known := t.contents[entry.Blob]; !known {
		if err := t.read([]string{entry.Blob}); err != nil {
			return nil, err
		}
	}
	return []byte(t.contents[entry.Blob]), nil
}
