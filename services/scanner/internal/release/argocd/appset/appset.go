// Package appset works out the Applications that Argo CD makes from an ApplicationSet.
//
// Each generator gives sets of parameters, and the template is rendered once for each set. Parameters keep the markers
// of the files that they come from, so a version is traced through an ApplicationSet as it is through a patch.
package appset

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/destination"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// settingsName is the name of the ConfigMap that has the settings of Argo CD's controllers.
const settingsName = "argocd-cmd-params-cm"

// Expander expands ApplicationSets.
type Expander struct{}

// Kind implements gitops.Expander.
func (Expander) Kind() gitops.Kind { return gitops.ApplicationSet }

// Inputs returns the controller's settings if git has them, and the clusters' Secrets if a generator reads them.
func (Expander) Inputs(set *gitops.Object) (inputs []*gitops.Object, generates bool) {
	hub := set.Unit.Cluster
	if settings := hub.Find(gitops.ID{Kind: gitops.ConfigMap, Name: settingsName}); settings != nil {
		inputs = append(inputs, settings)
	}
	if !readsClusters(set.Spec()) {
		return inputs, true
	}
	known := destination.Known(hub)
	for _, cluster := range known {
		inputs = append(inputs, cluster.Object)
	}
	if len(known) == 0 {
		if borrowed := destination.Borrowed(set); borrowed != nil {
			inputs = append(inputs, borrowed)
		}
	}
	return inputs, true
}

// readsClusters reports whether there is a clusters generator among a node's generators, at any depth.
func readsClusters(parent *yamltree.Node) bool {
	return slices.ContainsFunc(parent.List("generators"), func(generator *yamltree.Node) bool {
		isCombined := readsClusters(generator.Get("matrix")) || readsClusters(generator.Get("merge"))
		return isCombined || generator.Get("clusters") != nil
	})
}

// Expand implements gitops.Expander.
func (Expander) Expand(set *gitops.Object, inputs []*gitops.Object) *gitops.Expansion {
	r := newRun(set, inputs)
	applications := r.makeAll()
	applications = r.withoutDuplicates(r.withoutInvalid(applications))
	for _, application := range applications {
		// The controller changes none of an ApplicationSet's Applications while any of them cannot be made.
		application.details.Uncertainty = cmp.Or(r.firstFailure, application.details.Uncertainty)
		application.details.Ignored = r.ignoredFields(application.node)
		r.result.Objects = append(r.result.Objects, application.node)
		r.result.Details = append(r.result.Details, application.details)
	}
	if len(applications) > 0 {
		r.result.WhyEmpty = nil
	}
	if len(r.files.queries) > 0 {
		r.result.Files = r.files.finish()
		r.result.ReadAgain = r.files.queries.readAgain
	}
	return r.result
}

// run is one expansion of an ApplicationSet.
type run struct {
	set    *gitops.Object
	inputs []*gitops.Object
	// settings is the data of the controller's ConfigMap, or nil.
	settings *yamltree.Node
	renderer *renderer
	files    *fileReader
	// clusters has the parameters of each known cluster, once a generator has asked for them.
	clusters []parameters
	// standIns are the leaves that stand for a label or an annotation that pawl.yaml does not give.
	standIns map[*yamltree.Node]bool

	result       *gitops.Expansion
	firstFailure *pawlv1.Problem
	// unseen has why the current top-level generator may give more than Pawl sees. It may have repeats.
	unseen []*pawlv1.Problem
	// fileContents has the files that the current top-level generator has read.
	fileContents []*yamltree.Node
}

func newRun(set *gitops.Object, inputs []*gitops.Object) *run {
	r := &run{
		set:      set,
		inputs:   inputs,
		files:    newFileReader(set),
		standIns: map[*yamltree.Node]bool{},
		result:   &gitops.Expansion{},
	}
	if len(inputs) > 0 && inputs[0].ID.Kind == gitops.ConfigMap {
		r.settings = inputs[0].Get("data")
	}
	return r
}

// failure is why Argo CD, or Pawl, cannot make some of an ApplicationSet's Applications.
type failure struct {
	at    *pawlv1.Location
	cause string
}

// failAt returns a failure at the line of a node, or else at the line of the ApplicationSet.
func (r *run) failAt(node *yamltree.Node, format string, arguments ...any) *failure {
	return &failure{at: r.set.At(node), cause: fmt.Sprintf(format, arguments...)}
}

// application is an Application that the template has made.
type application struct {
	node    *yamltree.Node
	details *gitops.Details
}

