package repository

import (
	"slices"

	"github.com/pawl-dev/pawl/services/internal/config"
)

// standing is what is known of one repository when it is read as the root of a fleet.
type standing struct {
	target config.Target
	// names has the ids of the repositories that its sources name, directly or through each other.
	names []string
	// isBootstrapped is true if Flux is bootstrapped from the repository.
	isBootstrapped bool
	// hasClusterFolders is true if the repository has a folder named clusters.
	hasClusterFolders bool
	// isUnknown is true if the repository has never been read.
	isUnknown bool
}

func (s standing) id() string { return s.target.Repository.GetId() }

func (s standing) namesOther(other standing) bool { return slices.Contains(s.names, other.id()) }

// membership decides which repositories are roots, and which fleet each of the others belongs to. It has a standing
// for every target, in the order of the configuration.
type membership []standing

func (m membership) index(id string) int {
	return slices.IndexFunc(m, func(s standing) bool { return s.id() == id })
}

// mayBeRoot is false for a repository that --with has added, unless it names one of the others.
func (m membership) mayBeRoot(s standing) bool {
	return !s.target.IsGiven || slices.ContainsFunc(m, func(other standing) bool {
		return !other.target.IsGiven && s.namesOther(other)
	})
}

// absorbs reports whether b is to be read only as a part of a's fleet. Other people may own b, so nothing in its files
// takes it out of a fleet that is listed before it. Only the configuration does.
func (m membership) absorbs(a, b standing) bool {
	switch {
	case !a.namesOther(b) || !m.mayBeRoot(a) || b.target.IsRoot:
		return false
	case !m.mayBeRoot(b) || a.target.IsRoot:
		return true
	case m.index(a.id()) < m.index(b.id()):
		return !b.namesOther(a) || !a.yieldsTo(b)
	case b.namesOther(a):
		return b.yieldsTo(a)
	default:
		return !b.isBootstrapped
	}
}

// yieldsTo reports whether a repository is the member, if it and one that is listed later name each other.
func (s standing) yieldsTo(later standing) bool {
	return later.isBootstrapped && !s.isBootstrapped && !s.hasClusterFolders
}

// roots returns the repositories that no root absorbs. What a member names when it is read alone does not count,
// because its root may not allow that.
func (m membership) roots() membership {
	var roots membership
	open := slices.DeleteFunc(slices.Clone(m), func(s standing) bool { return !m.mayBeRoot(s) })
	for len(open) > 0 {
		isFree := func(s standing) bool {
			return !slices.ContainsFunc(open, func(other standing) bool { return m.absorbs(other, s) })
		}
		// If none is free, they name each other in a cycle, and the first is taken.
		root := open[max(0, slices.IndexFunc(open, isFree))]
		roots = append(roots, root)
		open = slices.DeleteFunc(open, func(s standing) bool { return s.id() == root.id() || m.absorbs(root, s) })
	}
	return roots
}

func (m membership) isRoot(s standing) bool { return m.roots().index(s.id()) >= 0 }

// rootsNaming returns the roots whose fleets have a repository as a member.
func (m membership) rootsNaming(s standing) []standing {
	isOther := func(root standing) bool { return !root.namesOther(s) || !m.isRoot(root) }
	return slices.DeleteFunc(slices.Clone(m), isOther)
}

// rootOf returns the root of the fleet that decides a repository, which may be the repository itself.
func (m membership) rootOf(s standing) standing {
	if m.isRoot(s) {
		return s
	}
	if roots := m.rootsNaming(s); len(roots) > 0 {
		return roots[0]
	}
	if s.target.IsGiven && !m[0].target.IsGiven {
		return m.rootOf(m[0])
	}
	return s
}

// sharedWith returns the names of the roots, other than root, whose clusters a member feeds.
func (m membership) sharedWith(root, member standing) []string {
	var names []string
	if member.isBootstrapped || m.isRoot(member) {
		names = append(names, member.target.Repository.GetName())
	}
	for _, other := range m.rootsNaming(member) {
		if other.id() != root.id() {
			names = append(names, other.target.Repository.GetName())
		}
	}
	return names
}

// unknownBefore returns a repository that is listed before s and has never been read, so that it may be the root of s.
func (m membership) unknownBefore(s standing) (standing, bool) {
	for _, other := range m[:m.index(s.id())] {
		if other.isUnknown && !other.target.IsGiven {
			return other, true
		}
	}
	return standing{}, false
}
