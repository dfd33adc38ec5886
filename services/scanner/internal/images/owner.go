package images

import (
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Owner is a release or a workload, as something that has images. Every object other than a release counts as a
// workload.
type Owner struct {
	Object      *gitops.Object
	Annotations []*pawlv1.Annotation
	// Release is nil for a workload.
	Release *release.Release
	// ReleaseIndex is the release's place among the fleet's releases.
	ReleaseIndex int
}

// ReleaseOwners returns an owner for each release. The images of an umbrella chart's dependencies are the parent's.
func ReleaseOwners(releases []*release.Release) []*Owner {
	owners := make([]*Owner, 0, len(releases))
	for i, r := range releases {
		if r.IsDependency() {
			continue
		}
		owner := &Owner{Object: r.Object(), Annotations: r.Message.GetAnnotations(), Release: r, ReleaseIndex: i}
		owners = append(owners, owner)
	}
	return owners
}

// WorkloadOwners returns an owner for each of a fleet's objects, other than its releases.
func WorkloadOwners(fleet *gitops.Fleet) []*Owner {
	var owners []*Owner
	for _, cluster := range fleet.Clusters {
		for _, o := range cluster.Objects {
			if fleet.Includes(o.Unit) && o.ID.Kind != gitops.HelmRelease && o.ID.Kind != gitops.KustomizeChart {
				owners = append(owners, &Owner{Object: o, Annotations: release.InheritedAnnotations(o)})
			}
		}
	}
	return owners
}

// Tree returns where to look for the owner's images. It returns nil for the GitOps tools' own objects and for
// CustomResourceDefinitions, which may name images but run none.
func (w *Owner) Tree() *Tree {
	o := w.Object
	if w.Release != nil {
		return &Tree{
			Root:          w.Release.AllValues,
			Inline:        o.Spec("values"),
			PostRenderers: w.Release.PostRenderers(),
			AsWritten:     o.AsWritten,
		}
	}
	if release.OnlyDescribesImages(o) {
		return nil
	}
	kindAndAPI := o.Text("kind") + "." + o.Text("apiVersion")
	if strings.Contains(kindAndAPI, ".fluxcd.io") || strings.Contains(kindAndAPI, "CustomResourceDefinition.") {
		return nil
	}
	return &Tree{Root: o.Node, IsObject: true, AsWritten: o.AsWritten}
}

// Cluster returns the name of the cluster that runs the owner's images.
func (w *Owner) Cluster() string {
	if w.Release != nil {
		return w.Release.Message.GetCluster()
	}
	return w.Object.Unit.Cluster.Name
}

// Name returns the name of the release or the workload.
func (w *Owner) Name() string {
	if w.Release != nil {
		return w.Release.Message.GetName()
	}
	return w.Object.ID.Name
}

// ReleaseKey returns the release key of the image in one of the owner's fields. The key is stored, so its parts must
// not change.
func (w *Owner) ReleaseKey(fieldID string) string {
	if w.Release != nil {
		return text.HashID(w.Release.Message.GetLineage(), fieldID)
	}
	return text.HashID(w.Object.Text("kind"), w.Object.NamespaceOrDefault(), w.Object.ID.Name, fieldID)
}
