package valuetext

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// layer is the decoded documents of a file, or of the YAML in one of its scalars.
type layer []any

// readLayers decodes a file, and then each embedded text in turn. An embedded text is left out of the layer around it.
func readLayers(content []byte, embedded []Address) ([]layer, error) {
	var layers []layer
	for depth := 0; ; depth++ {
		file, syntaxErr := yamldoc.Parse(content)
		if syntaxErr == nil {
			syntaxErr = file.CheckAliases()
		}
		if syntaxErr != nil && depth > 0 {
			return nil, fmt.Errorf("in the text of %s, %s", embedded[depth-1].Path, syntaxErr.Error())
		}
		if syntaxErr != nil {
			return nil, syntaxErr
		}
		var documents layer
		for _, root := range file.Documents {
			documents = append(documents, decode(root))
		}
		layers = append(layers, documents)
		if depth == len(embedded) {
			return layers, nil
		}
		path := embedded[depth].fromLayer()
		value, _ := valueedit.Get([]any(documents), path)
		text, isText := value.(string)
		if !isText {
			return nil, fmt.Errorf("%s holds no text", embedded[depth].Path)
		}
		put([]any(documents), path, "")
		content = []byte(text)
	}
}

// fromLayer returns the path from a list of documents to the node.
func (a Address) fromLayer() valueedit.Path {
	return valueedit.Path{valueedit.Index(a.Document)}.Join(a.Path...)
}

// put sets the value at a path, creating missing maps. It returns the changed tree, and whether the path could be made.
func put(tree any, path valueedit.Path, value any) (any, bool) {
	if len(path) == 0 {
		return value, true
	}
	step := path[0]
	var isPut bool
	if items, isList := tree.([]any); isList && step.IsIndex && step.Index >= 0 && step.Index < len(items) {
		items[step.Index], isPut = put(items[step.Index], path[1:], value)
		return items, isPut
	}
	if tree == nil {
		tree = map[string]any{}
	}
	if entries, isMap := tree.(map[string]any); isMap && !step.IsIndex {
		entries[step.Key], isPut = put(entries[step.Key], path[1:], value)
	}
	return tree, isPut
}

// expectation is what the edited file must decode to.
type expectation struct {
	request Request
	layers  []layer
	// root is the edited document as it was.
	root *node
	// paths holds the source and the target of each edit, from the top of the document.
	paths []valueedit.Path
	// shared holds the anchored collections that the edits reach into.
	shared map[*node]bool
}

// expect applies the edits to the decoded file, which it changes.
func expect(request Request, layers []layer, d *document) (*expectation, error) {
	x := &expectation{request: request, layers: layers, root: d.root, shared: map[*node]bool{}}
	for _, edit := range request.Edits {
		if err := checkVariables(d, request.Root.Path, edit); err != nil {
			return nil, err
		}
		for _, path := range []*pawlv1.ValuePath{edit.GetSource(), edit.GetTarget()} {
			if len(path.GetSteps()) > 0 {
				x.notePath(request.Root.Path.Join(valueedit.PathOf(path)...), path == edit.GetTarget())
			}
		}
	}
	innermost := &layers[len(layers)-1]
	if len(*innermost) == 0 {
		*innermost = layer{nil}
	}
	found, _ := valueedit.Get([]any(*innermost), request.Root.fromLayer())
	edited, err := applyAtRoot(found, request.Edits)
	if err != nil {
		return nil, err
	}
	if _, isPut := put([]any(*innermost), request.Root.fromLayer(), edited); !isPut {
		return nil, fmt.Errorf("%s cannot be added, because something else is in its place", request.Root.Path)
	}
	return x, nil
}

