package bare

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// sealKey is the last trailer of a commit on a side branch. It covers the parent, the tree and the
// message, so it is broken by whatever a person does to the branch, amending included.
const sealKey = "Pawl-Seal: "

// Side is the tip of a pull request's branch.
type Side struct {
	Hash, Parent string
	Time         time.Time
	tree         plumbing.Hash
	// Edits is what PushSide was given. It is empty unless the branch is just as that left it.
	Edits string
}

func seal(parent, tree plumbing.Hash, message, edits string) string {
	return message + sealKey + edits + " " + text.HashID(parent.String(), tree.String(), message, edits) + "\n"
}

// Last returns the tip as it was last fetched, without asking the server.
func (c *Clone) Last() git.Tree { return &tree{clone: c, commit: c.tip} }

// SideTip returns where another branch was at the last Tip, or "".
func (c *Clone) SideTip(branch string) string {
	if hash, exists := c.refs[plumbing.NewBranchReferenceName(branch).String()]; exists {
		return hash.String()
	}
	return ""
}

// ReadSide reads the commit that SideTip has named. The clone does not keep it.
func (c *Clone) ReadSide(ctx context.Context, hash string) (Side, error) {
	commit, err := object.GetCommit(c.storage, plumbing.NewHash(hash))
	if err != nil {
		commit, err = c.fetchCommit(ctx, plumbing.NewHash(hash))
		if err != nil {
			return Side{}, err
		}
	}
	side := Side{Hash: hash, Time: commit.Committer.When, tree: commit.TreeHash}
	at := strings.LastIndex(commit.Message, sealKey)
	if at >= 0 && len(commit.ParentHashes) == 1 {
		edits, _, _ := strings.Cut(commit.Message[at+len(sealKey):], " ")
		if seal(commit.ParentHashes[0], commit.TreeHash, commit.Message[:at], edits) == commit.Message {
			side.Parent = commit.ParentHashes[0].String()
			side.Edits = edits
		}
	}
	return side, nil
}

// fetchCommit does not say that the clone is shallow, so that the server leaves out all of the tip's history.
func (c *Clone) fetchCommit(ctx context.Context, hash plumbing.Hash) (*object.Commit, error) {
	session, refs, err := connect(ctx, c.remote, transport.Transport.NewUploadPackSession)
	if err != nil {
		return nil, err
	}
	defer func() { _ = session.Close() }()
	request := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	objects := memory.NewStorage()
	request.Wants = []plumbing.Hash{hash}
	request.Haves = []plumbing.Hash{c.tip.Hash}
	if err := receive(ctx, session, request, objects); err != nil {
		return nil, explain(err)
	}
	commit, err := object.GetCommit(objects, hash)
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		// It is in the tip's history, having been merged.
		err = c.deepen(ctx)
		if err == nil {
			commit, err = object.GetCommit(c.storage, hash)
		}
	}
	return commit, err
}

// Contains reports whether a commit is in the history of the tip. It may fetch a newer tip.
func (c *Clone) Contains(ctx context.Context, hash string) (bool, error) {
	isFound, isCut := c.search(plumbing.NewHash(hash))
	if isFound || !isCut {
		return isFound, nil
	}
	if err := c.deepen(ctx); err != nil {
		return false, err
	}
	isFound, _ = c.search(plumbing.NewHash(hash))
	return isFound, nil
}

func (c *Clone) search(wanted plumbing.Hash) (isFound, isCut bool) {
	seen := map[plumbing.Hash]bool{}
	for queue := []plumbing.Hash{c.tip.Hash}; len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		if commit, err := object.GetCommit(c.storage, queue[0]); err != nil {
			isCut = true
		} else if commit.Hash == wanted {
			return true, false
		} else {
			queue = append(queue, commit.ParentHashes...)
		}
	}
	return false, isCut
}

// LooksMerged reports whether the tip looks like a forge's merge of a side, whose request has that number:
// a fast-forward, a merge commit, a rebased copy, or a squash that names it.
func (c *Clone) LooksMerged(side Side, number int) bool {
	hash := plumbing.NewHash(side.Hash)
	return c.tip.Hash == hash || slices.Contains(c.tip.ParentHashes, hash) ||
		side.Edits != "" && strings.Contains(c.tip.Message, sealKey+side.Edits) ||
		regexp.MustCompile(fmt.Sprintf(`[#!]%d\b`, number)).MatchString(c.tip.Message)
}

// ChangesOnly reports whether a side is its parent with just these files, once Contains has found that parent.
// The seal does not prove it, as anybody who may push a branch can make one.
func (c *Clone) ChangesOnly(side Side, files map[string][]byte) bool {
	parent, err := object.GetCommit(c.storage, plumbing.NewHash(side.Parent))
	if err != nil {
		return false
	}
	tree, err := (&builder{existing: c.storage, created: memory.NewStorage()}).replace(parent.TreeHash, files)
	return err == nil && tree == side.tree
}

// PushSide makes a branch one commit on top of the tip, if it is still at old, where "" is absent. edits has no spaces.
func (c *Clone) PushSide(ctx context.Context, branch, old string, draft git.Draft, edits string) (Side, error) {
	built, err := c.newBuilder()
	if err != nil {
		return Side{}, err
	}
	tree, err := built.replace(c.tip.TreeHash, draft.Files)
	if err != nil {
		return Side{}, err
	}
	draft.Message = seal(c.tip.Hash, tree, draft.Message, edits)
	commit, err := built.commit(draft)
	if err == nil {
		err = c.moveSide(ctx, branch, old, built.head, built.created)
	}
	return Side{Hash: commit.Hash, Parent: c.tip.Hash.String(), Time: draft.Time, tree: tree, Edits: edits}, err
}

// DeleteSide deletes a branch, if it is still at old.
func (c *Clone) DeleteSide(ctx context.Context, branch, old string) error {
	return c.moveSide(ctx, branch, old, plumbing.ZeroHash, memory.NewStorage())
}

func (c *Clone) moveSide(ctx context.Context, branch, old string, to plumbing.Hash, objects *memory.Storage) error {
	name := plumbing.NewBranchReferenceName(branch)
	if name == c.ref {
		return &git.RefusedError{Reason: "the base branch is never forced"}
	}
	if name.Validate() != nil {
		return &git.RefusedError{Reason: branch + " is not a valid name for a branch"}
	}
	return c.update(ctx, &packp.Command{Name: name, Old: plumbing.NewHash(old), New: to}, objects)
}
