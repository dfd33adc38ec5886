package direct

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

// applyOperations applies a JSON patch that only adds, replaces and removes, and that keeps the object's ID.
func (o *object) applyOperations(operations []*yamltree.Node) bool {
	if o.mayChangeWhenWritten || !survivesWriting(o.node) {
		return false
	}
	node := o.node
	if node.Get("metadata", "annotations") == nil {
		// The library records the earlier ID in an annotation, so a patch always finds annotations to add to.
		node = withMetadata(node, "annotations", yamltree.NewMap())
	}
	for _, written := range operations {
		pointer, isAbsolute := strings.CutPrefix(written.Text("path"), "/")
		change := operation{verb: written.Text("op"), value: written.Field("value")}
		if !isAbsolute || !change.isSupported() {
			return false
		}
		node = change.apply(node, strings.Split(pointer, "/"))
		if node == nil {
			return false
		}
	}
	o.node = node
	o.earlierIDs = append(o.earlierIDs, o.id)
	return hasUsualMetadata(node) && idOf(node) == o.id && survivesWriting(node)
}

// operation is an operation of a JSON patch, without its path.
type operation struct {
	verb  string
	value *yamltree.Node
}

func (op operation) isSupported() bool {
	if op.verb == "remove" {
		return op.value == nil
	}
	return op.value.Get() != nil && (op.verb == "add" || op.verb == "replace")
}

// apply returns a copy of a node in which the operation is applied at a path. It returns nil if the path is missing.
func (op operation) apply(node *yamltree.Node, path []string) *yamltree.Node {
	if node == nil || !isCollection(node) {
		return nil
	}
	if node.Kind == yamltree.List {
		return op.applyToList(node, path)
	}
	key := pointerUnescaper.Replace(path[0])
	if len(path) > 1 {
		changed := op.apply(node.Field(key), path[1:])
		if changed == nil {
			return nil
		}
		return withField(node, key, changed)
	}
	if op.verb != "add" && node.Get(key) == nil {
		return nil
	}
	return withField(node, key, op.value)
}

func (op operation) applyToList(list *yamltree.Node, path []string) *yamltree.Node {
	items := slices.Clone(list.Items)
	index, err := strconv.Atoi(path[0])
	if path[0] == "-" {
		index = len(items)
	} else if err != nil || index < 0 || index > len(items) {
		return nil
	}
	switch {
	case len(path) == 1 && op.verb == "add":
		items = slices.Insert(items, index, op.value)
	case index == len(items) || items[index].Kind == yamltree.Null:
		return nil
	case len(path) > 1:
		items[index] = op.apply(items[index], path[1:])
		if items[index] == nil {
			return nil
		}
	case op.verb == "replace":
		items[index] = op.value
	default:
		items = slices.Delete(items, index, index+1)
	}
	return &yamltree.Node{Kind: yamltree.List, Items: items}
}