// applyAtRoot is valueedit.Apply for a root that may also be a list, such as the operations of a JSON patch.
func applyAtRoot(root any, edits []*pawlv1.ValueEdit) (any, error) {
	if values, isMap := root.(map[string]any); isMap || root == nil {
		return valueedit.Apply(values, edits)
	}
	_, isList := root.([]any)
	holder := valueedit.Path{valueedit.Key("")}
	var wrapped []*pawlv1.ValueEdit
	for _, edit := range edits {
		edit = proto.CloneOf(edit)
		for _, message := range []*pawlv1.ValuePath{edit.GetSource(), edit.GetTarget()} {
			path := valueedit.PathOf(message)
			if len(path) == 0 {
				continue
			}
			if !isList || !path[0].IsIndex {
				return nil, errors.New("the values are not a map")
			}
			message.Steps = holder.Join(path...).Message().GetSteps()
		}
		wrapped = append(wrapped, edit)
	}
	edited, err := valueedit.Apply(map[string]any{"": root}, wrapped)
	if items, hasItems := valueedit.Get(edited, holder); hasItems {
		return items, nil
	}
	return []any{}, err
}

// checkVariables refuses a conversion whose result depends on what a variable stands for. Only a split at a slash that
// comes before every variable does not.
func checkVariables(d *document, root valueedit.Path, edit *pawlv1.ValueEdit) error {
	path := valueedit.PathOf(edit.GetSource())
	trail := d.root.follow(root.Join(path...))
	if edit.GetConversion() == pawlv1.Conversion_CONVERSION_UNSPECIFIED || len(trail) == 0 {
		return nil
	}
	source := trail[len(trail)-1]
	before, _, hasVariable := strings.Cut(source.value.resolved().Value, "${")
	if !hasVariable || isSplit(edit) && strings.Contains(before, "/") {
		return nil
	}
	return refuse(source.start, "%s holds a variable, so Pawl cannot convert it", path)
}

func (x *expectation) notePath(path valueedit.Path, isTarget bool) {
	x.paths = append(x.paths, path)
	for depth, passed := range x.root.follow(path) {
		holder := passed.parent
		if isTarget || depth < len(path)-1 {
			x.noteShared(passed.value.resolved())
		}
		x.noteShared(holder)
	}
}

func (x *expectation) noteShared(n *node) {
	for ; n != nil; n = n.container() {
		if n.Anchor != "" && n.isCollection() {
			x.shared[n] = true
		}
	}
}

func (x *expectation) isMetBy(text string) bool {
	layers, err := readLayers([]byte(text), x.request.Embedded)
	if err != nil {
		return false
	}
	last := len(layers) - 1
	index := x.request.Root.Document
	if len(layers[last]) != len(x.layers[last]) || !x.agree(x.root, nil, x.layers[last][index], layers[last][index]) {
		return false
	}
	layers[last][index] = x.layers[last][index]
	return reflect.DeepEqual(layers, x.layers)
}

// agree compares the wanted and the actual value at a path, where the original document had the given node. The other
// uses of an anchor that is edited may differ.
func (x *expectation) agree(original *node, path valueedit.Path, want, got any) bool {
	if reflect.DeepEqual(want, got) {
		return true
	}
	if original == nil {
		return false
	}
	isEdited := slices.ContainsFunc(x.paths, func(edited valueedit.Path) bool { return edited.IsWithin(path) })
	if !isEdited && slices.ContainsFunc(original.merged(), func(part *node) bool { return x.shared[part] }) {
		return true
	}
	steps := stepsInto(want)
	if len(steps) == 0 || !slices.Equal(steps, stepsInto(got)) {
		return false
	}
	for _, step := range steps {
		var child *node
		if found := original.child(step); found != nil {
			child = found.value
		}
		wantChild, _ := valueedit.Get(want, valueedit.Path{step})
		gotChild, _ := valueedit.Get(got, valueedit.Path{step})
		if !x.agree(child, path.Join(step), wantChild, gotChild) {
			return false
		}
	}
	return true
}

func stepsInto(value any) valueedit.Path {
	var steps valueedit.Path
	entries, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		steps = append(steps, valueedit.Key(key))
	}
	items, _ := value.([]any)
	for i := range items {
		steps = append(steps, valueedit.Index(i))
	}
	return steps
}
