package bare

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// At implements repo.Branch.
func (c *Clone) At(ctx context.Context, revision git.Revision) (git.Tree, error) {
	c.pick = func(refs *packp.AdvRefs) (plumbing.ReferenceName, plumbing.Hash, error) {
		return pickRevision(refs, revision)
	}
	if revision.Commit == "" {
		return c.Tip(ctx)
	}
	// Not every server hands out a commit by its hash, so it is looked for in the branch's history.
	commit, err := object.GetCommit(c.storage, plumbing.NewHash(revision.Commit))
	if err != nil {
		err = c.discard()
		if err == nil {
			err = c.sync(ctx, wholeHistory)
		}
		if err != nil {
			return nil, err
		}
		commit, err = object.GetCommit(c.storage, plumbing.NewHash(revision.Commit))
		if err != nil {
			return nil, fmt.Errorf("commit %s is not in the history of %s", revision.Commit, c.ref.Short())
		}
	}
	return &tree{clone: c, commit: commit}, nil
}

func pickRevision(refs *packp.AdvRefs, revision git.Revision) (plumbing.ReferenceName, plumbing.Hash, error) {
	name := revision.Name
	if revision.Range != "" {
		constraints, err := semver.NewConstraint(revision.Range)
		if err != nil {
			return "", plumbing.ZeroHash, fmt.Errorf("%q is not a range", revision.Range)
		}
		name = highestTag(refs, constraints)
		if name == "" {
			return "", plumbing.ZeroHash, fmt.Errorf("no tag is within %s", revision.Range)
		}
	}
	if name == "" {
		return pickBranch(refs, "")
	}
	for _, prefix := range []string{"", "refs/heads/", "refs/tags/"} {
		if hash, exists := refs.References[prefix+name]; exists {
			return plumbing.ReferenceName(prefix + name), hash, nil
		}
	}
	return "", plumbing.ZeroHash, fmt.Errorf("there is no branch or tag %q", name)
}

func highestTag(refs *packp.AdvRefs, constraints *semver.Constraints) (name string) {
	var highest *semver.Version
	for _, ref := range slices.Sorted(maps.Keys(refs.References)) {
		tag, isTag := strings.CutPrefix(ref, "refs/tags/")
		if number, err := semver.NewVersion(tag); isTag && err == nil && constraints.Check(number) && (highest == nil || number.GreaterThan(highest)) {
			name = ref
			highest = number
		}
	}
	return name
}

// commitAt looks through an annotated tag.
func (c *Clone) commitAt(hash plumbing.Hash) (*object.Commit, error) {
	if tag, err := object.GetTag(c.storage, hash); err == nil {
		return tag.Commit()
	}
	return object.GetCommit(c.storage, hash)
}
