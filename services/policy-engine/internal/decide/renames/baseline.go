// Package renames keeps a suspension on its releases when they, or their cluster, are given another name.
//
// Git does not record renames. So a suspension keeps a baseline of the fleet as it was, and also holds whatever
// has appeared since that may be a copy of what it covers, or the same thing under another name.
package renames

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/releasename"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Object is a release or a workload in one cluster.
type Object struct{ Cluster, Namespace, Name string }

func objectOf(ref *pawlv1.ReleaseRef) Object {
	return Object{Cluster: ref.GetCluster(), Namespace: ref.GetNamespace(), Name: ref.GetName()}
}

func (o Object) fullName() string { return o.Namespace + "/" + o.Name }

// contentOf returns the part of an object that a rename does not change: a release's chart, or a workload's image.
func contentOf(ref *pawlv1.ReleaseRef) string { return cmp.Or(ref.GetChart(), ref.GetImage()) }

// Refs lists an inventory's releases, and the images of its workloads.
func Refs(inventory *pawlv1.Inventory) []*pawlv1.ReleaseRef {
	refs := lists.Map(inventory.GetReleases(), func(r *pawlv1.Release) *pawlv1.ReleaseRef {
		return &pawlv1.ReleaseRef{
			Cluster:    r.GetCluster(),
			Namespace:  r.GetNamespace(),
			Name:       r.GetName(),
			Chart:      r.GetChart(),
			CommonName: r.GetCommonName(),
		}
	})
	for _, image := range inventory.GetImages() {
		if image.Release == nil {
			refs = append(refs, &pawlv1.ReleaseRef{
				Cluster:   image.GetCluster(),
				Namespace: image.GetNamespace(),
				Name:      image.GetName(),
				Image:     image.GetRepository(),
			})
		}
	}
	return refs
}

// Covers reports whether a scope names a release or a workload.
func Covers(scope *pawlv1.Scope, ref *pawlv1.ReleaseRef) bool {
	isNamed := scope.GetRelease() == "" || releasename.Means(scope.GetRelease(), ref)
	return isNamed && slices.Contains([]string{"", ref.GetCluster()}, scope.GetCluster())
}

// coveredObjects returns the objects of a fleet that a scope names.
func coveredObjects(scope *pawlv1.Scope, fleet []*pawlv1.ReleaseRef) map[Object]bool {
	covered := map[Object]bool{}
	for _, ref := range fleet {
		if Covers(scope, ref) {
			covered[objectOf(ref)] = true
		}
	}
	return covered
}

// CoversAny reports whether a scope names anything in a fleet.
func CoversAny(scope *pawlv1.Scope, fleet []*pawlv1.ReleaseRef) bool {
	return slices.ContainsFunc(fleet, func(ref *pawlv1.ReleaseRef) bool { return Covers(scope, ref) })
}

// NewBaseline records as much of a fleet as is needed to follow what a scope covers in it.
func NewBaseline(scope *pawlv1.Scope, fleet []*pawlv1.ReleaseRef) *pawlv1.Baseline {
	baseline := &pawlv1.Baseline{Clusters: clusterDigests(fleet)}
	if scope.GetRelease() == "" {
		return baseline
	}
	// isCovered has every chart and image of the fleet, and says whether the scope covers an object that uses it.
	isCovered := map[string]bool{}
	for _, ref := range fleet {
		content := contentOf(ref)
		isCovered[content] = isCovered[content] || Covers(scope, ref)
	}
	baseline.Contents = slices.Sorted(maps.Keys(isCovered))

	type use struct {
		object  Object
		content string
	}
	seen := map[use]bool{}
	for _, ref := range fleet {
		key := use{object: objectOf(ref), content: contentOf(ref)}
		if isCovered[key.content] && !seen[key] {
			seen[key] = true
			baseline.Releases = append(baseline.Releases, minimalRef(ref))
		}
	}
	return baseline
}

// minimalRef returns a copy of a reference with only the fields that objectOf and contentOf read.
func minimalRef(ref *pawlv1.ReleaseRef) *pawlv1.ReleaseRef {
	minimal := &pawlv1.ReleaseRef{
		Cluster:    ref.GetCluster(),
		Namespace:  ref.GetNamespace(),
		Name:       ref.GetName(),
		CommonName: ref.GetCommonName(),
		Chart:      ref.GetChart(),
	}
	if minimal.GetChart() == "" {
		minimal.Image = ref.GetImage()
	}
	return minimal
}

// clusterDigests returns, for each cluster that has releases or workloads, a digest of their names.
func clusterDigests(fleet []*pawlv1.ReleaseRef) map[string]string {
	names := map[string][]string{}
	for _, ref := range fleet {
		names[ref.GetCluster()] = append(names[ref.GetCluster()], objectOf(ref).fullName())
	}
	digests := map[string]string{}
	for cluster, clusterNames := range names {
		digests[cluster] = text.HashID(lists.Set(clusterNames)...)
	}
	return digests
}
