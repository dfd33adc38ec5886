package yamldoc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Versions and digests need no escaping in any YAML style. Nothing else is written.
var writable = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_:@-]*$`)

var errSideEffect = errors.New("the edit would change more than the version")

// Apply returns content with the edits made and every other byte as it was. It
// parses the result, and fails unless just the edited scalars differ.
func Apply(content []byte, edits []*pawlv1.Edit) ([]byte, error) {
	edits = slices.SortedFunc(slices.Values(edits), func(a, b *pawlv1.Edit) int {
		return cmp.Compare(a.GetSpan().GetOffset(), b.GetSpan().GetOffset())
	})
	var edited []byte
	done := 0
	for _, edit := range edits {
		span := edit.GetSpan()
		start := int(span.GetOffset())
		if start < done || start > len(content) || !bytes.HasPrefix(content[start:], []byte(span.GetText())) {
			return nil, fmt.Errorf("%q is not at byte %d", span.GetText(), start)
		}
		if !writable.MatchString(edit.GetValue()) {
			return nil, fmt.Errorf("%q is not a version or a digest", edit.GetValue())
		}
		edited = append(append(edited, content[done:start]...), spell(edit)...)
		done = start + len(span.GetText())
	}
	edited = append(edited, content[done:]...)
	if err := verify(content, edited, edits); err != nil {
		return nil, err
	}
	return edited, nil
}

func spell(edit *pawlv1.Edit) string {
	if edit.GetSpan().GetBare() && !staysString(edit.GetValue()) {
		return `"` + edit.GetValue() + `"`
	}
	return edit.GetValue()
}

// yaml11Number matches what YAML 1.1, which Kubernetes reads, may take for a number.
var yaml11Number = regexp.MustCompile(`^[0-9][0-9_:]*(\.[0-9_]*)?([eE][-+]?[0-9]+)?$`)

func staysString(value string) bool {
	if _, isBool := Bool(value); isBool || yaml11Number.MatchString(value) {
		return false
	}
	file, fault := Parse([]byte(value))
	return fault == nil && len(file.Documents) == 1 && file.Documents[0].Tag == "!!str"
}

func verify(before, after []byte, edits []*pawlv1.Edit) error {
	original, fault := Parse(before)
	if fault != nil {
		return fault
	}
	result, fault := Parse(after)
	if fault != nil {
		return fmt.Errorf("%w: %w", errSideEffect, fault)
	}
	pending := slices.DeleteFunc(slices.Clone(edits), func(e *pawlv1.Edit) bool { return e.GetValue() == e.GetSpan().GetValue() })
	var same func(a, b *yaml.Node) bool
	same = func(a, b *yaml.Node) bool {
		if a.Kind != b.Kind || a.Anchor != b.Anchor {
			return false
		}
		if a.Value != b.Value {
			if len(pending) == 0 || a.Value != pending[0].GetSpan().GetValue() || b.Value != pending[0].GetValue() || b.Tag != "!!str" {
				return false
			}
			pending = pending[1:]
		}
		return slices.EqualFunc(a.Content, b.Content, same)
	}
	if !slices.EqualFunc(original.Documents, result.Documents, same) || len(pending) > 0 {
		return errSideEffect
	}
	return nil
}
