package bare

import (
	"context"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/storage/memory"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
)

// Claims implements git.Branch. It uses the refs that the last call to Tip listed.
func (c *Clone) Claims(context.Context) ([]*pawlv1.Claim, error) { return c.ClaimsOn(""), nil }

// ClaimsOn returns the claims that affect a fleet in folder, which is "" or ends in a slash.
func (c *Clone) ClaimsOn(folder string) []*pawlv1.Claim {
	refs := map[string]string{}
	for ref, hash := range c.remoteRefs {
		refs[ref] = hash.String()
	}
	place := claim.Place{Branch: c.ref.Short(), Folder: folder}
	return place.Find(refs)
}

// Claim implements git.Branch.
func (c *Clone) Claim(ctx context.Context, ours *pawlv1.Claim, replaced []*pawlv1.Claim, now time.Time) error {
	builder, err := c.newBuilder()
	if err != nil {
		return err
	}
	// The claim's commit has no parent, so that it does not keep alive commits that a force push has removed.
	emptyTree, err := builder.storeObject(plumbing.TreeObject, nil)
	if err != nil {
		return err
	}
	commit, err := builder.storeCommit(emptyTree, nil, claim.Message(), now)
	if err != nil {
		return err
	}
	ref := claim.Place{Branch: c.ref.Short()}.Ref(ours)
	command := &packp.Command{Name: plumbing.ReferenceName(ref), Old: c.remoteRefs[ref], New: commit}
	if err := c.updateRef(ctx, command, builder.created); err != nil {
		return err
	}
	for _, old := range replaced {
		if old.GetRef() == ref {
			continue
		}
		deletion := &packp.Command{Name: plumbing.ReferenceName(old.GetRef()), Old: plumbing.NewHash(old.GetCommit())}
		if err := c.updateRef(ctx, deletion, memory.NewStorage()); err != nil {
			return err
		}
	}
	return nil
}
