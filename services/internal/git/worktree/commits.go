package worktree

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
	"github.com/pawl-dev/pawl/services/internal/git/signing"
)

// commitMaker creates commit objects. It has an index of its own, so nothing that a person has staged gets into them.
type commitMaker struct {
	git gitcmd.Git
	// scratch is a temporary directory for the index and the new files.
	scratch string
	prefix  string
	files   map[string]storedFile
	// key is nil if signing is left to the user's git. Then gitSigns is its commit.gpgSign.
	key      *signing.Key
	gitSigns bool
}

// createCommits returns one commit for each draft, on top of the last Tip. It moves no ref and edits no file.
func (c *Checkout) createCommits(ctx context.Context, drafts []git.Draft) ([]git.Commit, error) {
	key, err := signing.Load(c.signing)
	if err != nil {
		return nil, err
	}
	base, err := c.readCommit(ctx, c.head)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "pawl-commit-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	gpgSign, _ := c.git.Run(ctx, "config", "--type=bool", "commit.gpgSign") // it need not be set
	env := slices.Concat(c.git.Env, c.identity(ctx), []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")})
	maker := commitMaker{
		git: gitcmd.Git{Dir: c.git.Dir, Env: env}, scratch: scratch, prefix: c.prefix, files: base.files,
		key: key, gitSigns: gpgSign == "true",
	}
	if _, err := maker.git.Run(ctx, "read-tree", c.head); err != nil {
		return nil, err
	}
	var commits []git.Commit
	hash := c.head
	for _, draft := range drafts {
		hash, err = maker.commit(ctx, hash, draft)
		if err != nil {
			return nil, err
		}
		commits = append(commits, git.Commit{Hash: hash, Message: draft.Message, Time: draft.Time})
	}
	return commits, nil
}

// identity returns the environment that names the author and the committer, or nil to leave that to the user's git.
func (c *Checkout) identity(ctx context.Context) []string {
	if _, err := c.git.Run(ctx, "var", "GIT_COMMITTER_IDENT"); err == nil && c.author == (config.Author{}) {
		return nil
	}
	var env []string
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		env = append(env,
			"GIT_"+role+"_NAME="+cmp.Or(c.author.Name, config.DefaultAuthor.Name),
			"GIT_"+role+"_EMAIL="+cmp.Or(c.author.Email, config.DefaultAuthor.Email))
	}
	return env
}

func (m commitMaker) commit(ctx context.Context, parent string, draft git.Draft) (string, error) {
	if err := m.stage(ctx, draft.Files); err != nil {
		return "", err
	}
	// A partial clone need not have the blobs that stay as they are.
	tree, err := m.git.Run(ctx, "write-tree", "--missing-ok")
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", "-p", parent}
	if m.key == nil && m.gitSigns {
		args = append(args, "-S")
	}
	hash, err := m.git.Feed(ctx, draft.Message, append(args, tree)...)
	if err != nil || m.key == nil {
		return hash, err
	}
	// Git itself would need gpg or ssh-keygen to sign with Pawl's key.
	unsigned, err := m.git.Run(ctx, "cat-file", "commit", hash)
	if err != nil {
		return "", err
	}
	signed, err := m.key.Sign([]byte(unsigned+"\n"), draft.Time)
	if err != nil {
		return "", err
	}
	return m.git.Feed(ctx, string(signed), "hash-object", "-t", "commit", "-w", "--stdin")
}

// stage applies no filter, because the contents are edits of blobs and not of working files.
func (m commitMaker) stage(ctx context.Context, contents map[string][]byte) error {
	paths := slices.Sorted(maps.Keys(contents))
	copies := make([]string, len(paths))
	for i, path := range paths {
		copies[i] = filepath.Join(m.scratch, strconv.Itoa(i))
		if err := os.WriteFile(copies[i], contents[path], 0o600); err != nil {
			return err
		}
	}
	blobs, err := hashFiles(ctx, m.git, copies, "-w", "--no-filters")
	if err != nil {
		return err
	}
	var records strings.Builder
	for i, path := range paths {
		fmt.Fprintf(&records, "%s %s\t%s\x00", m.files[path].mode, blobs[i], m.prefix+path)
	}
	_, err = m.git.Feed(ctx, records.String(), "update-index", "-z", "--index-info")
	return err
}
