// Package flux follows Flux Kustomizations from each cluster's entry, and gives every
// cluster the objects that kustomize-controller would.
package flux

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

const (
	maxDepth = 20
	// maxUnits is for one cluster.
	maxUnits  = 5_000
	maxPasses = 8
)

// Entry is where a cluster's objects start. A cluster may have several.
type Entry struct {
	Cluster string
	// Paths are built together.
	Paths []string
	At    *pawlv1.Location
}

// Repository is what is built, and what is known of it.
type Repository struct {
	Snapshot *origin.Snapshot
	Policy   *policy.File
	Masker   secret.Masker
	// URL and Branch are empty for a directory.
	URL, Branch string
	// Siblings are the other branches that the installation reads.
	Siblings []string
	// Live has the observed clusters, by name.
	Live map[string]*Live
}

// Cache keeps builds from one snapshot to the next. The zero value is ready.
type Cache struct {
	builder       kustomize.Builder
	substitutions cache.Memo[substitutionKey, *substitution]
}

// Sweep forgets what has not been used since the last sweep.
func (c *Cache) Sweep() {
	c.builder.Sweep()
	c.substitutions.Prune()
}

// Builder returns what makes single builds.
func (c *Cache) Builder() *kustomize.Builder { return &c.builder }

// build is what the passes over one snapshot share.
type build struct {
	Repository
	cache     *Cache
	whole     func() *origin.View
	views     cache.Memo[viewKey, *origin.View]
	artifacts cache.Memo[string, Offer]
	entries   []Entry
	accesses  []access
}

// Fleet is every cluster that a repository feeds.
type Fleet struct {
	Clusters []*Cluster
	Units    []*Unit
	// Assumed has the builds of what pawl.yaml assumes.
	Assumed  []*Unit
	Problems []*pawlv1.Problem

	build   *build
	byName  map[string]*Cluster
	earlier map[string]*Cluster
	counts  map[*Cluster]int
	said    map[string]bool
	// hasSeveralBranches is true if a checkout's clusters follow different branches.
	hasSeveralBranches bool
}

// Build builds every cluster. A Kustomization may need a source or a ConfigMap that comes
// later, even from itself, so it goes round until nothing changes, as Flux does.
func (c *Cache) Build(ctx context.Context, repository Repository, entries []Entry) (*Fleet, error) {
	b := &build{Repository: repository, cache: c, entries: entries, whole: sync.OnceValue(repository.Snapshot.Whole)}
	var earlier map[string]*Cluster
	for pass := 1; ; pass++ {
		f := &Fleet{build: b, byName: map[string]*Cluster{}, earlier: earlier, counts: map[*Cluster]int{}, said: map[string]bool{}}
		if err := f.follow(ctx, entries); err != nil {
			return nil, err
		}
		for _, cluster := range f.Clusters {
			cluster.earlier = nil
			f.reportWaitingCycles(cluster)
		}
		i := slices.IndexFunc(f.Units, f.isOutdated)
		earlier = f.byName
		f.earlier = nil
		if i >= 0 && pass < maxPasses {
			continue
		}
		if i >= 0 {
			f.distrust(f.Units[i])
		}
		f.addLive()
		f.compareBranches()
		return f, repository.Snapshot.Err()
	}
}

// Whole returns a view of all the repository's files.
func (f *Fleet) Whole() *origin.View { return f.build.whole() }

// Shows reports whether a unit counts: it is on this branch, and its cluster is not ignored.
func (f *Fleet) Shows(u *Unit) bool { return !u.IsSiblings && !f.build.Policy.Ignores(u.Cluster.Name) }

func (f *Fleet) isOutdated(u *Unit) bool {
	if u.Parent != nil && f.TargetOf(u.Owner) != u.Cluster.Name {
		return true
	}
	return u.Owner != nil && (f.build.offerTo(u) != u.Offer || f.build.variablesOf(u, u.home).key != u.variables.key)
}

func (f *Fleet) distrust(u *Unit) {
	fault := problem.Error(u.at, fmt.Sprintf("a cycle: the variables or the source of %s change each time it is built", u))
	f.Problems = append(f.Problems, fault)
	for _, o := range u.Cluster.Objects {
		o.Doubt = fault
	}
}