// makeAll returns the Applications of all the generators, and reports what keeps any others from being made.
func (r *run) makeAll() []application {
	var failed *failure
	r.renderer, failed = newRenderer(r.set)
	switch {
	case failed != nil:
	case r.set.Spec("template") == nil:
		failed = r.failAt(nil, "it has no template")
	case len(r.set.Spec().List("generators")) == 0:
		r.noteEmpty(nil, "it has no generators")
	}
	if failed != nil {
		r.addGap(r.reportFailure(failed), r.set.Spec())
		return nil
	}
	var all []application
	for i, generator := range r.set.Spec().List("generators") {
		r.unseen = nil
		r.fileContents = nil
		made, failed := r.makeFrom(i, generator)
		all = append(all, made...)
		if failed != nil {
			r.addGap(r.reportFailure(failed), r.sourcesOf(generator)...)
		} else if len(r.unseen) > 0 {
			r.addGap(r.unseen[0], r.sourcesOf(generator)...)
		}
	}
	return all
}

// makeFrom returns the Applications of one top-level generator, with the first failure to make any others.
func (r *run) makeFrom(index int, generator *yamltree.Node) (made []application, first *failure) {
	for _, kind := range kindsIn(generator) {
		sets, failed := r.generateKind(kind, generator, 0)
		if failed == nil {
			sets, failed = r.keepSelected(generator.Get("selector"), sets)
		}
		first = cmp.Or(first, failed)
		template := overBase(generator.Get(kind, "template"), r.set.Spec("template"), "")
		for _, set := range sets {
			node, failed := r.renderApplication(template, &set)
			if failed != nil {
				first = cmp.Or(first, failed)
				continue
			}
			made = append(made, application{node: node, details: r.detailsOf(index, set)})
		}
	}
	if len(kindsIn(generator)) == 0 {
		r.warn(generator, "has a generator of no kind that Argo CD knows, which makes nothing")
	}
	return made, first
}

func (r *run) detailsOf(generatorIndex int, set parameters) *gitops.Details {
	details := &gitops.Details{
		GeneratorIndex: generatorIndex,
		Parameters:     set.node,
		Inputs:         set.inputs,
		Uncertainty:    set.doubt,
		Revision:       set.revision,
	}
	if r.settings != nil {
		details.Inputs = append([]int{0}, set.inputs...)
	}
	return details
}

// withoutDuplicates removes the Applications that share a name, because Argo CD neither creates nor updates them.
func (r *run) withoutDuplicates(applications []application) []application {
	counts := map[string]int{}
	for _, a := range applications {
		counts[a.node.Text("metadata", "name")]++
	}
	return slices.DeleteFunc(applications, func(a application) bool {
		name := a.node.Get("metadata", "name")
		if counts[name.Value] == 1 {
			return false
		}
		const format = "makes %d Applications named %s, so Argo CD creates or updates none of them"
		r.addGap(r.warn(name, format, counts[name.Value], name.Value), a.node)
		return true
	})
}

// report adds a problem unless the expansion has it already, and returns the expansion's own.
func (r *run) report(found *pawlv1.Problem) *pawlv1.Problem {
	for _, existing := range r.result.Problems {
		if existing.GetMessage() == found.GetMessage() {
			return existing
		}
	}
	const maxProblems = 50
	if len(r.result.Problems) < maxProblems {
		r.result.Problems = append(r.result.Problems, found)
	}
	return found
}

func (r *run) reportFailure(failed *failure) *pawlv1.Problem {
	message := fmt.Sprintf("%s cannot be expanded: %s", r.set.ID, failed.cause)
	found := r.report(problem.ErrorHidingPins(failed.at, message))
	r.firstFailure = cmp.Or(r.firstFailure, found)
	return found
}

// warn reports a warning. The text continues a sentence that starts with the ApplicationSet's name.
func (r *run) warn(at *yamltree.Node, format string, arguments ...any) *pawlv1.Problem {
	return r.report(problem.Warning(r.set.At(at), r.set.ID.String()+" "+fmt.Sprintf(format, arguments...)))
}

// noteUnseen reports that a generator may give parameters which Pawl cannot work out.
func (r *run) noteUnseen(at *yamltree.Node, format string, arguments ...any) {
	r.unseen = append(r.unseen, r.warn(at, format, arguments...))
}

// noteEmpty records why a generator gives nothing. That is no problem in itself.
func (r *run) noteEmpty(at *yamltree.Node, why string) {
	if r.result.WhyEmpty == nil {
		r.result.WhyEmpty = problem.Warning(r.set.At(at), r.set.ID.String()+" makes no Application: "+why)
	}
}

func (r *run) addGap(cause *pawlv1.Problem, sources ...*yamltree.Node) {
	r.result.Gaps = append(r.result.Gaps, gitops.Gap{Cause: cause, Sources: sources})
}

// sourcesOf returns the nodes that may supply a version to an Application of a top-level generator.
func (r *run) sourcesOf(generator *yamltree.Node) []*yamltree.Node {
	sources := []*yamltree.Node{generator, r.set.Spec("template"), r.set.Spec("templatePatch")}
	sources = append(sources, r.fileContents...)
	if !readsClusters(newMap(fields{"generators": newList(generator)})) {
		return sources
	}
	used := metadataUses(r.set.Spec(), r.renderer.isGo)
	for _, input := range r.inputs {
		for key := range used {
			sources = append(sources, input.Get("metadata", key.field, key.name))
		}
	}
	return sources
}
