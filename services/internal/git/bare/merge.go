package bare

import (
	"context"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// MergeSides is the files of the three commits of a merge.
type MergeSides struct{ Ancestor, Base, Head git.Tree }

// FetchMergeSides returns a merge's base revision, its commit and their merge base. It writes nothing to the server.
// The merge base may be any commit of the base branch, so the clone gets the whole history. Do not call Tip on a clone
// that is used for merges, because Tip fetches only one commit into an empty clone.
//
// A git.UnmergeableError is final for the two commits. Any other error may be transient.
func (c *Clone) FetchMergeSides(ctx context.Context, merge *pawlv1.Merge) (MergeSides, error) {
	if err := c.fetch(ctx, wholeHistory); err != nil {
		return MergeSides{}, err
	}
	if err := c.fetchRef(ctx, merge.GetRef(), plumbing.NewHash(merge.GetCommit())); err != nil {
		return MergeSides{}, err
	}
	base, err := object.GetCommit(c.storage, plumbing.NewHash(merge.GetBaseRevision()))
	if err != nil {
		return MergeSides{}, fmt.Errorf("commit %s is not in the history of %s",
			text.ShortHash(merge.GetBaseRevision()), c.ref.Short())
	}
	head, err := object.GetCommit(c.storage, plumbing.NewHash(merge.GetCommit()))
	if err != nil {
		return MergeSides{}, c.discardDamaged(err)
	}
	ancestors, err := head.MergeBase(base)
	if err != nil {
		return MergeSides{}, c.discardDamaged(err)
	}
	if len(ancestors) != 1 {
		return MergeSides{}, &git.UnmergeableError{Reason: "the two branches have no single merge base"}
	}
	return MergeSides{
		Ancestor: &commitTree{clone: c, commit: ancestors[0]},
		Base:     &commitTree{clone: c, commit: base},
		Head:     &commitTree{clone: c, commit: head},
	}, nil
}

// fetchRef stores the commit at the tip of a ref in the clone, with its history, unless the clone has the commit.
func (c *Clone) fetchRef(ctx context.Context, ref string, commit plumbing.Hash) error {
	if _, err := object.GetCommit(c.storage, commit); err == nil {
		return nil
	}
	conn, err := connect(ctx, c.remote, transport.Transport.NewUploadPackSession)
	if err != nil {
		return err
	}
	defer func() { _ = conn.session.Close() }()
	if conn.refs.References[ref] != commit {
		return fmt.Errorf("%s is no longer at commit %s", ref, text.ShortHash(commit.String()))
	}
	request := packp.NewUploadPackRequestFromCapabilities(conn.refs.Capabilities)
	request.Wants = []plumbing.Hash{commit}
	request.Haves = []plumbing.Hash{c.tip.Hash}
	if err := fetchPack(ctx, conn.session, request, c.storage); err != nil {
		return explainError(err)
	}
	// With exclusive access the storage caches its list of packs, so it must be reopened to see the new pack.
	_ = c.storage.Close()
	c.openStorage()
	return nil
}
