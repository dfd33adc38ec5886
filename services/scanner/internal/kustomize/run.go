package kustomize

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize/library"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// maxExcludedParts is how many failing parts are left out before the whole build is given up.
const maxExcludedParts = 20

// output is what running a plan produced. It is cached, so it must not be modified.
type output struct {
	objects  []Object
	problems []*pawlv1.Problem
	lost     []Loss
}

// run builds the plan, leaving out the parts that fail, and then traces the objects to their origins.
func (p *plan) run() *output {
	out := &output{}
	options := renderOptions{excluded: map[string]bool{}}
	var (
		built, traced     []*yamltree.Node
		componentProblem  *pawlv1.Problem
		duplicated        duplicates
		patchesHaveTarget bool
	)
	for {
		var err error
		built, traced, err = p.runRealAndTraced(options)
		if err == nil {
			break
		}
		// The failure may only be a patch for an object that was left out.
		lacksObjects := p.isPartial || len(options.excluded) > 0
		if lacksObjects && !patchesHaveTarget {
			patchesHaveTarget = true
			p.giveTargetsToPatches()
			continue
		}

		failed := p.translateError(err)
		out.problems = append(out.problems, failed.problem)
		canRetry := failed.part != "" && !options.excluded[failed.part] && len(options.excluded) < maxExcludedParts
		if !canRetry {
			out.lost = append(out.lost, lossesOf(p.root.allFiles(), failed.problem)...)
			return out
		}
		out.lost = append(out.lost, lossesOf(failed.files, failed.problem)...)
		duplicated = append(duplicated, failed.duplicates...)
		options.excluded[failed.part] = true
		if failed.isComponent {
			// The component might have changed any object.
			componentProblem = failed.problem
		}
	}

	p.trace(built, traced, options)
	for _, node := range built {
		uncertainty := cmp.Or(componentProblem, duplicated.problemFor(node))
		out.objects = append(out.objects, Object{Node: node, Uncertainty: uncertainty})
	}
	if p.copiesSecrets() {
		p.flagSecretCopies(out.objects, options)
	}
	return out
}

// largeSize is the number of objects and folders from which the real and the traced build run at the same time. The
// library's time grows with the square of that number, so such a build would otherwise keep all others waiting.
const largeSize = 100

// runRealAndTraced runs both builds. err is the real build's error, and traced is nil if the traced build has failed.
func (p *plan) runRealAndTraced(options renderOptions) (built, traced []*yamltree.Node, err error) {
	withMarkers := options
	withMarkers.traced = true
	if p.root.size < largeSize {
		built, err = p.runKustomize(options)
		if err == nil {
			traced, _ = p.runKustomize(withMarkers)
		}
		return built, traced, err
	}
	outputs := lists.MapParallel([]renderOptions{options, withMarkers}, func(variant renderOptions) []*yamltree.Node {
		objects, buildErr := p.runKustomize(variant)
		if !variant.traced {
			err = buildErr
		}
		return objects
	})
	return outputs[0], outputs[1], err
}

// trace attaches the markers of the traced build to the built objects. If the markers have broken that build, trace
// tries again with only the markers that may lead to a pin. If that fails too, the objects stay unmarked, and Pawl
// edits no pin in them.
func (p *plan) trace(built, traced []*yamltree.Node, options renderOptions) {
	if attachMarkers(built, traced) {
		return
	}
	options.traced = true
	options.filterMarkers = p.view.KeepPinMarkers
	traced, _ = p.runKustomize(options)
	attachMarkers(built, traced)
}

// attachMarkers reports whether the traced objects line up with the built objects, and copies their markers if so.
func attachMarkers(built, traced []*yamltree.Node) bool {
	sameKind := func(a, b *yamltree.Node) bool { return a.Text("kind") == b.Text("kind") }
	if !slices.EqualFunc(built, traced, sameKind) {
		return false
	}
	for i := range built {
		origin.CopyMarkers(built[i], traced[i])
	}
	return true
}

// runKustomize builds one variant of the plan, without the library if that is sure to give the same objects.
func (p *plan) runKustomize(options renderOptions) ([]*yamltree.Node, error) {
	if objects, isSure := p.buildDirectly(options); isSure {
		return objects, nil
	}
	return p.runLibrary(options)
}

// runLibrary runs the kustomize library once on the plan.
func (p *plan) runLibrary(options renderOptions) ([]*yamltree.Node, error) {
	fileSystem := planFS{folders: p.folders, files: p.files, options: options}
	return library.Build(fileSystem, fmt.Sprint(folderPrefix, p.root.number), p.hasOpenAPI)
}
