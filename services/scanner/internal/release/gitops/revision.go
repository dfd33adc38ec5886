package gitops

import (
	"cmp"
	"slices"
	"strings"
)

// followsSeveralBranches reports whether a checkout's clusters follow different branches. A checkout stands for
// whichever branch it will be merged into, so it is then not known which of the clusters its commits reach.
func (f *Fleet) followsSeveralBranches() bool {
	branches := map[string]bool{}
	for _, u := range f.Units {
		if u.assumedBranch != "" && f.Includes(u) {
			branches[u.assumedBranch] = true
		}
	}
	return len(branches) > 1
}

// OtherRevision names what a unit, or a Kustomization that leads to it, is built from instead of the branch being
// read. It returns "" if a commit to the branch being read reaches the unit's cluster.
func (f *Fleet) OtherRevision(u *Unit) string {
	for ; u != nil; u = u.Parent {
		if u.Revision != "" {
			return u.Revision
		}
		if u.assumedBranch != "" && f.hasSeveralBranches {
			return "branch " + u.assumedBranch + ", unlike other clusters"
		}
		if branch := f.otherMemberBranch(u); branch != "" {
			return branch
		}
	}
	return ""
}

// otherRevision names what a GitRepository follows, or returns "" if that may be the branch being read.
func (b *fleetBuilder) otherRevision(repository *Object) string {
	if repository == nil || repository.ID.Kind != GitRepository {
		return ""
	}
	branch := followedBranch(repository)
	switch {
	case branch == "":
		return "a tag or a commit"
	case branch == b.Branch:
		return ""
	case b.Branch == "" && !b.isSiblingBranch(branch):
		return ""
	default:
		return "branch " + branch
	}
}

// isSiblingBranch reports whether Pawl reads a branch separately. A sibling that is configured without a branch is
// taken to be on main or master.
func (b *fleetBuilder) isSiblingBranch(branch string) bool {
	if slices.Contains(b.Siblings, branch) {
		return true
	}
	isUsualDefault := branch == "main" || branch == "master"
	return isUsualDefault && slices.Contains(b.Siblings, "")
}

// followedBranch returns the branch that a GitRepository follows, or "" if it follows a tag, a range or a commit.
func followedBranch(repository *Object) string {
	ref := repository.Spec("ref")
	if branch, isBranch := strings.CutPrefix(ref.Text("name"), "refs/heads/"); isBranch && ref.Text("commit") == "" {
		return branch
	}
	if ref.Text("commit")+ref.Text("name")+ref.Text("semver")+ref.Text("tag") != "" {
		return ""
	}
	return cmp.Or(ref.Text("branch"), "master")
}
