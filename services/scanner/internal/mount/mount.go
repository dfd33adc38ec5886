// Package mount joins the trees of a fleet's repositories into one tree. The root's files keep their paths, and each
// member's files get the paths that package repopath describes.
package mount

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Tree implements git.Tree for a fleet. Its revision and its branch are the root's.
type Tree struct {
	members *gitops.Members
	// parts is keyed by the member's name, which is "" for the root.
	parts map[string]git.Tree
}

// New returns the tree of a fleet. candidates are all the repositories that a source may name, and trees has the files
// of those that are mounted, by name. Without candidates, New returns root.
func New(root git.Tree, candidates []gitops.Member, trees map[string]git.Tree) git.Tree {
	if len(candidates) == 0 {
		return root
	}
	parts := map[string]git.Tree{"": root}
	candidates = slices.Clone(candidates)
	for i := range candidates {
		member := &candidates[i]
		tree := trees[member.Name]
		member.IsMounted = tree != nil
		if member.IsMounted {
			member.Revision = tree.Revision()
			member.Branch = tree.Branch()
			parts[member.Name] = tree
		}
	}
	return &Tree{members: gitops.NewMembers(candidates), parts: parts}
}

// MembersOf returns the repositories that the sources in a tree may name. It returns nil for a plain tree.
func MembersOf(tree git.Tree) *gitops.Members {
	if fleet, isFleet := tree.(*Tree); isFleet {
		return fleet.members
	}
	return nil
}

// Parts returns the tree of each repository in a tree, by the member's name. The root's name is "".
// The caller must not modify the result.
func Parts(tree git.Tree) map[string]git.Tree {
	if fleet, isFleet := tree.(*Tree); isFleet {
		return fleet.parts
	}
	return map[string]git.Tree{"": tree}
}

// Revision implements git.Tree.
func (t *Tree) Revision() string { return t.parts[""].Revision() }

// Branch implements git.Tree.
func (t *Tree) Branch() string { return t.parts[""].Branch() }

// Entries implements git.Tree. It leaves out a file of the root whose path would pass for a member's.
func (t *Tree) Entries() ([]git.Entry, error) {
	var all []git.Entry
	for name, part := range t.parts {
		entries, err := part.Entries()
		if err != nil {
			return nil, inMember(name, err)
		}
		for _, entry := range entries {
			entry.Path = repopath.Join(name, entry.Path)
			if repopath.Member(entry.Path) == name {
				all = append(all, entry)
			}
		}
	}
	slices.SortFunc(all, func(a, b git.Entry) int { return cmp.Compare(a.Path, b.Path) })
	return all, nil
}

// Read implements git.Tree.
func (t *Tree) Read(entry git.Entry) ([]byte, error) {
	var name string
	name, entry.Path = repopath.Split(entry.Path)
	content, err := t.parts[name].Read(entry)
	return content, inMember(name, err)
}

func inMember(name string, err error) error {
	if name == "" || err == nil {
		return err
	}
	return fmt.Errorf("in the repository %s: %w", name, err)
}
