package placement

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/templatetext"
)

// naming says how an entry of a list names the one value that it sets.
type naming struct {
	// pathKey has the value's path. valueKey has its text, and is "" if that is written elsewhere.
	pathKey, valueKey string
	// noun is for messages.
	noun string
}

var (
	targetPathNaming = naming{pathKey: "targetPath", noun: "targetPath"}
	parameterNaming  = naming{pathKey: "name", valueKey: "value", noun: "parameter"}
)

// writeEntry changes where an entry puts its value. A ConfigMap, a Secret or a file that has the value stays as it is.
func (l *layer) writeEntry(d *draft.Draft, edits []*pawlv1.ValueEdit) error {
	// rewrites has the edits of the entry for each target.
	var rewrites [][]*pawlv1.ValueEdit
	for _, edit := range edits {
		if isDeletion(edit) {
			continue
		}
		target := targetOf(edit).Join(l.parts[0].at[len(sourceOf(edit)):]...)
		converted, err := l.convertEntry(edit)
		if err != nil {
			return err
		}
		if !l.hasSiblingFor(target) {
			rewrites = append(rewrites, append(replaceText(keyPath(l.naming.pathKey), target.String()), converted...))
		}
	}
	isRemoved := len(removedPaths(edits)) > 0
	if isRemoved && len(rewrites) == 1 {
		return l.edit(d, l.root, rewrites[0]...)
	}
	holder, entry, isInList := splitAtList(l.root)
	if !isInList {
		return fmt.Errorf("the %s at %s is not in a list, so it cannot be repeated or deleted",
			l.naming.noun, problem.Where(l.locate(l.parts[0].at)))
	}
	for _, rewrite := range rewrites {
		end := entry[:1].Join(valueedit.Index(l.listLength(d, holder, entry[:1])))
		duplicate := valueedit.KeepingSources([]*pawlv1.ValueEdit{valueedit.Move(entry, end)})
		if err := l.edit(d, holder, duplicate...); err != nil {
			return err
		}
		if err := l.edit(d, below(holder, end...), rewrite...); err != nil {
			return err
		}
	}
	if !isRemoved {
		return nil
	}
	return l.edit(d, holder, valueedit.Delete(entry))
}

// hasSiblingFor reports whether another parameter of the list sets a path, as after the fix of an earlier wave.
func (l *layer) hasSiblingFor(target valueedit.Path) bool {
	if l.naming != parameterNaming || l.parent == nil {
		return false
	}
	return slices.ContainsFunc(l.parent.Content, func(sibling *yaml.Node) bool {
		return sibling != l.node && yamldoc.Text(sibling, l.naming.pathKey) == target.String()
	})
}

// convertEntry returns the edits of an entry that give its value the form which an edit asks for.
func (l *layer) convertEntry(edit *pawlv1.ValueEdit) ([]*pawlv1.ValueEdit, error) {
	if edit.GetConversion() == pawlv1.Conversion_CONVERSION_UNSPECIFIED {
		return nil, nil
	}
	at := l.parts[0].at
	refusal := fmt.Errorf("%s comes from the %s at %s, which cannot change the value's form",
		at, l.naming.noun, problem.Where(l.locate(at)))
	text := yamldoc.Text(l.node, l.naming.valueKey)
	if text == "" || templatetext.HasAction(text) || len(at) != len(sourceOf(edit)) {
		return nil, refusal
	}
	value := valueAt(l.readers[0].Values.Values, at)
	if value.Text() != text {
		return nil, refusal
	}
	var decoded any
	err := json.Unmarshal(value.JSON(), &decoded)
	converted, conversionErr := valueedit.Convert(decoded, edit.GetConversion())
	_, isList := converted.([]any)
	_, isMap := converted.(map[string]any)
	if cmp.Or(err, conversionErr) != nil || isList || isMap || fmt.Sprint(converted) == text {
		return nil, refusal
	}
	return replaceText(keyPath(l.naming.valueKey), fmt.Sprint(converted)), nil
}

// splitAtList splits the address of a list's item into the mapping that holds the list, and the key and the index.
func splitAtList(at valuetext.Address) (holder valuetext.Address, item valueedit.Path, isInList bool) {
	cut := len(at.Path) - 2
	if cut < 0 || at.Path[cut].IsIndex || !at.Path[cut+1].IsIndex {
		return at, nil, false
	}
	return valuetext.Address{Document: at.Document, Path: at.Path[:cut]}, at.Path[cut:], true
}
