// Package release defines a resolved Release: one chart as one cluster gets it, followed to the field that holds its
// version and with its values merged. Packages images, pin and inventory work on Releases, and do not read the
// manifests that define them.
//
// The packages below this one find the releases:
//
//   - layout finds a repository's clusters.
//   - gitops follows Flux Kustomizations and Argo CD Applications, and gives each cluster its objects.
//   - operator works out the objects that Flux Operator makes from FluxInstances and ResourceSets.
//   - helmrelease resolves the HelmReleases among those objects into Releases.
//   - argocd resolves the charts of Applications into Releases. The packages below it hold Argo CD's rules.
//   - umbrella adds a Release for each dependency of a chart that is in git, whichever tool deploys the chart.
//   - values merges values, in the order of Flux or in that of Helm's command line.
//   - fluxv1 holds the formats of Flux v1 and its Helm Operator.
//
// Code outside these packages does not ask which tool deploys a release. If it needs to know something that differs
// between the tools, Release gets a field that each resolver fills.
//
// To add a kind of release:
//
//  1. Add its Kind in gitops/kind.go, so that the fleet keeps its objects. List the kind in gitops/cluster.go, which
//     reports duplicates, and in layout, which compares what folders deploy.
//  2. Write a package beside helmrelease and argocd that turns a fleet's objects into Releases, and call it from
//     resolveReleases in package inventory.
//  3. Add the kind to versionPathKinds in package pin, so that an edit of a pin may change such an object, and to
//     mayHoldPins in package origin, so that an invalid file of that kind counts as hiding pins.
//  4. Add the kind to chartKinds in package history/outline, so that its rollbacks are found without a build of every
//     commit. Extend the generator of package history's property test, which checks that.
package release

import (
	"cmp"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/releasename"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// Release is a release that has been followed to its chart, its version field and its values.
type Release struct {
	// Message is the release as the inventory lists it. Later steps fill in more of its fields.
	Message *pawlv1.Release
	// Objects holds the object that defines the release, and then each object that it led to.
	Objects []*gitops.Object

	// VersionObject is the object that has the version field, or that would have it.
	VersionObject *gitops.Object
	// ChartSpec is the part of VersionObject that says which chart is meant.
	ChartSpec *yamltree.Node
	// Version and Digest are fields of VersionObject. Each is nil if it is not set.
	Version, Digest *yamltree.Node
	// External says what fixes the version instead of a field that Pawl could edit. It is usually empty.
	External string
	// SplitByHand says how a person separates clusters that share the version, if no edit by Pawl can.
	SplitByHand string

	// VerificationSecretName names the Secret with which Flux verifies the chart's signature, if there is one.
	VerificationSecretName string
	// VerificationSecret is that Secret, or the object that makes it. It is nil if git has neither.
	VerificationSecret *gitops.Object

	// Git is set for a chart that is a folder of a repository, rather than a published archive.
	Git *GitChart
	// LocalChart has the chart's files if they are in this repository. Otherwise its View is nil.
	LocalChart Chart
	// LocalChartFiles are the repository's files in the archive that was stored of LocalChart, if any.
	LocalChartFiles []string
	// Umbrella is set if LocalChart has dependencies to download, and for the release of each of those dependencies.
	Umbrella *Umbrella
	// ValuesFiles name the files that replace the chart's values.yaml.
	ValuesFiles []*yamltree.Node
	// IgnoresMissingValuesFiles is true if ValuesFiles need not exist.
	IgnoresMissingValuesFiles bool

	// Values are the values that the release gives its chart.
	Values values.Effective
	// ValuesWithChart is set if Values lacks files that are beside or inside a chart which is not in this repository.
	// It merges the values again, given that chart. If the chart's View is nil, whyUnreadable says why.
	ValuesWithChart func(chart Chart, whyUnreadable error) values.Effective
	// AllValues are Values merged over the defaults of LocalChart, if there is such a chart.
	AllValues *yamltree.Node
	// Carriers says where an edit can change Values.
	Carriers Carriers
	// RenderInput is what the release contributes to a render of its chart.
	RenderInput *pawlv1.RenderInput

	// movingValues are the values that change with a pin, by their path.
	movingValues map[string]*pawlv1.MovingValue
	// tokens has the current text behind each token in movingValues.
	tokens map[string]string
}

// Object returns the object that defines the release.
func (r *Release) Object() *gitops.Object { return r.Objects[0] }

// FullName is unique in a fleet. It includes the hub, if there is one, because a release that a hub applies may have
// the same namespace and name as one of the cluster's own.
func (r *Release) FullName() string {
	name := path.Join(r.Message.GetCluster(), r.Message.GetNamespace(), r.Message.GetName())
	if home := r.Object().Unit.Cluster.Name; home != r.Message.GetCluster() {
		return name + " from " + home
	}
	return name
}

// IsNamed reports whether the release has a name, given as NAME or NAMESPACE/NAME.
func (r *Release) IsNamed(name string) bool {
	return releasename.Means(name, r.Message)
}

// MarkUnresolved records why the release cannot be followed to a source. The first reason is kept.
func (r *Release) MarkUnresolved(reason *pawlv1.Problem) {
	r.Message.Unresolved = cmp.Or(r.Message.GetUnresolved(), reason)
}

// ChartPolicy returns the value of the release's strongest pawl.dev/chart annotation, or "".
func (r *Release) ChartPolicy() string {
	for _, annotation := range slices.Backward(r.Message.GetAnnotations()) {
		if annotation.GetKey() == policy.ChartAnnotation {
			return annotation.GetValue()
		}
	}
	return ""
}

// Compare orders releases by cluster, namespace and name.
func Compare(a, b *Release) int {
	return cmp.Or(
		cmp.Compare(a.Message.GetCluster(), b.Message.GetCluster()),
		cmp.Compare(a.Message.GetNamespace(), b.Message.GetNamespace()),
		cmp.Compare(a.Message.GetName(), b.Message.GetName()),
	)
}
