package placement

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// specValues leads from the top of a HelmRelease to its values.
var specValues = keyPath("spec", "values")

// scanner lists whatever looks like a layer, in the order of the text. It never lists the content of a Secret object.
type scanner struct{ layers []*layer }

// scanFile returns the possible layers of a file. isPatch is true for a file that configures a build.
func scanFile(file *origin.File, isPatch bool) []*layer {
	s := &scanner{}
	text := yamlText{file: file.Path, isPatch: isPatch}
	documents := text.parse(file.Content)
	switch {
	case isPatch || (len(documents) > 0 && isObject(documents[0])):
		s.scanDocuments(text, documents)
	case !text.isTemplate:
		s.addValuesFile(text, documents)
	}
	walkFile(file, isPatch, s.addField)
	return s.layers
}

// parseDocuments returns nothing for a text that is not YAML. The build reports that, if it matters.
func parseDocuments(content []byte) []*yaml.Node {
	parsed, err := yamldoc.Parse(content)
	if err != nil || parsed.CheckAliases() != nil {
		return nil
	}
	return parsed.Documents
}

func isObject(document *yaml.Node) bool {
	hasBody := yamldoc.Get(document, "metadata") != nil || yamldoc.Get(document, "items") != nil
	return hasBody && yamldoc.Text(document, "apiVersion") != "" && yamldoc.Text(document, "kind") != ""
}

func (s *scanner) scanDocuments(text yamlText, documents []*yaml.Node) {
	for i, document := range documents {
		s.scan(text, valuetext.Address{Document: i}, nil, document)
	}
}

func below(at valuetext.Address, steps ...valueedit.Step) valuetext.Address {
	return valuetext.Address{Document: at.Document, Path: at.Path.Join(steps...)}
}

// inner returns the text of the string at an address.
func (t yamlText) inner(at valuetext.Address, scalar *yaml.Node) yamlText {
	t.embedded = append(slices.Clip(t.embedded), at)
	t.linesBefore += scalar.Line
	if scalar.Style&yaml.LiteralStyle == 0 {
		t.linesBefore-- // Only a block starts on the next line.
	}
	return t
}

func (s *scanner) scan(text yamlText, at valuetext.Address, parent, node *yaml.Node) {
	node = yamldoc.Resolve(node)
	switch {
	case node.Kind == yaml.MappingNode:
		s.scanMapping(text, at, parent, node)
	case node.Kind == yaml.SequenceNode:
		s.addJSONPatch(text, at, node)
		for i, item := range node.Content {
			s.scan(text, below(at, valueedit.Index(i)), node, item)
		}
	case holdsPatch(at.Path):
		patch := text.inner(at, node)
		patch.isPatch = true
		s.scanDocuments(patch, parseDocuments([]byte(node.Value)))
	}
}

func holdsPatch(at valueedit.Path) bool {
	keys := append([]string{"", ""}, at.Keys()...)
	last := len(keys) - 1
	return keys[last] == "patch" || keys[last] == "jsonOp" || keys[last-1] == "patchesStrategicMerge"
}

func (s *scanner) scanMapping(text yamlText, at valuetext.Address, parent, node *yaml.Node) {
	kind := yamldoc.Text(node, "kind")
	if target := yamldoc.Get(node, "targetPath"); target != nil && target.Kind == yaml.ScalarNode {
		parts := []part{{at: parseTargetPath(target.Value), line: target.Line}}
		entry := &layer{yamlText: text, form: namedEntry, root: at, parent: parent, node: node, parts: parts}
		entry.naming = targetPathNaming
		s.add(entry)
		return
	}
	if kind == "Secret" || kind == "CustomResourceDefinition" {
		return
	}
	// A patch with a target may have any kind.
	if strings.HasSuffix(kind, "HelmRelease") || yamldoc.Get(node, "spec", "values") != nil {
		s.addInlineValues(text, at, node)
	}
	for _, entry := range yamldoc.Entries(yamldoc.Get(node, "data")) {
		s.addEntry(text, below(at, keyPath("data", entry.Key.Value)...), entry.Value)
	}
	if strings.HasPrefix(yamldoc.Text(node, "path"), "/data/") {
		s.addEntry(text, below(at, valueedit.Key("value")), yamldoc.Get(node, "value"))
	}
	for _, entry := range yamldoc.Entries(node) {
		// What looks like a layer in these fields is only the chart's input or output.
		if key := entry.Key.Value; key != "values" && key != "postRenderers" {
			s.scan(text, below(at, valueedit.Key(key)), node, entry.Value)
		}
	}
}

