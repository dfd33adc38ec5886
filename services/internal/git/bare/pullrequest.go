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

// sealPrefix starts the last trailer of a commit on a pull request's branch. The seal is a hash of the commit's parent,
// tree and message, so any change that a person makes to the branch breaks the seal, including an amend.
const sealPrefix = "Pawl-Seal: "

// BranchTip is the commit at the tip of a pull request's branch.
type BranchTip struct {
	Hash string
	Time time.Time
	// Parent and Edits are set only if the commit's seal is intact, which means that the branch is as Pawl pushed it.
	Parent string
	// Edits is the id of the commit's edits, as given when the commit was pushed.
	Edits string

	tree plumbing.Hash
}

// sealMessage returns message with the seal's trailer appended.
func sealMessage(parent, tree plumbing.Hash, message, edits string) string {
	return message + sealPrefix + edits + " " + text.HashID(parent.String(), tree.String(), message, edits) + "\n"
}

// readSeal returns the id of the edits in a commit's seal, and whether the commit has an intact seal.
func readSeal(commit *object.Commit) (edits string, isIntact bool) {
	start := strings.LastIndex(commit.Message, sealPrefix)
	if start < 0 || len(commit.ParentHashes) != 1 {
		return "", false
	}
	edits, _, _ = strings.Cut(commit.Message[start+len(sealPrefix):], " ")
	resealed := sealMessage(commit.ParentHashes[0], commit.TreeHash, commit.Message[:start], edits)
	return edits, resealed == commit.Message
}

// BranchHash returns the hash that a branch had on the server at the last fetch, or "" if the branch did not exist.
func (c *Clone) BranchHash(branch string) string {
	if hash, exists := c.remoteRefs[plumbing.NewBranchReferenceName(branch).String()]; exists {
		return hash.String()
	}
	return ""
}

// ReadBranchTip reads the commit at the tip of a pull request's branch, given the commit's hash. If the commit has to
// be fetched, the clone does not keep it.
func (c *Clone) ReadBranchTip(ctx context.Context, hash string) (BranchTip, error) {
	commit, err := object.GetCommit(c.storage, plumbing.NewHash(hash))
	if err != nil {
		commit, err = c.fetchCommit(ctx, plumbing.NewHash(hash))
		if err != nil {
			return BranchTip{}, err
		}
	}
	branchTip := BranchTip{Hash: hash, Time: commit.Committer.When, tree: commit.TreeHash}
	if edits, isIntact := readSeal(commit); isIntact {
		branchTip.Parent = commit.ParentHashes[0].String()
		branchTip.Edits = edits
	}
	return branchTip, nil
}

// fetchCommit fetches a commit into memory. It does not tell the server that the clone is shallow, so that the server
// leaves out the whole history of the base branch.
func (c *Clone) fetchCommit(ctx context.Context, hash plumbing.Hash) (*object.Commit, error) {
	conn, err := connect(ctx, c.remote, transport.Transport.NewUploadPackSession)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.session.Close() }()
	request := packp.NewUploadPackRequestFromCapabilities(conn.refs.Capabilities)
	request.Wants = []plumbing.Hash{hash}
	request.Haves = []plumbing.Hash{c.tip.Hash}
	objects := memory.NewStorage()
	if err := fetchPack(ctx, conn.session, request, objects); err != nil {
		return nil, explainError(err)
	}
	commit, err := object.GetCommit(objects, hash)
	if !errors.Is(err, plumbing.ErrObjectNotFound) {
		return commit, err
	}
	// The server left the commit out, so the commit has been merged into the base branch.
	if err := c.deepen(ctx); err != nil {
		return nil, err
	}
	return object.GetCommit(c.storage, hash)
}

// LooksMerged reports whether the base branch's tip looks like a forge's merge of a pull request, given the tip of
// the pull request's branch and the pull request's number.
func (c *Clone) LooksMerged(branchTip BranchTip, number int) bool {
	hash := plumbing.NewHash(branchTip.Hash)
	isFastForward := c.tip.Hash == hash
	isMergeCommit := slices.Contains(c.tip.ParentHashes, hash)
	isRebasedCopy := branchTip.Edits != "" && strings.Contains(c.tip.Message, sealPrefix+branchTip.Edits)
	if isFastForward || isMergeCommit || isRebasedCopy {
		return true
	}
	// A squashed commit names its pull request as #NUMBER, or on GitLab as !NUMBER.
	return regexp.MustCompile(fmt.Sprintf(`[#!]%d\b`, number)).MatchString(c.tip.Message)
}

// ChangesOnly reports whether a commit's tree is its parent's tree with exactly these files replaced. The seal does
// not prove that, because anybody who may push to the branch can compute a seal. Call Contains for the parent first,
// so that the clone has the parent.
func (c *Clone) ChangesOnly(branchTip BranchTip, files map[string][]byte) bool {
	parent, err := object.GetCommit(c.storage, plumbing.NewHash(branchTip.Parent))
	if err != nil {
		return false
	}
	builder := &commitBuilder{existing: c.storage, created: memory.NewStorage()}
	tree, err := builder.replaceFiles(parent.TreeHash, files)
	return err == nil && tree == branchTip.tree
}

// PushBranch replaces a pull request's branch with one sealed commit on top of the base branch's tip, if the branch is
// still at the hash old. An empty old means that the branch must not exist. edits is an id with no spaces.
func (c *Clone) PushBranch(ctx context.Context, branch, old string, draft git.Draft, edits string) (BranchTip, error) {
	builder, err := c.newBuilder()
	if err != nil {
		return BranchTip{}, err
	}
	tree, err := builder.replaceFiles(c.tip.TreeHash, draft.Files)
	if err != nil {
		return BranchTip{}, err
	}
	draft.Message = sealMessage(c.tip.Hash, tree, draft.Message, edits)
	commit, err := builder.commit(draft)
	if err == nil {
		err = c.forceBranch(ctx, branch, old, builder.head, builder.created)
	}
	return BranchTip{Hash: commit.Hash, Parent: c.tip.Hash.String(), Time: draft.Time, Edits: edits, tree: tree}, err
}

// DeleteBranch deletes a pull request's branch, if the branch is still at the hash old.
func (c *Clone) DeleteBranch(ctx context.Context, branch, old string) error {
	return c.forceBranch(ctx, branch, old, plumbing.ZeroHash, memory.NewStorage())
}

// forceBranch moves a branch other than the base branch from old to any commit. The zero hash deletes the branch.
func (c *Clone) forceBranch(ctx context.Context, branch, old string, to plumbing.Hash, objects *memory.Storage) error {
	name := plumbing.NewBranchReferenceName(branch)
	if name == c.ref {
		return &git.RefusedError{Reason: "the base branch is never forced"}
	}
	if name.Validate() != nil {
		return &git.RefusedError{Reason: branch + " is not a valid name for a branch"}
	}
	return c.updateRef(ctx, &packp.Command{Name: name, Old: plumbing.NewHash(old), New: to}, objects)
}
