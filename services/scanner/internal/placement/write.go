package placement

import (
	"cmp"
	"errors"
	"slices"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/pin"
	"github.com/pawl-dev/pawl/services/scanner/internal/templatetext"
)

// writeLayers makes each layer's edits in its text.
func (j *job) writeLayers(d *draft.Draft) error {
	// Deleting an item of a list changes the addresses of the later layers, so those go first.
	for _, l := range slices.Backward(j.layers) {
		edits := l.fittedEdits()
		if j.keepsSources(l) {
			edits = valueedit.KeepingSources(edits)
		}
		if len(edits) == 0 {
			continue
		}
		if err := cmp.Or(j.checkSOPS(l, edits), j.checkOverrides(l)); err != nil {
			return err
		}
		if err := j.writeLayer(d, l, edits); err != nil {
			return err
		}
		for _, edit := range edits {
			j.described = appendNew(j.described, describe(edit, l.locate(subjectOf(edit))))
		}
	}
	return nil
}

func (j *job) writeLayer(d *draft.Draft, l *layer, edits []*pawlv1.ValueEdit) error {
	switch l.form {
	case jsonPatch:
		return j.writeOperations(d, l, edits)
	case namedEntry:
		return l.writeEntry(d, edits)
	default:
		return l.edit(d, l.root, edits...)
	}
}

// fittedEdits adapts the edits of a release's merged values to what this one layer has.
func (l *layer) fittedEdits() []*pawlv1.ValueEdit {
	removed := removedPaths(l.edits)
	var fitted []*pawlv1.ValueEdit
	for _, edit := range l.edits {
		if isSet(edit) || isDeletion(edit) {
			fitted = appendNew(fitted, edit)
			continue
		}
		source := l.find(sourceOf(edit))
		isNull := source != nil && yamldoc.IsNull(source)
		// An earlier wave may have written the new key here already.
		target := l.find(targetOf(edit))
		isTargetKept := !yamldoc.IsNull(target) && !isWithinAny(targetOf(edit), removed)
		isDone := isTargetKept && (isNull || target.Kind != yaml.MappingNode)
		switch {
		case isDone && valueedit.RemovesSource(edit):
			fitted = appendNew(fitted, valueedit.Delete(sourceOf(edit)))
		case isDone:
		case isNull:
			unconverted := proto.CloneOf(edit)
			unconverted.Conversion = pawlv1.Conversion_CONVERSION_UNSPECIFIED
			fitted = append(fitted, unconverted)
		default:
			fitted = append(fitted, edit)
		}
	}
	return fitted
}

// checkSOPS refuses edits after which sops could no longer decrypt the layer's file.
func (j *job) checkSOPS(l *layer, edits []*pawlv1.ValueEdit) error {
	keys := l.root.Path.Keys()
	for _, address := range l.embedded {
		keys = append(keys, address.Path.Keys()...)
	}
	for _, edit := range edits {
		keys = slices.Concat(keys, sourceOf(edit).Keys(), targetOf(edit).Keys())
		if !isSet(edit) {
			keys = appendKeys(keys, l.find(sourceOf(edit)))
		} else if documents := parseDocuments(edit.GetJson()); len(documents) > 0 {
			keys = appendKeys(keys, documents[0])
		}
	}
	if reason := pin.WhySOPSForbidsKeys(j.snapshot, l.locate(subjectOf(edits[0])), keys); reason != "" {
		return errors.New(reason)
	}
	return nil
}

// appendKeys appends every key below a node, which may be nil.
func appendKeys(keys []string, node *yaml.Node) []string {
	node = yamldoc.Resolve(node)
	if node == nil {
		return keys
	}
	for i, inner := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			keys = append(keys, inner.Value)
		}
		keys = appendKeys(keys, inner)
	}
	return keys
}

// replaceText returns the edits that give a scalar another text.
func replaceText(at valueedit.Path, text string) []*pawlv1.ValueEdit {
	return []*pawlv1.ValueEdit{valueedit.Delete(at), valueedit.Set(at, yamltree.NewString(text).JSON())}
}

// listLength returns how many items a list has in a draft.
func (t yamlText) listLength(d *draft.Draft, holder valuetext.Address, list valueedit.Path) int {
	if node := t.nodeIn(d, below(holder, list...)); node != nil {
		return len(node.Content)
	}
	return 0
}

// nodeIn returns the node that a draft has at an address of the text, or nil.
func (t yamlText) nodeIn(d *draft.Draft, at valuetext.Address) *yaml.Node {
	content, _ := d.Read(t.file)
	if t.isTemplate {
		content = templatetext.Mask(content)
	}
	var node *yaml.Node
	for _, address := range append(slices.Clip(t.embedded), at) {
		documents := parseDocuments(content)
		if address.Document >= len(documents) {
			return nil
		}
		node, _ = part{value: documents[address.Document]}.find(address.Path)
		if node == nil {
			return nil
		}
		content = []byte(node.Value)
	}
	return node
}
