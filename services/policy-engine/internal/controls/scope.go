package controls

import (
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// AllRepositories is the repository id that stands for every repository.
const AllRepositories = ""

// RepositoriesOverlap reports whether two repository ids, each of which may be AllRepositories, share a repository.
func RepositoriesOverlap(a, b string) bool {
	return a == AllRepositories || b == AllRepositories || a == b
}

// IsNarrow reports whether a scope names a cluster or a release, and so covers less than a whole repository.
func IsNarrow(scope *pawlv1.Scope) bool {
	return scope.GetRelease() != "" || scope.GetCluster() != ""
}

// IsInRepository reports whether outer covers the repository of inner.
func IsInRepository(inner, outer *pawlv1.Scope) bool {
	return outer.GetRepositoryId() == AllRepositories || outer.GetRepositoryId() == inner.GetRepositoryId()
}

// IsEndedBy reports whether a resume or a revocation for the scope ending applies to a control for the scope. Both
// scopes must name the same release and cluster, except that a release without a cluster stands for that release in
// every cluster. So a wide resume does not end a narrow suspension that was made for a reason of its own.
func IsEndedBy(scope, ending *pawlv1.Scope) bool {
	if !IsInRepository(scope, ending) || !IsSameRelease(scope, ending) {
		return false
	}
	isForEveryCluster := ending.GetRelease() != "" && ending.GetCluster() == ""
	return isForEveryCluster || scope.GetCluster() == ending.GetCluster()
}

// IsSameRelease reports whether two scopes name the same release, or both name none. NAME and NAMESPACE/NAME count as
// the same release.
func IsSameRelease(one, other *pawlv1.Scope) bool {
	a := one.GetRelease()
	b := other.GetRelease()
	if a == "" || b == "" {
		return a == b
	}
	return a == b || strings.HasSuffix(a, "/"+b) || strings.HasSuffix(b, "/"+a)
}
