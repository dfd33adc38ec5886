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

func (c *Clone) place() claim.Place { return claim.Place{Branch: c.ref.Short()} }

// Claims implements repo.Branch, from the refs that the last Tip listed.
func (c *Clone) Claims(context.Context) ([]*pawlv1.Claim, error) { return c.ClaimsOn(""), nil }

// ClaimsOn returns the claims that concern a fleet in that folder, which is empty or ends in a slash.
func (c *Clone) ClaimsOn(folder string) []*pawlv1.Claim {
	refs := map[string]string{}
	for ref, hash := range c.refs {
		refs[ref] = hash.String()
	}
	place := c.place()
	place.Folder = folder
	return place.Find(refs)
}

// Claim implements repo.Branch.
func (c *Clone) Claim(ctx context.Context, own *pawlv1.Claim, replaced []*pawlv1.Claim, now time.Time) error {
	built, err := c.newBuilder()
	if err != nil {
		return err
	}
	// With no parent, the claim keeps no commit alive that a force push has removed.
	emptyTree, err := built.store(plumbing.TreeObject, nil)
	if err != nil {
		return err
	}
	commit, err := built.storeCommit(emptyTree, nil, claim.Message(), now)
	if err != nil {
		return err
	}
	ref := c.place().Ref(own)
	command := &packp.Command{Name: plumbing.ReferenceName(ref), Old: c.refs[ref], New: commit}
	if err := c.update(ctx, command, built.created); err != nil {
		return err
	}
	for _, old := range replaced {
		if old.GetRef() == ref {
			continue
		}
		deletion := &packp.Command{Name: plumbing.ReferenceName(old.GetRef()), Old: plumbing.NewHash(old.GetCommit())}
		if err := c.update(ctx, deletion, memory.NewStorage()); err != nil {
			return err
		}
	}
	return nil
}
