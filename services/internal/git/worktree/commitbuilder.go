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
	"time"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
	"github.com/pawl-dev/pawl/services/internal/git/signing"
)

// commitBuilder creates commit objects. It uses a temporary index, so nothing that a person has staged gets into
// the commits.
type commitBuilder struct {
	git gitcmd.Git
	// tempDir holds the index and copies of the new files.
	tempDir string
	// prefix is the directory's path in its repository.
	prefix string
	// baseFiles has the files of the commit that the builder starts from, by path.
	baseFiles map[string]storedFile
	// key is Pawl's signing key. If it is nil, the user's git signs commits if gitSigns is true.
	key *signing.Key
	// gitSigns is the value of commit.gpgSign in the user's git configuration.
	gitSigns bool
}

// createCommits creates one commit for each draft, on top of the last tip. It moves no ref and edits no file.
func (c *Checkout) createCommits(ctx context.Context, drafts []git.Draft) ([]git.Commit, error) {
	key, err := signing.Load(c.signing)
	if err != nil {
		return nil, err
	}
	base, err := c.readCommit(ctx, c.head)
	if err != nil {
		return nil, err
	}
	tempDir, err := os.MkdirTemp("", "pawl-commit-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(tempDir) }()
	gpgSign, _ := c.git.Run(ctx, "config", "--type=bool", "commit.gpgSign") // it need not be set
	indexEnv := []string{"GIT_INDEX_FILE=" + filepath.Join(tempDir, "index")}
	env := slices.Concat(c.git.Env, c.identityEnv(ctx), indexEnv)
	builder := commitBuilder{
		git:       gitcmd.Git{Dir: c.git.Dir, Env: env},
		tempDir:   tempDir,
		prefix:    c.prefix,
		baseFiles: base.files,
		key:       key,
		gitSigns:  gpgSign == "true",
	}
	if _, err := builder.git.Run(ctx, "read-tree", c.head); err != nil {
		return nil, err
	}
	var commits []git.Commit
	hash := c.head
	for _, draft := range drafts {
		hash, err = builder.commit(ctx, hash, draft)
		if err != nil {
			return nil, err
		}
		commits = append(commits, git.Commit{Hash: hash, Message: draft.Message, Time: draft.Time})
	}
	return commits, nil
}

// identityEnv returns the environment variables that name the author and the committer. It returns nil if no author
// is configured and the user's git has an identity of its own.
func (c *Checkout) identityEnv(ctx context.Context) []string {
	_, err := c.git.Run(ctx, "var", "GIT_COMMITTER_IDENT")
	gitHasIdentity := err == nil
	if gitHasIdentity && c.author == (config.Author{}) {
		return nil
	}
	return authorEnv(c.author)
}

// authorEnv returns the environment variables that make author, or else the default, the author and the committer.
func authorEnv(author config.Author) []string {
	name := cmp.Or(author.Name, config.DefaultAuthor.Name)
	email := cmp.Or(author.Email, config.DefaultAuthor.Email)
	return []string{
		"GIT_AUTHOR_NAME=" + name,
		"GIT_AUTHOR_EMAIL=" + email,
		"GIT_COMMITTER_NAME=" + name,
		"GIT_COMMITTER_EMAIL=" + email,
	}
}

// commit creates the draft's commit on top of parent, and returns its hash.
func (b commitBuilder) commit(ctx context.Context, parent string, draft git.Draft) (string, error) {
	if err := b.stage(ctx, draft.Files); err != nil {
		return "", err
	}
	// A partial clone may lack the blobs of unchanged files.
	tree, err := b.git.Run(ctx, "write-tree", "--missing-ok")
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", "-p", parent}
	if b.key == nil && b.gitSigns {
		args = append(args, "-S")
	}
	hash, err := b.git.RunWithInput(ctx, draft.Message, append(args, tree)...)
	if err != nil || b.key == nil {
		return hash, err
	}
	return b.sign(ctx, hash, draft.Time)
}

// sign creates a copy of a commit that is signed with Pawl's key, and returns the copy's hash. Git itself would need
// gpg or ssh-keygen to sign with that key.
func (b commitBuilder) sign(ctx context.Context, hash string, now time.Time) (string, error) {
	unsigned, err := b.git.Run(ctx, "cat-file", "commit", hash)
	if err != nil {
		return "", err
	}
	signed, err := b.key.Sign([]byte(unsigned+"\n"), now)
	if err != nil {
		return "", err
	}
	return b.git.RunWithInput(ctx, string(signed), "hash-object", "-t", "commit", "-w", "--stdin")
}

// stage adds files to the temporary index. It applies none of git's filters, such as line-ending conversion, because
// the contents are edited blobs and not working files.
func (b commitBuilder) stage(ctx context.Context, contents map[string][]byte) error {
	paths := slices.Sorted(maps.Keys(contents))
	copies := make([]string, len(paths))
	for i, path := range paths {
		copies[i] = filepath.Join(b.tempDir, strconv.Itoa(i))
		if err := os.WriteFile(copies[i], contents[path], 0o600); err != nil {
			return err
		}
	}
	blobs, err := hashFiles(ctx, b.git, copies, "-w", "--no-filters")
	if err != nil {
		return err
	}
	var records strings.Builder
	for i, path := range paths {
		const newFileMode = "100644"
		mode := cmp.Or(b.baseFiles[path].mode, newFileMode)
		fmt.Fprintf(&records, "%s %s\t%s\x00", mode, blobs[i], b.prefix+path)
	}
	_, err = b.git.RunWithInput(ctx, records.String(), "update-index", "-z", "--index-info")
	return err
}
