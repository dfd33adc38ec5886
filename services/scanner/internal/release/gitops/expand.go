package gitops

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// maxGenerated limits the objects that the generators of one unit make.
const maxGenerated = 20_000

// Expander works out the objects that a controller makes from one kind of object. Such an object is a generator.
type Expander interface {
	// Kind is the kind of the generators.
	Kind() Kind
	// Inputs returns the other objects that a generator's expansion reads. It must be cheap, as it runs for every
	// object of the kind. generates is false for an object that makes nothing.
	Inputs(generator *Object) (inputs []*Object, generates bool)
	// Expand returns what a generator makes. The result is cached, so it must depend only on the arguments' nodes,
	// and on the files that its ReadAgain reads.
	Expand(generator *Object, inputs []*Object) *Expansion
}

// Expansion is what one generator makes. It is shared, so it must not be modified.
type Expansion struct {
	// Objects have the markers of the templates and inputs that they were made from.
	Objects []*yamltree.Node
	// IsSync is true if Objects are a source and the Kustomization that is the cluster's root.
	IsSync bool
	// Uncertainty is why the cluster may get something other than Objects. It is usually nil.
	Uncertainty *pawlv1.Problem
	// PausedAt is where git tells the controller not to apply changes to Objects, or nil.
	PausedAt *pawlv1.Location
	Problems []*pawlv1.Problem
	// Caveats are those of the problems that leave no object out.
	Caveats []*pawlv1.Problem
	Gaps    []Gap
	// Details is nil, or has an item for each of Objects. Without it, every object is made from all the inputs.
	Details []*Details
	// WhyEmpty may say why there are no objects. It is not among Problems, because nothing is wrong.
	WhyEmpty *pawlv1.Problem
	// Files is what has been read from repositories. ReadAgain repeats those reads for a generator of the same content
	// in any snapshot. It is nil if nothing was read.
	Files     GeneratorFiles
	ReadAgain func(generator *Object) GeneratorFiles
}

// Gap stands for objects that a generator may make, and that could not be worked out.
type Gap struct {
	// Cause is one of the expansion's problems.
	Cause *pawlv1.Problem
	// Sources are the templates and inputs from which the missing objects are made.
	Sources []*yamltree.Node
}

// expansionKey is equal for generators that expand alike. It is zero for an object that makes nothing.
type expansionKey [sha256.Size]byte

// generation is one object of a unit that has an expander, with what was made of it.
type generation struct {
	generator *Object
	inputs    []*Object
	key       expansionKey
	// expansion is nil if the object makes nothing.
	expansion *Expansion
}

func (b *fleetBuilder) expanderFor(o *Object) Expander {
	for _, expander := range b.Expanders {
		if expander.Kind() == o.ID.Kind {
			return expander
		}
	}
	return nil
}

// planGeneration finds the inputs of a generator as its cluster has them now.
func (b *fleetBuilder) planGeneration(expander Expander, generator *Object) generation {
	inputs, generates := expander.Inputs(generator)
	planned := generation{generator: generator, inputs: inputs}
	if generates {
		hash := sha256.New()
		for _, o := range append([]*Object{generator}, inputs...) {
			// Many generators may have the same inputs, as ApplicationSets have the same clusters.
			key := b.nodeKeys.Get(o.Node, func() expansionKey { return hashWithMarkers(o.Node) })
			hash.Write(key[:])
		}
		planned.key = expansionKey(hash.Sum(nil))
	}
	return planned
}

func hashWithMarkers(node *yamltree.Node) expansionKey {
	hash := sha256.New()
	hash.Write(node.JSON())
	for _, leaf := range node.Leaves() {
		_, _ = fmt.Fprintln(hash, leaf.Marked)
	}
	return expansionKey(hash.Sum(nil))
}

// hasOutdatedGeneration reports whether a generator of a unit would now have other inputs.
func (b *fleetBuilder) hasOutdatedGeneration(u *Unit) bool {
	return slices.ContainsFunc(u.generations, func(g generation) bool {
		return b.planGeneration(b.expanderFor(g.generator), g.generator).key != g.key
	})
}

// expand returns the objects that an object makes, if it is a generator. It adds any problems to the object's unit.
func (b *fleetBuilder) expand(o *Object) []*Object {
	expander := b.expanderFor(o)
	if expander == nil {
		return nil
	}
	u := o.Unit
	if obstacle := checkGeneratorCycle(o); obstacle != nil {
		u.problems = append(u.problems, obstacle)
		return nil
	}
	// The generator is copied, because a later unit may replace the cluster's object in place.
	g := b.planGeneration(expander, new(*o))
	if g.key != (expansionKey{}) {
		g.expansion = b.cachedExpansion(expander, g)
	}
	u.generations = append(u.generations, g)
	if g.expansion == nil {
		return nil
	}
	u.problems = append(u.problems, g.expansion.Problems...)
	u.generatedCount += len(g.expansion.Objects)
	if u.generatedCount > maxGenerated {
		message := fmt.Sprintf("%s is not expanded: %s is above the limit of %d generated objects",
			o.ID, u, maxGenerated)
		u.problems = append(u.problems, problem.ErrorHidingPins(o.At(), message))
		return nil
	}
	return g.objects()
}

