// Package direct applies the most common steps of a kustomization to objects that are already parsed.
//
// The kustomize library parses every file for each build, writes an object as YAML and parses it twice for each JSON
// patch, and compares every object with every other. The steps here do none of that, and give the same objects.
//
// Each step returns false if it is not sure what the library would do, which includes whenever the library would fail.
// The objects are then of no further use, and the caller must run the library. No step modifies a node.
package direct

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize/library"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Objects holds the objects of a build, in order. The zero value is empty and ready to use.
type Objects struct {
	list []*object
	// byID has the objects of list under their current IDs.
	byID map[objectID]*object
}

type object struct {
	node *yamltree.Node
	id   objectID
	// earlierIDs holds the ID that the object had before each JSON patch and each change of namespace.
	earlierIDs []objectID
	// mayChangeWhenWritten is true if a scalar may be a folded block, or may have kept the quotes of a scalar that
	// a merge has replaced. The library's JSON patch writes the object as YAML, which may then change that scalar.
	mayChangeWhenWritten bool
}

// objectID is what must be unique in a build. Its namespace is never empty.
type objectID struct{ apiVersion, kind, namespace, name string }

func idOf(node *yamltree.Node) objectID {
	id := objectID{
		apiVersion: node.Text("apiVersion"),
		kind:       node.Text("kind"),
		namespace:  node.Text("metadata", "namespace"),
		name:       node.Text("metadata", "name"),
	}
	if isBuiltIn(id.apiVersion) && library.IsClusterScoped(id.apiVersion, id.kind) {
		id.namespace = resid.TotallyNotANamespace
	} else if id.namespace == "" {
		id.namespace = resid.DefaultNamespace
	}
	return id
}

// isBuiltIn reports whether an API version may be one of Kubernetes' own, for which kustomize has a schema.
func isBuiltIn(apiVersion string) bool {
	group, _ := resid.ParseGroupVersion(apiVersion)
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
}

// originalID returns the ID that the object had before any step.
func (o *object) originalID() objectID {
	if len(o.earlierIDs) > 0 {
		return o.earlierIDs[0]
	}
	return o.id
}

func (o *object) hasOrHadID(id objectID) bool { return o.id == id || slices.Contains(o.earlierIDs, id) }

// Add adds an object of a file. hasFoldedLines is true if the file has a folded block of several lines.
func (s *Objects) Add(node *yamltree.Node, hasFoldedLines bool) bool {
	// The library removes YAML's merge key even if the key is quoted.
	if !hasUsualMetadata(node) || hasKey(node, "<<") {
		return false
	}
	return s.add(&object{node: node, id: idOf(node), mayChangeWhenWritten: hasFoldedLines})
}

// AddAll adds the objects of a base.
func (s *Objects) AddAll(base *Objects) bool {
	for _, o := range base.list {
		if !s.add(o) {
			return false
		}
	}
	return true
}

func (s *Objects) add(o *object) bool {
	if s.byID == nil {
		s.byID = map[objectID]*object{}
	}
	if s.byID[o.id] != nil {
		return false
	}
	s.byID[o.id] = o
	s.list = append(s.list, o)
	return true
}

func (s *Objects) remove(o *object) {
	delete(s.byID, o.id)
	s.list = slices.DeleteFunc(s.list, func(other *object) bool { return other == o })
}

// Finish returns the output of the build. The nodes may be shared with the build's inputs.
func (s *Objects) Finish() ([]*yamltree.Node, bool) {
	if !s.referencesStayUnchanged() {
		return nil, false
	}
	var nodes []*yamltree.Node
	for _, o := range s.list {
		node := o.node
		if annotations := node.Field("metadata").Field("annotations"); annotations != nil && annotations.IsLeaf() {
			node = withMetadata(node, "annotations", nil)
		}
		nodes = append(nodes, node)
	}
	return nodes, true
}

// hasUsualMetadata reports whether kustomize accepts an object's type and metadata, and leaves them as they are.
func hasUsualMetadata(node *yamltree.Node) bool {
	metadata := node.Field("metadata")
	for _, field := range []*yamltree.Node{node.Field("apiVersion"), node.Field("kind"), metadata.Field("name")} {
		if !isUsualName(field) {
			return false
		}
	}
	if namespace := metadata.Field("namespace"); namespace != nil && !isUsualName(namespace) {
		return false
	}
	if strings.HasSuffix(node.Text("kind"), "List") || strings.HasPrefix(node.Text("apiVersion"), "/") {
		return false
	}
	annotations := metadata.Field("annotations")
	if !isAbsentOrStringMap(annotations) || !isAbsentOrStringMap(metadata.Field("labels")) {
		return false
	}
	for _, key := range annotations.Keys() {
		// An empty policy annotation may stand for a list or a mapping in the file.
		if mentionsOwnAnnotation(key) || annotations.Text(key) == "" && policy.IsAnnotation(key) {
			return false
		}
	}
	return true
}

// isUsualName reports whether a name survives kustomize, which drops its quotes and joins earlier names with commas.
func isUsualName(node *yamltree.Node) bool {
	if node == nil || node.Kind != yamltree.String {
		return false
	}
	return !strings.ContainsAny(node.Value, ", \n") && library.IsStringWithoutQuotes(node.Value)
}

func isAbsentOrStringMap(node *yamltree.Node) bool {
	if node == nil {
		return true
	}
	for key, field := range node.Fields {
		if key == "" || field.Kind != yamltree.String {
			return false
		}
	}
	return node.Kind == yamltree.Map
}

// mentionsOwnAnnotation reports whether a text may name an annotation that kustomize acts on or removes.
func mentionsOwnAnnotation(text string) bool {
	return strings.Contains(text, "config.kubernetes.io") || strings.Contains(text, "config.k8s.io")
}

// withField returns a copy of a map, which may be nil, with one field set. A nil value removes the field.
func withField(mapping *yamltree.Node, key string, value *yamltree.Node) *yamltree.Node {
	copied := yamltree.NewMap()
	if mapping != nil {
		maps.Copy(copied.Fields, mapping.Fields)
	}
	if value == nil {
		delete(copied.Fields, key)
	} else {
		copied.Fields[key] = value
	}
	return copied
}

func withMetadata(node *yamltree.Node, key string, value *yamltree.Node) *yamltree.Node {
	return withField(node, "metadata", withField(node.Field("metadata"), key, value))
}
