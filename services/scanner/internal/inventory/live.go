package inventory

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Observed is a cluster of Pawl's configuration, and what it has last reported.
type Observed struct {
	Watch pawlv1.Watch
	// Contents is nil, and Blob is empty, until the cluster has reported.
	Contents *pawlv1.ClusterContents
	Blob     string
	// IsGoverned is true if the cluster's releases that are not in git belong to this repository's inventory.
	IsGoverned bool
	// TakesUpdates is true if git-committer may patch such releases in the cluster.
	TakesUpdates bool
	// IsExpected is true if no other repository could have the cluster.
	IsExpected bool
}

// Observe sets what later readings know of clusters, by name.
func (r *Reader) Observe(clusters map[string]Observed) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.observed = clusters
}

// VariablesKey changes when the observed clusters' variables or registered clusters do. Those may affect the build of
// any commit.
func (r *Reader) VariablesKey() string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(r.observed)) {
		// Flux's version decides what becomes of a variable that is not set.
		if version := minorFluxVersion(r.observed[name].Contents.GetFluxVersion()); version != "" {
			parts = append(parts, name, version)
		}
		// Argo CD's version decides the namespace of an entry of helmCharts.
		if version := r.observed[name].Contents.GetArgoCdVersion(); version != "" {
			parts = append(parts, name, "Argo CD "+version)
		}
		for _, destination := range r.observed[name].destinations() {
			parts = append(parts, name, fmt.Sprintf("%q", destination))
		}
		for _, input := range r.observed[name].Contents.GetInputs() {
			for _, content := range input.GetTexts() {
				if content.GetUse() == pawlv1.KeyUse_KEY_USE_VARIABLE && !input.GetSecret() {
					parts = append(parts, name, input.GetName(), content.GetKey(), string(content.GetText()))
				}
			}
		}
	}
	return text.HashID(parts...)
}

func everyCluster(string) bool { return true }

// liveClusters returns the inputs of some observed clusters, with the objects that objectsOf selects.
func (r *Reader) liveClusters(
	isSelected func(cluster string) bool, objectsOf func(Observed) []*pawlv1.LiveObject,
) map[string]*gitops.Live {
	clusters := map[string]*gitops.Live{}
	for name, cluster := range r.observed {
		if !isSelected(name) {
			continue
		}
		clusters[name] = gitops.NewLive(&r.files, name, cluster.Contents.GetInputs(), objectsOf(cluster))
		clusters[name].Destinations = cluster.destinations()
	}
	return clusters
}

// destinations returns the clusters that are registered with the cluster's Argo CD.
func (o Observed) destinations() []gitops.ReportedDestination {
	return lists.Map(o.Contents.GetRegisteredClusters(), func(c *pawlv1.RegisteredCluster) gitops.ReportedDestination {
		return gitops.ReportedDestination{
			Name:        c.GetName(),
			Server:      c.GetServer(),
			Project:     c.GetProject(),
			Labels:      c.GetLabels(),
			Annotations: c.GetAnnotations(),
		}
	})
}

// objectsToList returns the objects of a cluster that join the inventory if git lacks them.
func (r *Reader) objectsToList(cluster Observed) []*pawlv1.LiveObject {
	if !cluster.IsGoverned || r.PlansAdoption {
		return nil
	}
	if cluster.TakesUpdates {
		return cluster.Contents.GetObjects()
	}
	// Without write.updates, a release is listed only if it asks for direct updates, so that Pawl can say why it
	// gets none.
	return slices.DeleteFunc(slices.Clone(cluster.Contents.GetObjects()), func(object *pawlv1.LiveObject) bool {
		return gitops.Kind(object.GetKind()) == gitops.HelmRelease && !object.GetAsks()
	})
}

// noObjects is the selection for an old tree, which says nothing about the releases that a cluster has today.
func noObjects(Observed) []*pawlv1.LiveObject { return nil }

func (r *Reader) mayWriteTo(cluster string) bool { return r.observed[cluster].TakesUpdates }

// addTo adds what a cluster says of itself to its description. A Kubernetes version in pawl.yaml takes precedence.
func (o Observed) addTo(cluster *pawlv1.Cluster) {
	cluster.Watch = o.Watch
	cluster.ContentsBlob = o.Blob
	version, err := kubeversion.ParseVersion(o.Contents.GetKubeVersion())
	if err != nil {
		return
	}
	builtIn := version.APIs()
	cluster.ApiVersions = slices.DeleteFunc(slices.Clone(o.Contents.GetApiVersions()), func(api string) bool {
		_, isBuiltIn := slices.BinarySearch(builtIn, api)
		return isBuiltIn
	})
	if cluster.GetKubeVersion() == "" {
		cluster.KubeVersion = version.Full
	}
}

// reportUnknownObservedClusters catches a misspelt name in the configuration, which would leave a cluster unobserved.
func (b *builder) reportUnknownObservedClusters() {
	if len(b.reader.observed) == 0 || b.selection.role == asBatch {
		return
	}
	built := lists.Map(b.fleet.Clusters, func(c *gitops.Cluster) string { return c.Name })
	known := lists.Set(slices.Concat(b.listedClusters(), built, b.selection.keptClusters))
	for name, cluster := range b.reader.observed {
		mustBeInGit := cluster.IsExpected && !cluster.TakesUpdates
		_, isKnown := slices.BinarySearch(known, name)
		if !mustBeInGit || isKnown || b.policy.Ignores(name) {
			continue
		}
		message := fmt.Sprintf("the configuration has a cluster %q, and the repository has none of that name; %s",
			name, text.Suggest(name, known))
		b.report.Add(problem.Warning(problem.At(observation.Path(name, "", "", ""), 1), message))
	}
}
