package placement

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/templatetext"
)

// form is how a layer is written.
type form int

const (
	// inlineValues is a map of values inside an object, a template or a patch, such as a HelmRelease's spec.values.
	inlineValues form = iota
	// valuesFile is a whole file of values, or a string that holds such a file, such as a ConfigMap's entry.
	valuesFile
	// jsonPatch is a list of operations.
	jsonPatch
	// namedEntry sets one value by its path: a parameter, or an entry of valuesFrom that has a targetPath.
	namedEntry
)

// yamlText is a file, or a string in a file that holds YAML.
type yamlText struct {
	file string
	// embedded leads to the string. It is empty for a file.
	embedded []valuetext.Address
	// linesBefore is how many lines of the file come before the text.
	linesBefore int
	// isPatch is true for a text that configures a build, as opposed to a resource or a generator's input.
	isPatch bool
	// isTemplate is true if the text, or one around it, is YAML only with its actions masked.
	isTemplate bool
}

// layer is a part of a file that may supply values to releases.
type layer struct {
	yamlText
	form form
	// root leads to the values, to the list of operations, or to the entry.
	root valuetext.Address
	// valuesAt is where the object of a jsonPatch has its values, and naming describes a namedEntry.
	valuesAt valueedit.Path
	naming   naming
	// parent is the node that holds the root, and node is the root itself. Either may be nil.
	parent, node *yaml.Node
	parts        []part

	// readers are the releases that get the layer, even if a stronger layer overrides all of it.
	readers []*release.Release
	// err is why the layer's text cannot be edited. Its readers are then unknown.
	err error
	// edits are those that the layer is to get.
	edits []*pawlv1.ValueEdit
}

// part is a subtree of the values that a layer writes. A JSON patch has a part for each operation on the values, and
// every other layer has one part.
type part struct {
	// at is the part's path in the values.
	at valueedit.Path
	// value is nil if the part has no YAML of its own, as with a removal or a targetPath.
	value *yaml.Node
	line  int

	// operation and index are the name and the position of a JSON patch's operation.
	operation string
	index     int
	// valuePath leads from a JSON patch's list to value.
	valuePath valueedit.Path
}

// find returns the node that a part has at a path of the values, with the line of its key. The node is nil if the part
// does not have the whole of that value.
func (p part) find(at valueedit.Path) (node *yaml.Node, line int) {
	if !isWithin(at, p.at) {
		return nil, p.line
	}
	node = yamldoc.Resolve(p.value)
	line = p.line
	for _, key := range at[len(p.at):].Keys() {
		if node == nil {
			break
		}
		node, line = child(node, key, line)
	}
	return node, line
}

// child returns a mapping's value or a list's item with its line, or else nil and parentLine.
func child(node *yaml.Node, key string, parentLine int) (*yaml.Node, int) {
	for _, entry := range yamldoc.Entries(node) {
		if entry.Key.Value == key {
			return yamldoc.Resolve(entry.Value), entry.Key.Line
		}
	}
	index, err := strconv.Atoi(key)
	if err != nil || node.Kind != yaml.SequenceNode || index < 0 || index >= len(node.Content) {
		return nil, parentLine
	}
	return yamldoc.Resolve(node.Content[index]), node.Content[index].Line
}

// writes reports whether the part sets or removes a value, or something below that value.
func (p part) writes(at valueedit.Path) bool {
	node, _ := p.find(at)
	return node != nil || isWithin(p.at, at)
}

func (l *layer) writes(at valueedit.Path) bool {
	return slices.ContainsFunc(l.parts, func(p part) bool { return p.writes(at) })
}

// find returns the node that the layer has at a path of the values, or nil.
func (l *layer) find(at valueedit.Path) *yaml.Node {
	for _, p := range slices.Backward(l.parts) {
		if node, _ := p.find(at); node != nil {
			return node
		}
	}
	return nil
}

// depthOf returns how many steps of a path the layer has.
func (l *layer) depthOf(at valueedit.Path) int {
	depth := 0
	for depth < len(at) && l.writes(at[:depth+1]) {
		depth++
	}
	return depth
}

// locate returns where the layer writes a value, or else the nearest key above that value.
func (l *layer) locate(at valueedit.Path) *pawlv1.Location {
	nearest := at[:l.depthOf(at)]
	p := l.parts[max(slices.IndexFunc(l.parts, func(p part) bool { return p.writes(nearest) }), 0)]
	_, line := p.find(nearest)
	return problem.At(l.file, l.linesBefore+line)
}

func (l *layer) isReadBy(r *release.Release) bool { return slices.Contains(l.readers, r) }

// canTake reports whether a new value can be written into the layer without a further operation or entry.
func (l *layer) canTake(target valueedit.Path) bool {
	isWhole := l.form == inlineValues || l.form == valuesFile
	return isWhole || slices.ContainsFunc(l.parts, func(p part) bool { return p.encloses(target) })
}

// encloses reports whether a path lies inside a map or a list that the part writes.
func (p part) encloses(at valueedit.Path) bool {
	value := yamldoc.Resolve(p.value)
	return value != nil && value.Kind != yaml.ScalarNode && len(at) > len(p.at) && isWithin(at, p.at)
}

// parse returns the documents of the text's content, and notes whether that is a template.
func (t *yamlText) parse(content []byte) []*yaml.Node {
	documents, isMasked := templatetext.Parse(content)
	t.isTemplate = t.isTemplate || isMasked
	return documents
}

// edit makes edits in the text, with paths that start at root.
func (t yamlText) edit(d *draft.Draft, root valuetext.Address, edits ...*pawlv1.ValueEdit) error {
	if len(edits) == 0 {
		return nil
	}
	content, _ := d.Read(t.file)
	edit := valuetext.Edit
	if t.isTemplate {
		edit = templatetext.Edit
	}
	made, err := edit(valuetext.Request{
		File:     t.file,
		Content:  content,
		Embedded: t.embedded,
		Root:     root,
		Edits:    edits,
	})
	if err == nil {
		d.Apply(made)
	}
	return err
}
