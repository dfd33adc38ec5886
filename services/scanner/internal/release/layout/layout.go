// Package layout works out which clusters a repository has, and where each starts.
package layout

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// defaultCluster is the name of one that no folder names.
const defaultCluster = "default"

// candidate is a folder that looks like a cluster. It may turn out to be a part of others.
type candidate struct {
	name           string
	paths          []string
	isBootstrapped bool
}

type finder struct {
	flux.Repository
	view    *origin.View
	builder *kustomize.Builder
	links   func() []link
}

// Build finds the clusters and builds them. The entries can build them again.
func Build(ctx context.Context, cache *flux.Cache, repository flux.Repository) (*flux.Fleet, []flux.Entry, error) {
	f := finder{Repository: repository, view: flux.SourceView(repository.Snapshot, ".", ""), builder: cache.Builder()}
	f.links = sync.OnceValue(f.findLinks)
	declared := f.declared()
	found := f.clusterFolders()
	if len(found) == 0 {
		found = f.tops(len(declared) > 0)
	}
	found = slices.DeleteFunc(found, func(c candidate) bool {
		return slices.ContainsFunc(declared, func(e flux.Entry) bool { return e.Cluster == c.name })
	})
	for {
		entries := append(lists.Map(found, candidate.entry), declared...)
		fleet, err := cache.Build(ctx, repository, entries)
		if err != nil {
			return nil, nil, err
		}
		count := len(found)
		readers := readersOf(fleet)
		found = slices.DeleteFunc(found, func(c candidate) bool { return f.isPartOfOthers(c, readers) })
		if len(found) == count {
			return fleet, entries, nil
		}
	}
}

func (c candidate) entry() flux.Entry {
	return flux.Entry{Cluster: c.name, Paths: c.paths, At: problem.At(c.paths[0], 1)}
}

func (f finder) declared() []flux.Entry {
	var entries []flux.Entry
	for _, cluster := range f.Policy.Clusters {
		for _, name := range cluster.Paths {
			entries = append(entries, flux.Entry{Cluster: string(cluster.Name), Paths: []string{name}, At: problem.At(policy.FileName, cluster.Line)})
		}
	}
	return entries
}

// reader is a cluster's entry, and whether it hands what it reads on to another cluster.
type reader struct {
	cluster string
	isHub   bool
}

func readersOf(fleet *flux.Fleet) map[*origin.File]map[reader]bool {
	readers := map[*origin.File]map[reader]bool{}
	for _, u := range fleet.Units {
		if u.Built == nil {
			continue
		}
		for _, file := range u.Built.Read {
			if readers[file] == nil {
				readers[file] = map[reader]bool{}
			}
			readers[file][reader{u.Entry().Cluster.Name, u.Entry().Cluster != u.Cluster}] = true
		}
	}
	return readers
}

var sharedName = regexp.MustCompile(`^[_.]|(^|[-_])(bases?|common|shared|components?|templates?|defaults?)$`)

// isPartOfOthers tells clusters/base from clusters/staging, which production may be an overlay on. In
// doubt it is a cluster, as one that is missed would have its releases moved unseen.
func (f finder) isPartOfOthers(c candidate, readers map[*origin.File]map[reader]bool) bool {
	var own, borrowed, handedOn int
	for _, file := range f.reach(c.paths...) {
		if !slices.ContainsFunc(c.paths, func(dir string) bool { return origin.Within(file.Path, dir) }) {
			continue
		}
		own++
		others := slices.DeleteFunc(slices.Collect(maps.Keys(readers[file])), func(r reader) bool { return r.cluster == c.name })
		if len(others) > 0 {
			borrowed++
		}
		if slices.ContainsFunc(others, func(r reader) bool { return r.isHub }) {
			handedOn++
		}
	}
	isNamed := slices.ContainsFunc(f.Policy.Clusters, func(cluster policy.Cluster) bool { return string(cluster.Name) == c.name })
	return borrowed > 0 && (sharedName.MatchString(c.name) && (!isNamed || c.name == defaultCluster) || !c.isBootstrapped && handedOn == own)
}

func (f finder) reach(paths ...string) []*origin.File {
	return f.builder.Reach(kustomize.Request{View: f.view, Paths: paths})
}

func (f finder) hasKustomization(dir string) bool { return len(f.view.Kustomizations(dir)) > 0 }

func (f finder) has(dir, name string) bool { return f.view.Entry(path.Join(dir, name)).Path != "" }

var workloads = []flux.Kind{"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "CronJob.batch"}

// deployed returns the HelmReleases, Flux Kustomizations and workloads that paths come to, by themselves.
func (f finder) deployed(paths ...string) []flux.ID {
	var ids []flux.ID
	for _, o := range f.builder.Build(kustomize.Request{View: f.view, Paths: paths}).Objects {
		if id := flux.IDOf(o.Node); id.Kind == flux.HelmRelease || id.Kind == flux.Kustomization || slices.Contains(workloads, id.Kind) {
			ids = append(ids, id)
		}
	}
	return ids
}

// colliding reports, for each set of paths, whether it deploys something that another does too.
func (f finder) colliding(sets [][]string) []bool {
	collides := make([]bool, len(sets))
	first := map[flux.ID]int{}
	if len(sets) < 2 {
		return collides
	}
	for i, paths := range sets {
		for _, id := range f.deployed(paths...) {
			if other, seen := first[id]; !seen {
				first[id] = i
			} else if other != i {
				collides[i], collides[other] = true, true
			}
		}
	}
	return collides
}
