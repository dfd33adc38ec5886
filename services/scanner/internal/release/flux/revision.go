package flux

// compareBranches notes whether a checkout's clusters follow different branches. A checkout stands for whichever
// branch it will be merged into, so it is then not known which of the clusters its commits reach.
func (f *Fleet) compareBranches() {
	branches := map[string]bool{}
	for _, u := range f.Units {
		if u.branch != "" && f.Shows(u) {
			branches[u.branch] = true
		}
	}
	f.hasSeveralBranches = len(branches) > 1
}

// OtherRevision names what a unit, or a Kustomization that leads to it, is built from instead of the branch being
// read. It returns "" if a commit to that branch reaches the unit's cluster.
func (f *Fleet) OtherRevision(u *Unit) string {
	for ; u != nil; u = u.Parent {
		if u.Follows != "" {
			return u.Follows
		}
		if u.branch != "" && f.hasSeveralBranches {
			return "branch " + u.branch + ", unlike other clusters"
		}
	}
	return ""
}
