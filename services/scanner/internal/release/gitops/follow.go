package gitops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// maxUnits limits the Kustomizations that are followed in one cluster.
const maxUnits = 5_000

// followEntries builds the fleet level by level: the entries, the Kustomizations that they apply, and so on down.
func (f *Fleet) followEntries(ctx context.Context) error {
	var level []*Unit
	for _, entry := range f.builder.entries {
		level = append(level, f.newEntryUnit(entry))
	}
	build := f.builder.buildEntry
	for len(level) > 0 {
		if err := buildConcurrently(ctx, level, build); err != nil {
			return err
		}
		var next []*Unit
		for _, u := range level {
			next = append(next, f.apply(u)...)
		}
		level = next
		build = f.builder.buildUnit
	}
	return nil
}

func buildConcurrently(ctx context.Context, units []*Unit, build func(*Unit)) error {
	errs := lists.MapParallel(units, func(u *Unit) error {
		if ctx.Err() == nil {
			build(u)
		}
		return context.Cause(ctx)
	})
	return cmp.Or(errs...)
}

// ensureCluster returns the cluster of a name, and adds it to the fleet if it is new.
func (f *Fleet) ensureCluster(name string) *Cluster {
	if f.byName[name] == nil {
		cluster := newCluster(name)
		cluster.builder = f.builder
		cluster.assumed = f.buildAssumed(name)
		cluster.previous = f.previous[name]
		cluster.Live = f.builder.Live[name]
		f.byName[name] = cluster
		f.Clusters = append(f.Clusters, cluster)
	}
	return f.byName[name]
}

// apply puts a built unit's objects in their cluster, with the objects that its generators make. It returns a new unit
// for each Kustomization among them all.
func (f *Fleet) apply(u *Unit) []*Unit {
	f.Units = append(f.Units, u)
	children, problems := f.addObjects(u, u.objects)
	// A generated object may be a generator too, so the list grows during the loop.
	for i := 0; i < len(u.objects); i++ {
		generated := slices.DeleteFunc(f.builder.expand(u.objects[i]), (*Object).isTakenOver)
		u.objects = append(u.objects, generated...)
		moreChildren, moreProblems := f.addObjects(u, generated)
		children = append(children, moreChildren...)
		problems = append(problems, moreProblems...)
	}
	if f.Includes(u) {
		f.Problems = append(f.Problems, u.problems...)
		f.Problems = append(f.Problems, problems...)
		f.reportOnce(u.variables.missingInputs...)
		f.reportSourceCaveat(u)
	}
	return children
}

// addObjects puts some of a unit's objects in their cluster. It returns a new unit for each Kustomization to follow.
func (f *Fleet) addObjects(u *Unit, objects []*Object) (children []*Unit, problems []*pawlv1.Problem) {
	for _, o := range objects {
		if o.ID.Kind == HelmRelease && IsUnknown(o.Get("metadata", "name")) {
			const message = "this release's name comes from a Secret or an unknown variable"
			problems = append(problems, problem.Warning(o.At(), message))
		}
		if message := MisspellingForArgoCD(o.Node); message != "" {
			problems = append(problems, problem.Error(o.At(), message))
		}
		f.builder.recordKubeConfig(o)
		isNew, duplicate := u.Cluster.add(o)
		if duplicate != nil {
			problems = append(problems, duplicate)
		}
		switch {
		case o.ID.Kind == Application:
			folders, overLimit := f.followApplication(u, o)
			children = append(children, folders...)
			problems = append(problems, overLimit...)
		case hasMisspeltKind(o):
			message := fmt.Sprintf("%s has no kind %q", o.Text("apiVersion"), o.Text("kind"))
			problems = append(problems, problem.Error(o.At(), message))
		case o.ID.Kind != Kustomization || u.isBuildOf(o.ID, u.Cluster) || f.builder.isSyncOfEntry(o):
			// There is nothing to follow. A Kustomization may apply itself, as that of flux bootstrap does.
		case !isNew:
			problems = append(problems, checkApplyCycle(o)...)
		case f.unitCounts[u.Cluster] == maxUnits:
			message := fmt.Sprintf("cluster %s is above the limit of %d Kustomizations", u.Cluster.Name, maxUnits)
			problems = append(problems, problem.ErrorHidingPins(u.at, message))
		default:
			f.unitCounts[u.Cluster]++
			children = append(children, f.newChildUnit(u, o))
		}
	}
	return children, problems
}

func (f *Fleet) newChildUnit(parent *Unit, kustomization *Object) *Unit {
	return &Unit{
		Kustomization: kustomization,
		Parent:        parent,
		Cluster:       f.ensureCluster(f.TargetCluster(kustomization)),
		home:          parent.Cluster,
		paths:         []string{KustomizationPath(kustomization.Node)},
		at:            kustomization.At(kustomization.Spec("path")),
	}
}

func (f *Fleet) reportSourceCaveat(u *Unit) {
	if u.caveat == "" || u.Built == nil {
		return
	}
	if source := u.Source; source != nil {
		message := fmt.Sprintf("the source %s %s", Address(source.URL.Text()), u.caveat)
		f.reportOnce(problem.Warning(source.Application.At(source.Revision, source.URL), message))
		return
	}
	sourceRef := u.Kustomization.Spec("sourceRef")
	message := fmt.Sprintf("in cluster %s, %s %s", u.home.Name, u.Kustomization.ReferencedID(sourceRef), u.caveat)
	f.reportOnce(problem.Warning(u.Kustomization.At(sourceRef), message))
}

// reportOnce adds the problems whose message is new. It is for problems that many Kustomizations may share.
func (f *Fleet) reportOnce(problems ...*pawlv1.Problem) {
	for _, p := range problems {
		if !f.reported[p.GetMessage()] {
			f.reported[p.GetMessage()] = true
			f.Problems = append(f.Problems, p)
		}
	}
}
