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
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// At implements git.Branch.
func (c *Clone) At(ctx context.Context, revision git.Revision) (git.Tree, error) {
	c.revision = &revision
	if revision.Commit == "" {
		return c.Tip(ctx)
	}
	hash := plumbing.NewHash(revision.Commit)
	if commit, err := object.GetCommit(c.storage, hash); err == nil {
		return &commitTree{clone: c, commit: commit}, nil
	}
	// Not every server lets a client fetch a commit by its hash, so fetch the history that should contain the commit.
	if err := c.discard(); err != nil {
		return nil, err
	}
	if err := c.fetch(ctx, wholeHistory); err != nil {
		return nil, err
	}
	commit, err := object.GetCommit(c.storage, hash)
	if err != nil {
		return nil, fmt.Errorf("commit %s is not in the history of %s", revision.Commit, c.ref.Short())
	}
	return &commitTree{clone: c, commit: commit}, nil
}

// resolveRef returns the server's ref that the clone follows, and the hash that the ref points to.
func (c *Clone) resolveRef(refs *packp.AdvRefs) (plumbing.ReferenceName, plumbing.Hash, error) {
	if c.revision != nil {
		return resolveRevision(refs, *c.revision)
	}
	return resolveBranch(refs, c.branch)
}

// resolveBranch resolves a branch's name. The name "" stands for the server's default branch.
func resolveBranch(refs *packp.AdvRefs, name string) (plumbing.ReferenceName, plumbing.Hash, error) {
	const maxListed = 10
	var branches []string
	for ref := range refs.References {
		if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
			branches = append(branches, branch)
		}
	}
	slices.Sort(branches)
	if name == "" {
		name = defaultBranch(refs, branches)
	}
	if name == "" {
		return "", plumbing.ZeroHash, fmt.Errorf("the server names no default branch; choose one of %s with --branch",
			text.List(branches, maxListed))
	}
	if !slices.Contains(branches, name) {
		return "", plumbing.ZeroHash, fmt.Errorf("there is no branch %q; there is %s",
			name, text.List(branches, maxListed))
	}
	ref := plumbing.NewBranchReferenceName(name)
	return ref, refs.References[ref.String()], nil
}

// defaultBranch returns the branch that the server's HEAD names, or else the only branch, or else "".
func defaultBranch(refs *packp.AdvRefs, branches []string) string {
	for _, symref := range refs.Capabilities.Get(capability.SymRef) {
		if head, ok := strings.CutPrefix(symref, "HEAD:refs/heads/"); ok && slices.Contains(branches, head) {
			return head
		}
	}
	if len(branches) == 1 {
		return branches[0]
	}
	return ""
}

// resolveRevision resolves a revision's Range or Name. It ignores the revision's Commit.
func resolveRevision(refs *packp.AdvRefs, revision git.Revision) (plumbing.ReferenceName, plumbing.Hash, error) {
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
		return resolveBranch(refs, "")
	}
	for _, prefix := range []string{"", "refs/heads/", "refs/tags/"} {
		if hash, exists := refs.References[prefix+name]; exists {
			return plumbing.ReferenceName(prefix + name), hash, nil
		}
	}
	return "", plumbing.ZeroHash, fmt.Errorf("there is no branch or tag %q", name)
}

// highestTag returns the full ref of the highest tag that meets the constraints, or "" if there is none.
func highestTag(refs *packp.AdvRefs, constraints *semver.Constraints) string {
	var highestRef string
	var highest *semver.Version
	for _, ref := range slices.Sorted(maps.Keys(refs.References)) {
		tag, isTag := strings.CutPrefix(ref, "refs/tags/")
		if !isTag {
			continue
		}
		version, err := semver.NewVersion(tag)
		if err != nil || !constraints.Check(version) {
			continue
		}
		if highest == nil || version.GreaterThan(highest) {
			highestRef = ref
			highest = version
		}
	}
	return highestRef
}

// peelToCommit returns the commit with a hash, or the commit that the annotated tag with that hash points to.
func (c *Clone) peelToCommit(hash plumbing.Hash) (*object.Commit, error) {
	if tag, err := object.GetTag(c.storage, hash); err == nil {
		return tag.Commit()
	}
	return object.GetCommit(c.storage, hash)
}
