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

// maxRetries is how many failing parts are left out before the whole build is given up.
const maxRetries = 20

// outcome is what kustomize made of a plan.
type outcome struct {
	objects  []Object
	problems []*pawlv1.Problem
	lost     []Loss
}

func (p *plan) run() *outcome {
	o := &outcome{}
	how := attempt{without: map[string]bool{}}
	var doubt *pawlv1.Problem
	var duplicated duplicates
	built, err := p.build(how)
	for isAimed := false; err != nil; built, err = p.build(how) {
		if !isAimed && (p.isPartial || len(how.without) > 0) {
			isAimed = true
			p.aimPatches()
			continue
		}
		failed := p.explain(err)
		isHopeless := failed.part == "" || len(how.without) == maxRetries || how.without[failed.part]
		if isHopeless {
			failed.reach = p.root.reach()
		}
		o.problems = append(o.problems, failed.fault)
		duplicated = append(duplicated, failed.duplicates...)
		for _, file := range failed.reach {
			o.lost = append(o.lost, Loss{File: file, Cause: failed.fault})
		}
		if isHopeless {
			return o
		}
		how.without[failed.part] = true
		if failed.isComponent {
			doubt = failed.fault
		}
	}
	p.trace(built, how)
	for _, node := range built {
		o.objects = append(o.objects, Object{Node: node, Doubt: cmp.Or(doubt, duplicated.doubtOf(node))})
	}
	if p.copiesSecrets() {
		p.flagSecrets(o.objects, how)
	}
	return o
}

// flagSecrets finds what was copied out of Secrets. If it cannot, all but the objects' names count as that.
func (p *plan) flagSecrets(objects []Object, how attempt) {
	how.blind = p.blind
	blind, _ := p.build(how)
	for i, o := range objects {
		if o.Text("kind") == "Secret" {
			continue
		}
		objects[i].HoldsSecrets = true
		if len(blind) == len(objects) {
			flagCopies(o.Node, blind[i])
			continue
		}
		for key, field := range o.Fields {
			if key != "apiVersion" && key != "kind" && key != "metadata" {
				flagCopies(field, nil)
			}
		}
	}
}

// trace marks built objects. Those that stay unmarked have no pin that Pawl would edit.
func (p *plan) trace(built []*yamltree.Node, how attempt) {
	how.traced = true
	for _, how.narrow = range []func(string) string{nil, p.View.Narrow} {
		traced, err := p.build(how)
		if err == nil && slices.EqualFunc(built, traced, func(a, b *yamltree.Node) bool { return a.Text("kind") == b.Text("kind") }) {
			for i := range built {
				origin.Zip(built[i], traced[i])
			}
			return
		}
	}
}

var (
	// schemaMutex guards the schema that all of kustomize shares, and that a kustomization may replace.
	schemaMutex sync.RWMutex
	prepare     = sync.OnceFunc(func() {
		jsonpatch.AccumulatedCopySizeLimit = git.MaxFileSize
		openapi.Schema() // builds would race to parse it
	})
)

func (p *plan) build(how attempt) (objects []*yamltree.Node, err error) {
	prepare()
	if p.hasOpenAPI {
		schemaMutex.Lock()
		defer schemaMutex.Unlock()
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
	options := &krusty.Options{LoadRestrictions: types.LoadRestrictionsNone, PluginConfig: types.DisabledPluginConfig(), Reorder: krusty.ReorderOptionNone}
	resources, err := krusty.MakeKustomizer(options).Run(disk{plan: p, attempt: how}, fmt.Sprint("/k", p.root.number))
	if err != nil {
		return nil, err
	}
	for _, built := range resources.Resources() {
		objects = append(objects, convert(built.YNode()))
	}
	return objects, nil
}

func convert(node *yaml.Node) *yamltree.Node {
	switch node.Kind {
	case yaml.AliasNode:
		return convert(node.Alias)
	case yaml.MappingNode:
		n := yamltree.NewMap()
		for i := 0; i+1 < len(node.Content); i += 2 {
			n.Fields[node.Content[i].Value] = convert(node.Content[i+1])
		}
		return n
	case yaml.SequenceNode:
		n := &yamltree.Node{Kind: yamltree.List}
		for _, item := range node.Content {
			n.Items = append(n.Items, convert(item))
		}
		return n
	default:
		return yamltree.Scalar(node.ShortTag(), node.Value)
	}
}
