// Package library calls the kustomize library, and guards the OpenAPI schema that the library keeps in a global
// variable. The schema takes long to parse, so it is parsed only when a call needs it.
package library

import (
	"fmt"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/filters/patchstrategicmerge"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

var (
	// schemaMutex guards the schema, which a kustomization may replace.
	schemaMutex sync.RWMutex

	initLibrary = sync.OnceFunc(func() {
		schemaMutex.Lock()
		defer schemaMutex.Unlock()
		jsonpatch.AccumulatedCopySizeLimit = git.MaxFileSize
		openapi.Schema() // Parse the schema now, or concurrent builds would race to parse it.
	})
)

// Build builds a folder. replacesSchema must be true if a kustomization names an OpenAPI schema of its own.
func Build(files filesys.FileSystem, dir string, replacesSchema bool) (objects []*yamltree.Node, err error) {
	initLibrary()
	if replacesSchema {
		schemaMutex.Lock()
		defer schemaMutex.Unlock()
		// Restore the default schema, and parse it again while the lock is still held.
		defer openapi.Schema()
		defer openapi.ResetOpenAPI()
	} else {
		schemaMutex.RLock()
		defer schemaMutex.RUnlock()
	}
	defer catchPanic(&err)

	kustomizer := krusty.MakeKustomizer(&krusty.Options{
		LoadRestrictions: types.LoadRestrictionsNone,
		PluginConfig:     types.DisabledPluginConfig(),
		Reorder:          krusty.ReorderOptionNone,
	})
	resources, err := kustomizer.Run(files, dir)
	if err != nil {
		return nil, err
	}
	return lists.Map(resources.Resources(), resourceToTree), nil
}

// Parse returns the objects or strategic merge patches in a YAML text.
func Parse(text string) (objects []*yamltree.Node, err error) {
	defer catchPanic(&err)
	resources, err := new(resource.Factory).SliceFromBytes([]byte(text))
	return lists.Map(resources, resourceToTree), err
}

// Merge applies a strategic merge patch to an object. It returns nil if the patch deletes the object.
func Merge(object, patch *yamltree.Node) (merged *yamltree.Node, err error) {
	initLibrary()
	schemaMutex.RLock()
	defer schemaMutex.RUnlock()
	defer catchPanic(&err)

	// A build ignores the filter's result and keeps the node that the filter has modified, so Merge does too.
	node := fromTree(object)
	filter := patchstrategicmerge.Filter{Patch: yaml.NewRNode(fromTree(patch))}
	remaining, err := filter.Filter([]*yaml.RNode{yaml.NewRNode(node)})
	if len(remaining) == 0 {
		return nil, err
	}
	return toTree(node), err
}

// IsClusterScoped reports whether kustomize knows that the objects of a type have no namespace.
func IsClusterScoped(apiVersion, kind string) bool {
	schemaMutex.RLock()
	defer schemaMutex.RUnlock()
	return openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: apiVersion, Kind: kind})
}

// IsStringWithoutQuotes reports whether kustomize takes a text for a string even if the text has no quotes.
func IsStringWithoutQuotes(text string) bool {
	return (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).ShortTag() == yaml.NodeTagString
}

// catchPanic turns a panic in the library into an error. It must be deferred.
func catchPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("kustomize crashed: %v", cause)
	}
}

func resourceToTree(r *resource.Resource) *yamltree.Node { return toTree(r.YNode()) }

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

func fromTree(tree *yamltree.Node) *yaml.Node {
	switch tree.Kind {
	case yamltree.Map:
		mapping := &yaml.Node{Kind: yaml.MappingNode, Tag: yaml.NodeTagMap}
		for _, key := range tree.Keys() {
			mapping.Content = append(mapping.Content, quoted(key), fromTree(tree.Fields[key]))
		}
		return mapping
	case yamltree.List:
		return &yaml.Node{Kind: yaml.SequenceNode, Tag: yaml.NodeTagSeq, Content: lists.Map(tree.Items, fromTree)}
	case yamltree.String:
		return quoted(tree.Value)
	default:
		scalar := &yaml.Node{Kind: yaml.ScalarNode, Value: tree.Value}
		scalar.Tag = scalar.ShortTag()
		return scalar
	}
}

func quoted(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagString, Value: text, Style: yaml.DoubleQuotedStyle}
}
