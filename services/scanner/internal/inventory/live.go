package inventory

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// Observed is a cluster of the configuration, and what it has last reported.
type Observed struct {
	Watch pawlv1.Watch
	// Contents is nil, and Blob empty, until it has.
	Contents *pawlv1.ClusterContents
	Blob     string
	// IsGoverned is true if the releases that are not in git belong to this repository.
	IsGoverned bool
	// TakesUpdates is true if git-committer may patch those.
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

// VariablesKey changes with the clusters' variables, which may settle what any commit builds to.
func (r *Reader) VariablesKey() string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(r.observed)) {
		for _, input := range r.observed[name].Contents.GetInputs() {
			for _, text := range input.GetTexts() {
				if text.GetUse() == pawlv1.KeyUse_KEY_USE_VARIABLE && !input.GetSecret() {
					parts = append(parts, name, input.GetName(), text.GetKey(), string(text.GetText()))
				}
			}
		}
	}
	return text.HashID(parts...)
}

// live leaves out the clusters' releases unless the tree is of today.
func (r *Reader) live(isOfToday bool) map[string]*flux.Live {
	all := map[string]*flux.Live{}
	for name, o := range r.observed {
		// Without write.updates, only those that ask for it are shown, to be told why not.
		objects := slices.DeleteFunc(slices.Clone(o.Contents.GetObjects()), func(object *pawlv1.LiveObject) bool {
			return !isOfToday || !o.IsGoverned || r.Adopts || !o.TakesUpdates && flux.Kind(object.GetKind()) == flux.HelmRelease && !object.GetAsks()
		})
		all[name] = flux.NewLive(&r.files, name, o.Contents.GetInputs(), objects)
	}
	return all
}

// placeLive says what can be done about a pin whose bytes are a cluster's.
func (s *stock) placeLive(p *pin) {
	var holder *flux.Object
	if p.uses == nil {
		holder = p.trails[0].holder
	} else {
		holder = p.uses[0].object
	}
	live := holder.Unit.Live
	cluster := holder.Unit.Cluster.Name
	switch {
	case live == nil || p.GetLocation().GetFile() != holder.At().GetFile():
		return
	case live.GetOwner() != "":
		p.distrust(fmt.Sprintf("%s owns %s, and would revert a direct update; update it where that takes it from", live.GetOwner(), holder.ID))
	case !s.observed[cluster].TakesUpdates:
		p.distrust(fmt.Sprintf("Pawl may not write to cluster %s; turn on write.updates for it in the configuration", cluster))
	case len(p.GetFollowers()) > 0:
		p.distrust("a line in git follows it, which a direct update cannot change")
	}
	p.Live = live
	p.LiveCluster = cluster
}

// addObserved lets what a cluster says of itself stand where pawl.yaml says nothing.
func (s *stock) addObserved(cluster *pawlv1.Cluster) {
	o := s.observed[cluster.GetName()]
	cluster.Watch = o.Watch
	cluster.ContentsBlob = o.Blob
	version, err := kubeversion.ParseVersion(o.Contents.GetKubeVersion())
	if err != nil {
		return
	}
	usual := version.APIs()
	cluster.ApiVersions = slices.DeleteFunc(slices.Clone(o.Contents.GetApiVersions()), func(api string) bool {
		_, isUsual := slices.BinarySearch(usual, api)
		return isUsual
	})
	if cluster.GetKubeVersion() == "" {
		cluster.KubeVersion = version.Full
	}
}

// reportUnmatched catches a slip in a name, which would leave a cluster unobserved.
func (s *stock) reportUnmatched(clusters []string) {
	for name, o := range s.observed {
		if o.IsExpected && !o.TakesUpdates && !slices.Contains(clusters, name) && !s.repository.Policy.Ignores(name) {
			s.report(problem.Warning(problem.At(observation.Path(name, "", "", ""), 1),
				fmt.Sprintf("the configuration has a cluster %q, and the repository has none of that name; %s", name, text.Suggest(name, clusters))))
		}
	}
}
