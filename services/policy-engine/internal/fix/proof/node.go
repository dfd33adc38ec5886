package proof

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"hash/fnv"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// shape is what a node holds.
type shape int

const (
	scalarShape shape = iota
	mapShape
	listShape
	// renderShape is the top of a tree. Its children are the objects.
	renderShape
)

// node is a part of a render. A scalar node is a field.
type node struct {
	shape shape
	// key is the key in a map. In a list it is the name of an item, a flag or a variable, and may be empty.
	key      string
	text     string
	children []*node
	// parent is nil for an object, because several renders may share the object.
	parent *node
	// id is set only for an object.
	id manifest.ID
	// isSetting is true for a flag and for an environment variable.
	isSetting bool
	// isFile is true for a text whose lines or settings are its children.
	isFile bool
	// hash covers the key and all that the node holds.
	hash uint64
	// features is nil until the node's similarity to another is needed.
	features map[string]int
}

func newScalar(key, text string) *node {
	return (&node{key: key, text: text}).sealed()
}

// newParent returns nil if there are no children, as the API server treats an empty map or list as absent.
func newParent(form shape, key string, children []*node) *node {
	children = slices.DeleteFunc(children, func(child *node) bool { return child == nil })
	if len(children) == 0 {
		return nil
	}
	n := &node{shape: form, key: key, children: children}
	for _, child := range children {
		child.parent = n
	}
	return n.sealed()
}

func (n *node) sealed() *node {
	content := append([]byte{byte(n.shape)}, n.key+"\x00"+n.text...)
	for _, child := range n.children {
		content = binary.BigEndian.AppendUint64(content, child.hash)
	}
	hash := fnv.New64a()
	_, _ = hash.Write(content) // A hash takes any bytes.
	n.hash = hash.Sum64()
	return n
}

// newObject leaves out the apiVersion, which the chart chooses to fit the cluster.
func newObject(object *manifest.Object) *node {
	var children []*node
	for _, key := range object.Keys() {
		isSecretData := object.ID.Kind == "Secret" && (key == "data" || key == "stringData")
		if key != "apiVersion" && !isSecretData {
			children = append(children, newNode(key, object.Get(key), "."+key))
		}
	}
	if object.ID.Kind == "Secret" {
		children = append(children, newNode("data", secretData(object), ".data"))
	}
	n := newParent(mapShape, "", children)
	n.id = object.ID
	return n
}

// secretData returns what a Secret holds, whether it is written as data or as stringData.
func secretData(secret *manifest.Object) manifest.Value {
	data := manifest.Map{}
	for _, key := range secret.Get("data").Keys() {
		data[key] = secret.Text("data", key)
		if decoded, err := base64.StdEncoding.DecodeString(secret.Text("data", key)); err == nil {
			data[key] = string(decoded)
		}
	}
	for _, key := range secret.Get("stringData").Keys() {
		data[key] = secret.Text("stringData", key)
	}
	return manifest.Value{Raw: data}
}

// meaningfulWhenEmpty has the keys at which an empty map says something.
var meaningfulWhenEmpty = []string{"emptyDir", "podSelector", "namespaceSelector", "selfSigned"}

// newNode returns nil for a value that says nothing. at is the keys that lead to the value, as in ".spec.ports".
func newNode(key string, value manifest.Value, at string) *node {
	switch value.Raw.(type) {
	case nil:
		return nil
	case manifest.Map:
		if len(value.Map()) == 0 && slices.Contains(meaningfulWhenEmpty, key) {
			return newScalar(key, "{}")
		}
		var children []*node
		for _, name := range value.Keys() {
			if !manifest.IsVolatileMetadata(key, name, value.Get(name)) {
				children = append(children, newNode(name, value.Get(name), at+"."+name))
			}
		}
		return newParent(mapShape, key, children)
	case manifest.List:
		return newParent(listShape, key, newItems(key, value.Items(), at))
	}
	if strings.Contains(at, ".resources.") {
		if quantity, err := resource.ParseQuantity(value.Text()); err == nil {
			return newScalar(key, quantity.String())
		}
	}
	return newText(key, value.Text(), at)
}

func newItems(listKey string, items []manifest.Value, at string) []*node {
	isComposite := func(item manifest.Value) bool { return item.Map() != nil || item.IsList() }
	if (listKey == "args" || listKey == "command") && !slices.ContainsFunc(items, isComposite) {
		return newArguments(items, at)
	}
	var children []*node
	for _, item := range items {
		name := item.Text("name")
		if listKey == "env" && name != "" && item.Get("valueFrom").Raw == nil {
			variable := newText(name, item.Text("value"), at)
			variable.isSetting = true
			children = append(children, variable)
		} else {
			children = append(children, newNode(name, item, at))
		}
	}
	return children
}

// fields yields the scalars at or below the node.
func (n *node) fields() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.walk(yield) }
}

func (n *node) walk(yield func(*node) bool) bool {
	if n.shape == scalarShape {
		return yield(n)
	}
	for _, child := range n.children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

// ancestry yields the node, and then each node around it up to its object.
func (n *node) ancestry() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for at := n; at != nil && yield(at); {
			at = at.parent
		}
	}
}

// enclosing returns the nearest node at or around n that passes a test, or nil.
func (n *node) enclosing(test func(*node) bool) *node {
	for at := range n.ancestry() {
		if test(at) {
			return at
		}
	}
	return nil
}

func (n *node) object() *node { return n.enclosing((*node).isObject) }

func (n *node) isObject() bool { return n.id.Kind != "" }

func (n *node) isItem() bool { return n.parent != nil && n.parent.shape == listShape }

func (n *node) isContainer() bool {
	return n.isItem() && n.shape == mapShape && (n.parent.key == "containers" || n.parent.key == "initContainers")
}

func (n *node) isObjectName() bool {
	return n.key == "name" && n.parent.key == "metadata" && n.parent.parent.isObject()
}

// isLabel is true for a label, and for a selector's demand for a label.
func (n *node) isLabel() bool {
	return slices.Contains([]string{"labels", "matchLabels", "selector"}, n.parent.key)
}

func (n *node) isBoolean() bool { return n.text == "true" || n.text == "false" }

// child returns the child with a key, or nil. The node may be nil.
func (n *node) child(key string) *node {
	if n == nil {
		return nil
	}
	index := slices.IndexFunc(n.children, func(child *node) bool { return child.key == key })
	if index < 0 {
		return nil
	}
	return n.children[index]
}

// path returns the node's place in its object, as in ".spec.containers[app].image".
func (n *node) path() string {
	switch {
	case n.parent == nil:
		return ""
	case n.isItem():
		return n.parent.path() + "[" + n.key + "]"
	default:
		return n.parent.path() + "." + n.key
	}
}

// String names the node for people. It does not look into a Secret's file, whose keys may be secret too.
func (n *node) String() string {
	object := n.object()
	if n == object {
		return n.id.String()
	}
	shown := n
	if object.id.Kind == "Secret" {
		shown = cmp.Or(n.enclosing(func(at *node) bool { return at.parent == object.child("data") }), n)
	}
	return strings.TrimPrefix(shown.path(), ".") + " of " + object.id.String()
}
