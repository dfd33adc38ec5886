package placement

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// field is a node of a file, or of the YAML in one of the file's strings.
type field struct {
	text yamlText
	at   valuetext.Address
	// keys is the node's path in the object that it becomes a part of. It differs from at.Path in a JSON patch.
	keys         []string
	parent, node *yaml.Node
}

// walkFile visits each node of a file in the order of the text, apart from the content of a Secret.
func walkFile(file *origin.File, isPatch bool, visit func(field)) {
	walkText(yamlText{file: file.Path, isPatch: isPatch}, file.Content, visit)
}

func walkText(text yamlText, content []byte, visit func(field)) {
	for i, document := range text.parse(content) {
		field{text: text, at: valuetext.Address{Document: i}, node: document}.walk(visit)
	}
}

func (f field) walk(visit func(field)) {
	f.node = yamldoc.Resolve(f.node)
	if kind := yamldoc.Text(f.node, "kind"); kind == "Secret" || kind == "CustomResourceDefinition" {
		return
	}
	visit(f)
	form, holdsValues := release.FormAt(f.keys)
	switch {
	case f.node.Kind == yaml.MappingNode:
		for _, entry := range yamldoc.Entries(f.node) {
			inner := f.below(valueedit.Key(entry.Key.Value), entry.Key.Value, entry.Value)
			if entry.Key.Value == "value" && yamldoc.Text(f.node, "op") != "" {
				inner.keys = parsePointer(yamldoc.Text(f.node, "path")).Keys()
			}
			inner.walk(visit)
		}
	case f.node.Kind == yaml.SequenceNode:
		for i, item := range f.node.Content {
			f.below(valueedit.Index(i), strconv.Itoa(i), item).walk(visit)
		}
	case holdsPatch(f.at.Path) || release.Pattern("templatePatch").Matches(f.keys):
		patch := f.text.inner(f.at, f.node)
		patch.isPatch = true
		walkText(patch, []byte(f.node.Value), visit)
	case holdsValues && form == release.AsText:
		walkText(f.text.inner(f.at, f.node), []byte(f.node.Value), visit)
	}
}

func (f field) below(step valueedit.Step, key string, node *yaml.Node) field {
	keys := append(slices.Clip(f.keys), key)
	return field{text: f.text, at: below(f.at, step), keys: keys, parent: f.node, node: node}
}

// asMap returns the layer for a field that is a map of values.
func (f field) asMap() *layer {
	parts := []part{{value: f.node, line: f.node.Line}}
	return &layer{yamlText: f.text, form: inlineValues, root: f.at, node: f.node, parts: parts}
}

// addField adds the layers that a field has according to package release.
func (s *scanner) addField(f field) {
	if f.node.Kind == yaml.SequenceNode {
		s.addOperationsInFields(f)
	}
	form, holdsValues := release.FormAt(f.keys)
	name := yamldoc.Get(f.node, "name")
	switch {
	case !holdsValues:
	case form == release.AsParameter && name != nil:
		s.add(&layer{
			yamlText: f.text,
			form:     namedEntry,
			naming:   parameterNaming,
			root:     f.at,
			parent:   f.parent,
			node:     f.node,
			parts:    []part{{at: parseTargetPath(name.Value), line: name.Line}},
		})
	case form == release.AsText && f.node.Kind == yaml.ScalarNode:
		s.addEntry(f.text, f.at, f.node)
	case form != release.AsParameter && f.node.Kind == yaml.MappingNode:
		// A chart that makes Applications may take as a map what it writes as text.
		s.add(f.asMap())
	}
}

// addOperationsInFields adds a layer for each map of values inside which a JSON patch has operations. An operation
// that writes a whole map is a layer by itself.
func (s *scanner) addOperationsInFields(f field) {
	var roots [][]string
	for _, item := range f.node.Content {
		pointer := parsePointer(yamldoc.Text(item, "path")).Keys()
		for length := range pointer {
			form, holdsValues := release.FormAt(pointer[:length])
			isSame := func(root []string) bool { return slices.Equal(root, pointer[:length]) }
			if holdsValues && form == release.AsMap && !slices.ContainsFunc(roots, isSame) {
				roots = append(roots, pointer[:length])
			}
		}
	}
	for _, keys := range roots {
		root := keyPath(keys...)
		parts := slices.DeleteFunc(operationsOn(root, f.node), func(p part) bool { return len(p.at) == 0 })
		if len(parts) > 0 {
			s.add(&layer{yamlText: f.text, form: jsonPatch, root: f.at, node: f.node, parts: parts, valuesAt: root})
		}
	}
}
