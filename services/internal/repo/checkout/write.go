package checkout

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/repo"
	"github.com/pawl-dev/pawl/services/internal/signing"
)

// Write implements repo.Branch. If any step fails, the directory is left as it was found.
func (c *Checkout) Write(ctx context.Context, drafts []repo.Draft) (pawlv1.Result, []repo.Commit, error) {
	result := pawlv1.Result_RESULT_COMMITTED
	if !c.inGit || c.mode == config.EditOnly {
		result = pawlv1.Result_RESULT_EDITED
	} else if c.mode == config.CommitAndPush {
		result = pawlv1.Result_RESULT_PUSHED
	}
	w := &write{Checkout: c, commit: result != pawlv1.Result_RESULT_EDITED, originals: map[string][]byte{}}
	// Local steps run to their end, so that an interrupt cannot leave half of one.
	local := context.WithoutCancel(ctx)
	err := w.run(local, drafts)
	if err == nil && result == pawlv1.Result_RESULT_PUSHED {
		err = c.push(ctx)
	}
	if err != nil {
		if failure := w.undo(local); failure != nil {
			err = &repo.RefusedError{Reason: fmt.Sprintf("%v; undoing the edits failed too: %v", err, failure)}
		}
	}
	return result, w.commits, err
}

type write struct {
	*Checkout
	commit    bool
	originals map[string][]byte
	commits   []repo.Commit
	// key is nil if signing is left to the user's git.
	key *signing.Key
}

func (w *write) run(ctx context.Context, drafts []repo.Draft) error {
	if w.commit {
		if err := w.prepare(ctx, drafts); err != nil {
			return &repo.RefusedError{Reason: err.Error()}
		}
	}
	for _, draft := range drafts {
		paths := slices.Sorted(maps.Keys(draft.Files))
		for _, path := range paths {
			if err := w.edit(path, draft.Files[path]); err != nil {
				return err
			}
		}
		if !w.commit {
			w.commits = append(w.commits, repo.Commit{Message: draft.Message, Time: draft.Time})
		} else if err := w.commitFiles(ctx, draft, paths); err != nil {
			return err
		}
	}
	return nil
}

func (w *write) commitFiles(ctx context.Context, draft repo.Draft, paths []string) error {
	args := []string{"commit", "--quiet", "--cleanup=whitespace", "--file=-", "--only"}
	if w.key != nil {
		args = append(args, "--no-gpg-sign")
	}
	if _, err := w.git.Feed(ctx, draft.Message, slices.Concat(args, []string{"--"}, paths)...); err != nil {
		return &repo.RefusedError{Reason: err.Error()}
	}
	hash, err := w.git.Run(ctx, "rev-parse", "HEAD")
	if err != nil {
		return err
	}
	w.commits = append(w.commits, repo.Commit{Hash: hash, Message: draft.Message, Time: draft.Time})
	if w.key == nil {
		return nil
	}
	return w.sign(ctx, &w.commits[len(w.commits)-1])
}

// prepare settles who commits and signs, and refuses to sweep a person's edits into a commit.
func (w *write) prepare(ctx context.Context, drafts []repo.Draft) (err error) {
	if w.key, err = signing.Load(w.signing); err != nil {
		return err
	}
	w.git.Env = []string{"GIT_LITERAL_PATHSPECS=1"}
	if dir, err := w.git.Run(ctx, "rev-parse", "--absolute-git-dir"); err == nil &&
		(exists(filepath.Join(dir, "rebase-merge")) || exists(filepath.Join(dir, "rebase-apply"))) {
		return errors.New("a rebase is in progress; finish it, or use --no-commit")
	}
	if _, err := w.git.Run(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil || w.author != (config.Author{}) {
		for _, role := range []string{"AUTHOR", "COMMITTER"} {
			w.git.Env = append(w.git.Env,
				"GIT_"+role+"_NAME="+cmp.Or(w.author.Name, config.DefaultAuthor.Name),
				"GIT_"+role+"_EMAIL="+cmp.Or(w.author.Email, config.DefaultAuthor.Email))
		}
	}
	args := []string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--"}
	for _, draft := range drafts {
		args = slices.AppendSeq(args, maps.Keys(draft.Files))
	}
	status, err := w.git.Run(ctx, args...)
	if err != nil || status == "" {
		return err
	}
	var dirty []string
	for line := range strings.SplitSeq(strings.TrimSuffix(status, "\x00"), "\x00") {
		dirty = append(dirty, line[len("XY "):])
	}
	return fmt.Errorf("uncommitted edits in %s; commit or stash them, or use --no-commit", text.List(dirty, 5))
}

func (w *write) edit(path string, content []byte) error {
	if _, saved := w.originals[path]; !saved {
		original, err := w.root.ReadFile(path)
		if err != nil {
			return err
		}
		w.originals[path] = original
	}
	return w.replaceFile(path, content)
}

func (w *write) undo(ctx context.Context) error {
	if len(w.commits) > 0 && w.commit {
		// Names the commit it replaces, so that one made meanwhile by a person is kept.
		if _, err := w.git.Run(ctx, "update-ref", "-m", "pawl: undo", "HEAD", w.head, w.commits[len(w.commits)-1].Hash); err != nil {
			return err
		}
		if _, err := w.git.Run(ctx, slices.AppendSeq([]string{"reset", "--quiet", "--"}, maps.Keys(w.originals))...); err != nil {
			return err
		}
	}
	var errs []error
	for path, original := range w.originals {
		if current, err := w.root.ReadFile(path); err != nil || !slices.Equal(current, original) {
			errs = append(errs, w.replaceFile(path, original))
		}
	}
	return errors.Join(errs...)
}

// replaceFile keeps the file's mode, and never leaves it half written.
func (c *Checkout) replaceFile(path string, content []byte) error {
	info, err := c.root.Stat(path)
	if err != nil {
		return err
	}
	temporary := path + ".pawl-" + rand.Text()[:8]
	err = c.root.WriteFile(temporary, content, 0o600)
	if err == nil {
		err = c.root.Chmod(temporary, info.Mode())
	}
	if err == nil {
		err = c.root.Rename(temporary, path)
	}
	if err != nil {
		_ = c.root.Remove(temporary)
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// Since implements repo.Branch.
func (c *Checkout) Since(ctx context.Context, base string) ([]repo.Commit, error) {
	tip := c.head
	if c.mode == config.CommitAndPush {
		tip = c.upstream.tip
	}
	if tip == "" || base == "" {
		return nil, nil
	}
	log, err := c.git.Run(ctx, "log", "-z", "--reverse", "--no-show-signature", "--ignore-missing", "--format=%H %ct %B",
		"--max-count="+strconv.Itoa(repo.MaxHistory), tip, "^"+base, "--")
	var commits []repo.Commit
	for record := range strings.SplitSeq(log, "\x00") {
		if fields := strings.SplitN(record, " ", 3); len(fields) == 3 {
			seconds, _ := strconv.ParseInt(fields[1], 10, 64)
			commits = append(commits, repo.Commit{Hash: fields[0], Time: time.Unix(seconds, 0), Message: fields[2]})
		}
	}
	return commits, err
}