func (g generation) objects() []*Object {
	objects := g.expansion.objectsIn(g.generator.Unit)
	for i, o := range objects {
		o.Generator = g.generator
		o.generatorInputs = g.inputs
		if g.expansion.Details != nil {
			o.Details = g.expansion.Details[i]
			o.Uncertainty = cmp.Or(o.Uncertainty, o.Details.Uncertainty)
			o.generatorInputs = lists.Map(o.Details.Inputs, func(index int) *Object { return g.inputs[index] })
		}
		if o.isSync {
			// What a root applies comes from git, whatever else is in doubt about the object that names the root.
			continue
		}
		o.Uncertainty = cmp.Or(o.Uncertainty, g.generator.Uncertainty)
		for _, input := range o.generatorInputs {
			o.Uncertainty = cmp.Or(o.Uncertainty, input.Uncertainty)
		}
	}
	return objects
}

func (e *Expansion) objectsIn(u *Unit) []*Object {
	var objects []*Object
	for _, node := range e.Objects {
		objects = append(objects, &Object{
			Node:        node,
			ID:          IDOf(node),
			Unit:        u,
			Uncertainty: e.Uncertainty,
			isSync:      e.IsSync,
			pausedAt:    e.PausedAt,
		})
	}
	return objects
}

// checkGeneratorCycle returns a problem if a generator is among the objects that lead to it. The search ends at a
// cluster's root, because a root usually applies the object that defines it.
func checkGeneratorCycle(o *Object) *pawlv1.Problem {
	depth := 0
	for step := o; step != nil && !step.isSync; step = step.appliedBy() {
		if step.Generator == nil {
			continue
		}
		depth++
		if step.Generator.ID == o.ID && step.Unit.Cluster == o.Unit.Cluster {
			if o.Unit.Source != nil {
				return nil // A set may apply its own folder. Equal Applications are followed once, so that ends.
			}
			message := fmt.Sprintf("a cycle: %s makes %s, which defines it again", o.ID, step.ID)
			return problem.Error(o.At(), message)
		}
	}
	if depth > maxDepth {
		return problem.ErrorHidingPins(o.At(), fmt.Sprintf("%s is nested deeper than the limit of %d", o.ID, maxDepth))
	}
	return nil
}

// appliedBy returns the generator, Kustomization or Application that puts the object in its cluster, or nil.
func (o *Object) appliedBy() *Object { return cmp.Or(o.Generator, o.Unit.Owner()) }

// IsGenerated reports whether a controller makes the object, so that no document in git is the object itself.
func (o *Object) IsGenerated() bool { return o.Generator != nil || o.isSync }

// MadeFrom returns the generators that lead to an object, and their inputs. It is empty unless the object is generated.
func (o *Object) MadeFrom() []*Object {
	var objects []*Object
	for ; o.Generator != nil; o = o.Generator {
		objects = append(objects, o.Generator)
		objects = append(objects, o.generatorInputs...)
	}
	return objects
}

// Gaps returns the gaps in what the unit's generators make.
func (u *Unit) Gaps() []Gap {
	var gaps []Gap
	for _, g := range u.generations {
		if g.expansion != nil {
			gaps = append(gaps, g.expansion.Gaps...)
		}
	}
	return gaps
}

// IsPartlyExpanded reports whether the object is a generator that may make more objects than Pawl has worked out.
func (o *Object) IsPartlyExpanded() bool { return len(o.expansionProblems()) > 0 }

// HasGaps reports whether the object is a generator that is known to make more objects than Pawl has worked out.
func (o *Object) HasGaps() bool {
	return slices.ContainsFunc(o.Unit.generations, func(g generation) bool {
		return g.generator.ID == o.ID && g.expansion != nil && len(g.expansion.Gaps) > 0
	})
}

// ExpansionFailure returns why the object is a generator that cannot be expanded, or nil.
func (o *Object) ExpansionFailure() *pawlv1.Problem {
	problems := o.expansionProblems()
	if i := slices.IndexFunc(problems, (*pawlv1.Problem).GetHidesPins); i >= 0 {
		return problems[i]
	}
	return nil
}

func (o *Object) expansionProblems() []*pawlv1.Problem {
	for _, g := range o.Unit.generations {
		if g.generator.ID == o.ID && g.expansion != nil {
			isCaveat := func(p *pawlv1.Problem) bool { return slices.Contains(g.expansion.Caveats, p) }
			return slices.DeleteFunc(slices.Clone(g.expansion.Problems), isCaveat)
		}
	}
	return nil
}

// OfKind returns the objects of a kind in a namespace, sorted by name.
func (c *Cluster) OfKind(kind Kind, namespace string) []*Object {
	var found []*Object
	for ; c != nil; c = c.previous {
		for _, o := range c.Objects {
			if o.ID.Kind == kind && namespacesMatch(o.ID.Namespace, namespace) {
				found = append(found, o)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *Object) int { return cmp.Compare(a.ID.Name, b.ID.Name) })
	return slices.CompactFunc(found, func(a, b *Object) bool { return a.ID == b.ID })
}
