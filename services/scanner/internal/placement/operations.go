package placement

import (
	"slices"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/overlay"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// operationEditor turns edits of the values into edits of a JSON patch's list of operations.
type operationEditor struct {
	layer *layer
	// created are the targets whose parents other layers or earlier operations make.
	created []valueedit.Path
	// length is the list's length with the new operations.
	length int
	// changes come first, and deletions remove whole operations afterwards.
	changes, deletions []*pawlv1.ValueEdit
}

func (j *job) writeOperations(d *draft.Draft, l *layer, edits []*pawlv1.ValueEdit) error {
	e := &operationEditor{layer: l, length: len(l.node.Content), created: j.targetsInDefinition(l.readers[0])}
	for _, p := range l.parts {
		e.editOperation(p, edits)
	}
	for _, edit := range edits {
		if isSet(edit) {
			e.set(edit)
		}
	}
	if last := len(l.embedded) - 1; last >= 0 && len(e.deletions) == e.length {
		// An inline patch without operations goes with its whole entry.
		entry := l.embedded[last]
		entry.Path = entry.Path[:len(entry.Path)-1]
		if holder, item, isInList := splitAtList(entry); isInList {
			return yamlText{file: l.file, embedded: l.embedded[:last]}.edit(d, holder, valueedit.Delete(item))
		}
	}
	if err := l.edit(d, l.root, e.changes...); err != nil {
		return err
	}
	return l.edit(d, l.root, e.deletions...)
}

// targetsInDefinition returns the new keys of the values in a release's own manifest, which every patch comes after.
func (j *job) targetsInDefinition(r *release.Release) []valueedit.Path {
	var targets []valueedit.Path
	for _, l := range j.layersOf(r) {
		if l.form != inlineValues || l.isPatch {
			continue
		}
		for _, edit := range l.edits {
			targets = append(targets, targetOf(edit))
		}
	}
	return targets
}

func (e *operationEditor) editOperation(p part, edits []*pawlv1.ValueEdit) {
	var whole, inside []*pawlv1.ValueEdit
	for _, edit := range edits {
		switch {
		case isSet(edit) || !p.writes(sourceOf(edit)):
		case isWithin(p.at, sourceOf(edit)):
			whole = append(whole, edit)
		default:
			inside = append(inside, edit)
		}
	}
	e.editInside(p, inside)
	e.editWhole(p, whole)
}

// editInside handles the edits whose sources lie inside an operation's value.
func (e *operationEditor) editInside(p part, edits []*pawlv1.ValueEdit) {
	isRefilled := false
	for _, edit := range edits {
		from := p.inList(sourceOf(edit))
		switch {
		case isDeletion(edit):
			e.changes = append(e.changes, valueedit.Delete(from))
		case p.encloses(targetOf(edit)):
			e.changes = append(e.changes, withPaths(edit, from, p.inList(targetOf(edit))))
			isRefilled = true
		default:
			pointer, rest := e.splitTarget(targetOf(edit))
			value := e.appendOperation("add", pointer)
			e.changes = append(e.changes, withPaths(edit, from, value.Join(rest...)))
		}
	}
	// An operation must keep its value, even if nothing is left in it.
	if removed := removedPaths(edits); !isRefilled && len(removed) > 0 && isEmptied(p.value, p.at, removed) {
		e.changes = append(e.changes, valueedit.Set(p.valuePath, []byte("{}")))
	}
}

// editWhole handles the edits whose sources include all that an operation writes. The first move changes the
// operation's path, and each further target gets an operation of its own.
func (e *operationEditor) editWhole(p part, edits []*pawlv1.ValueEdit) {
	operation := p.valuePath[:1]
	isRemoved := len(removedPaths(edits)) > 0
	isReused := false
	for _, edit := range edits {
		if isDeletion(edit) {
			continue
		}
		pointer := targetOf(edit).Join(p.at[len(sourceOf(edit)):]...)
		var rest valueedit.Path
		// Any other operation finds the source in a weaker layer, which gets the same edit.
		if p.operation == "add" && len(p.at) == len(sourceOf(edit)) {
			pointer, rest = e.splitTarget(pointer)
		}
		if isRemoved && !isReused {
			isReused = true
			renamed := replaceText(operation.Join(valueedit.Key("path")), e.layer.pointerTo(pointer))
			e.changes = append(e.changes, renamed...)
			isConverted := edit.GetConversion() != pawlv1.Conversion_CONVERSION_UNSPECIFIED
			if p.operation != "remove" && (len(rest) > 0 || isConverted) {
				move := withPaths(edit, p.valuePath, p.valuePath.Join(rest...))
				move.Action = pawlv1.ValueAction_VALUE_ACTION_MOVE
				e.changes = append(e.changes, move)
			}
			continue
		}
		value := e.appendOperation(p.operation, pointer)
		if p.operation != "remove" {
			duplicate := withPaths(edit, p.valuePath, value.Join(rest...))
			duplicate.Action = pawlv1.ValueAction_VALUE_ACTION_COPY
			e.changes = append(e.changes, duplicate)
		}
	}
	if isRemoved && !isReused {
		e.deletions = append(e.deletions, valueedit.Delete(operation))
	}
}

// set writes a new value into the last operation that encloses its path.
func (e *operationEditor) set(edit *pawlv1.ValueEdit) {
	for _, p := range slices.Backward(e.layer.parts) {
		if p.operation != "test" && p.encloses(targetOf(edit)) {
			e.changes = append(e.changes, valueedit.Set(p.inList(targetOf(edit)), edit.GetJson()))
			return
		}
	}
}

// splitTarget returns the path of the operation that adds a target, and the rest of the target, which goes into the
// operation's value. An operation cannot create the parents of its path.
func (e *operationEditor) splitTarget(target valueedit.Path) (pointer, rest valueedit.Path) {
	depth := 1
	for depth < len(target) && e.hasParent(target[:depth]) {
		depth++
	}
	e.created = append(e.created, target)
	return target[:depth], target[depth:]
}

func (e *operationEditor) hasParent(at valueedit.Path) bool {
	isBelow := func(target valueedit.Path) bool { return len(target) > len(at) && isWithin(target, at) }
	if slices.ContainsFunc(e.created, isBelow) {
		return true
	}
	inline := inlineValuesOf(e.layer.readers[0])
	return isCollection(valueAt(inline, at)) && !isWithinAny(at, removedPaths(e.layer.edits))
}

// appendOperation adds an operation without a value, and returns the path at which the value goes.
func (e *operationEditor) appendOperation(name string, at valueedit.Path) valueedit.Path {
	item := valueedit.Path{valueedit.Index(e.length)}
	e.length++
	e.changes = append(e.changes, e.layer.newOperation(item, name, at)...)
	return item.Join(valueedit.Key("value"))
}

// newOperation returns the edits that write an operation on a path of the values, without its value.
func (l *layer) newOperation(item valueedit.Path, name string, at valueedit.Path) []*pawlv1.ValueEdit {
	return []*pawlv1.ValueEdit{
		valueedit.Set(item.Join(valueedit.Key("op")), yamltree.NewString(name).JSON()),
		valueedit.Set(item.Join(valueedit.Key("path")), yamltree.NewString(l.pointerTo(at)).JSON()),
	}
}

func (l *layer) pointerTo(at valueedit.Path) string {
	return overlay.Pointer(l.valuesAt.Join(at...).Keys())
}

// inList converts a path of the values to a path from the list of operations. It must lie within the part.
func (p part) inList(at valueedit.Path) valueedit.Path { return p.valuePath.Join(at[len(p.at):]...) }

func withPaths(edit *pawlv1.ValueEdit, source, target valueedit.Path) *pawlv1.ValueEdit {
	changed := proto.CloneOf(edit)
	changed.Source = source.Message()
	changed.Target = target.Message()
	return changed
}

// isEmptied reports whether removing some paths leaves nothing of the mapping at a path.
func isEmptied(node *yaml.Node, at valueedit.Path, removed []valueedit.Path) bool {
	if isWithinAny(at, removed) {
		return true
	}
	entries := yamldoc.Entries(node)
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(entry yamldoc.Entry) bool {
		return !isEmptied(entry.Value, at.Join(valueedit.Key(entry.Key.Value)), removed)
	})
}