func (f *Fleet) cluster(name string) *Cluster {
	if f.byName[name] == nil {
		c := newCluster(name)
		c.assumed = f.assume(name)
		c.earlier = f.earlier[name]
		c.Live = f.build.Live[name]
		f.byName[name] = c
		f.Clusters = append(f.Clusters, c)
	}
	return f.byName[name]
}

// follow makes one pass, in waves: the entries, the Kustomizations in them, and so on down.
func (f *Fleet) follow(ctx context.Context, entries []Entry) error {
	var wave []*Unit
	for _, entry := range entries {
		c := f.cluster(entry.Cluster)
		wave = append(wave, &Unit{Cluster: c, home: c, paths: entry.Paths, at: entry.At})
	}
	for makeUnit := f.build.makeEntry; len(wave) > 0; makeUnit = f.build.make {
		stops := lists.MapAtOnce(wave, func(u *Unit) error {
			if ctx.Err() == nil {
				makeUnit(u)
			}
			return context.Cause(ctx)
		})
		if err := cmp.Or(stops...); err != nil {
			return err
		}
		var next []*Unit
		for _, u := range wave {
			next = append(next, f.take(u)...)
		}
		wave = next
	}
	return nil
}

// take puts a unit's objects in their cluster, and returns the units that they ask for.
func (f *Fleet) take(u *Unit) []*Unit {
	f.Units = append(f.Units, u)
	problems := u.problems
	var next []*Unit
	for _, o := range u.objects {
		if IsUnknown(o.Get("metadata", "name")) && o.ID.Kind == HelmRelease {
			problems = append(problems, problem.Warning(o.At(), "this release's name comes from a Secret or an unknown variable"))
		}
		f.build.noteAccess(o)
		isNew, fault := u.Cluster.add(o)
		if fault != nil {
			problems = append(problems, fault)
		}
		switch {
		case isMisspelt(o):
			problems = append(problems, problem.Error(o.At(), fmt.Sprintf("%s has no kind %q", o.Text("apiVersion"), o.Text("kind"))))
		case o.ID.Kind == ResourceSet:
			problems = append(problems, problem.Warning(o.At(), o.ID.String()+" is not expanded, so the releases that it makes are not seen"))
		case o.ID.Kind != Kustomization || u.Owner != nil && u.Owner.ID == o.ID && u.home == u.Cluster:
		case !isNew:
			problems = append(problems, cycleThrough(o)...)
		case f.counts[u.Cluster] == maxUnits:
			problems = append(problems, problem.Loss(u.at, fmt.Sprintf("cluster %s is above the limit of %d Kustomizations", u.Cluster.Name, maxUnits)))
		default:
			f.counts[u.Cluster]++
			target := f.cluster(f.TargetOf(o))
			next = append(next, &Unit{Owner: o, Parent: u, Cluster: target, home: u.Cluster, paths: []string{PathOf(o.Node)}, at: o.At(o.Spec("path"))})
		}
	}
	if f.Shows(u) {
		f.Problems = append(f.Problems, problems...)
		f.reportOnce(u.variables.missing)
		if u.Caveat != "" && u.Built != nil {
			source := u.Owner.Spec("sourceRef")
			f.reportOnce([]*pawlv1.Problem{problem.Warning(u.Owner.At(source), fmt.Sprintf("in cluster %s, %s %s", u.home.Name, u.Owner.Refers(source), u.Caveat))})
		}
	}
	return next
}

// reportOnce is for what every Kustomization of a cluster may have to say.
func (f *Fleet) reportOnce(problems []*pawlv1.Problem) {
	for _, p := range problems {
		if !f.said[p.GetMessage()] {
			f.said[p.GetMessage()] = true
			f.Problems = append(f.Problems, p)
		}
	}
}

func cycleThrough(o *Object) []*pawlv1.Problem {
	for above := o.Unit.Parent; above != nil; above = above.Parent {
		if above.Owner != nil && above.Owner.ID == o.ID && above.home == o.Unit.Cluster {
			return []*pawlv1.Problem{problem.Error(o.At(), fmt.Sprintf("a cycle: %s leads to %s, which applies it again", o.ID, o.Unit))}
		}
	}
	return nil
}
