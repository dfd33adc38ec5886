package kustomize

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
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
		built             []*yamltree.Node
		componentProblem  *pawlv1.Problem
		duplicated        duplicates
		patchesHaveTarget bool
	)
	for {
		var err error
		built, err = p.runKustomize(options)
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

	p.trace(built, options)
	for _, node := range built {
		uncertainty := cmp.Or(componentProblem, duplicated.problemFor(node))
		out.objects = append(out.objects, Object{Node: node, Uncertainty: uncertainty})
	}
	if p.copiesSecrets() {
		p.flagSecretCopies(out.objects, options)
	}
	return out
}

// trace runs the traced build and attaches its markers to the built objects. If the markers break that build, trace
// tries again with only the markers that may lead to a pin. If that fails too, the objects stay unmarked, and Pawl
// edits no pin in them.
func (p *plan) trace(built []*yamltree.Node, options renderOptions) {
	options.traced = true
	if p.attachMarkers(built, options) {
		return
	}
	options.filterMarkers = p.view.KeepPinMarkers
	p.attachMarkers(built, options)
}

// attachMarkers runs one traced build. It reports whether the output lined up with the built objects.
func (p *plan) attachMarkers(built []*yamltree.Node, options renderOptions) bool {
	traced, err := p.runKustomize(options)
	sameKind := func(a, b *yamltree.Node) bool { return a.Text("kind") == b.Text("kind") }
	if err != nil || !slices.EqualFunc(built, traced, sameKind) {
		return false
	}
	for i := range built {
		origin.CopyMarkers(built[i], traced[i])
	}
	return true
}

var (
	// schemaMutex guards kustomize's global OpenAPI schema, which a kustomization may replace.
	schemaMutex sync.RWMutex

	initLibrary = sync.OnceFunc(func() {
		jsonpatch.AccumulatedCopySizeLimit = git.MaxFileSize
		openapi.Schema() // Parse the schema now, or concurrent builds would race to parse it.
	})
)

// runKustomize runs the kustomize library once on the plan. A panic in the library is returned as an error.
func (p *plan) runKustomize(options renderOptions) (objects []*yamltree.Node, err error) {
	initLibrary()
	if p.hasOpenAPI {
		schemaMutex.Lock()
		defer schemaMutex.Unlock()
		// Restore the default schema, and parse it again while the lock is still held.
		defer openapi.Schema()
		defer openapi.ResetOpenAPI()
	} else {
		schemaMutex.RLock()
		defer schemaMutex.RUnlock()
	}
	defer func() {
		if cause := recover(); cause != nil {
			objects = nil
			err = fmt.Errorf("kustomize crashed: %v", cause)
		}
	}()

	kustomizer := krusty.MakeKustomizer(&krusty.Options{
		LoadRestrictions: types.LoadRestrictionsNone,
		PluginConfig:     types.DisabledPluginConfig(),
		Reorder:          krusty.ReorderOptionNone,
	})
	fileSystem := planFS{folders: p.folders, files: p.files, options: options}
	resources, err := kustomizer.Run(fileSystem, fmt.Sprint(folderPrefix, p.root.number))
	if err != nil {
		return nil, err
	}
	for _, built := range resources.Resources() {
		objects = append(objects, toTree(built.YNode()))
	}
	return objects, nil
}

// toTree converts a node of kustomize's output.
func toTree(node *yaml.Node) *yamltree.Node {
	switch node.Kind {
	case yaml.AliasNode:
		return toTree(node.Alias)
	case yaml.MappingNode:
		mapping := yamltree.NewMap()
		for i := 0; i+1 < len(node.Content); i += 2 {
			mapping.Fields[node.Content[i].Value] = toTree(node.Content[i+1])
		}
		return mapping
	case yaml.SequenceNode:
		list := &yamltree.Node{Kind: yamltree.List}
		for _, item := range node.Content {
			list.Items = append(list.Items, toTree(item))
		}
		return list
	default:
		return yamltree.Scalar(node.ShortTag(), node.Value)
	}
}