func (s *scanner) add(l *layer) { s.layers = append(s.layers, l) }

func (s *scanner) addInlineValues(text yamlText, at valuetext.Address, object *yaml.Node) {
	spec := yamldoc.Get(object, "spec")
	if spec == nil {
		return
	}
	values, line := child(spec, "values", spec.Line)
	// Among the resources, only a patch of Flux's beta APIs is an object inside another object.
	text.isPatch = text.isPatch || slices.Contains(at.Path, valueedit.Key("patchesStrategicMerge"))
	s.add(&layer{
		yamlText: text,
		form:     inlineValues,
		root:     below(at, specValues...),
		parent:   object,
		node:     values,
		parts:    []part{{value: values, line: line}},
	})
}

// addEntry adds a string such as an entry of a ConfigMap, if it holds a map.
func (s *scanner) addEntry(text yamlText, at valuetext.Address, entry *yaml.Node) {
	entry = yamldoc.Resolve(entry)
	if entry != nil && entry.Kind == yaml.ScalarNode {
		inner := text.inner(at, entry)
		documents := inner.parse([]byte(entry.Value))
		s.addValuesFile(inner, documents)
	}
}

// addValuesFile adds the first document of a text, which is where its values are.
func (s *scanner) addValuesFile(text yamlText, documents []*yaml.Node) {
	if len(documents) == 0 || documents[0].Kind != yaml.MappingNode {
		return
	}
	values := documents[0]
	s.add(&layer{yamlText: text, form: valuesFile, node: values, parts: []part{{value: values, line: values.Line}}})
}

// addJSONPatch adds a list if it has operations on the values.
func (s *scanner) addJSONPatch(text yamlText, at valuetext.Address, list *yaml.Node) {
	if parts := operationsOn(specValues, list); len(parts) > 0 {
		s.add(&layer{yamlText: text, form: jsonPatch, root: at, node: list, parts: parts, valuesAt: specValues})
	}
}

// operationsOn returns a part for each operation of a list that writes the values at a path of its object.
func operationsOn(values valueedit.Path, list *yaml.Node) []part {
	last := len(values) - 1
	var parts []part
	for i, item := range list.Content {
		p := part{
			value:     yamldoc.Get(item, "value"),
			line:      item.Line,
			operation: yamldoc.Text(item, "op"),
			index:     i,
			valuePath: valueedit.Path{valueedit.Index(i), valueedit.Key("value")},
		}
		if !slices.Contains([]string{"add", "replace", "remove", "test"}, p.operation) {
			continue
		}
		pointer := parsePointer(yamldoc.Text(item, "path"))
		switch {
		case isWithin(pointer, values):
			p.at = pointer[len(values):]
		case slices.Equal(pointer, values[:last]):
			p.value = yamldoc.Get(p.value, values[last].Key)
			p.valuePath = p.valuePath.Join(values[last])
		default:
			continue
		}
		parts = append(parts, p)
	}
	return parts
}

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

// parsePointer reads the path of an operation. An index becomes the key that spells it.
func parsePointer(pointer string) valueedit.Path {
	return keyPath(lists.Map(strings.Split(strings.TrimPrefix(pointer, "/"), "/"), pointerUnescaper.Replace)...)
}
