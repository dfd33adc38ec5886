package yamldoc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Versions and digests need no escaping in any YAML style. Nothing else is written.
var writable = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_:@-]*$`)

var errSideEffect = errors.New("the edit would change more than the version")

// Apply returns content with the edits made and every other byte as it was. It
// parses the result, and fails unless just the edited scalars differ.
func Apply(content []byte, edits []*pawlv1.Edit) ([]byte, error) {
	edits = slices.SortedStableFunc(slices.Values(edits), func(a, b *pawlv1.Edit) int {
		return cmp.Compare(a.GetSpan().GetOffset(), b.GetSpan().GetOffset())
	})
	// Pins that share a line each bring the same edit of it.
	edits = slices.CompactFunc(edits, func(a, b *pawlv1.Edit) bool { return proto.Equal(a, b) })
	var edited []byte
	done := 0
	for _, edit := range edits {
		span := edit.GetSpan()
		start := int(span.GetOffset())
		if start < done || start > len(content) || !bytes.HasPrefix(content[start:], []byte(span.GetText())) {
			return nil, fmt.Errorf("%q is not at byte %d", span.GetText(), start)
		}
		if !edit.GetVerbatim() && !writable.MatchString(edit.GetValue()) {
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
	if edit.GetSpan().GetBare() && !edit.GetVerbatim() && !StaysString(edit.GetValue()) {
		return `"` + edit.GetValue() + `"`
	}
	return edit.GetValue()
}

// yaml11Number matches what YAML 1.1, which Kubernetes reads, may take for a number.
var yaml11Number = regexp.MustCompile(`^[0-9][0-9_:]*(\.[0-9_]*)?([eE][-+]?[0-9]+)?$|^0_*b[-+_01]+$`)

// StaysString reports whether a value is still a string without quotes.
func StaysString(value string) bool {
	if _, isBool := Bool(value); isBool || yaml11Number.MatchString(value) {
		return false
	}
	file, fault := Parse([]byte(value))
	return fault == nil && len(file.Documents) == 1 && file.Documents[0].Tag == "!!str"
}

func verify(before, after []byte, edits []*pawlv1.Edit) error {
	var v verifier
	for _, edit := range edits {
		if edit.GetSpan().GetEmbedded() {
			v.embedded = append(v.embedded, edit)
		} else if edit.GetValue() != edit.GetSpan().GetValue() {
			v.whole = append(v.whole, edit)
		}
	}
	original, fault := Parse(before)
	switch {
	case fault != nil && len(v.whole) == 0:
		return nil // a script or a list of variables
	case fault != nil:
		return fault
	}
	result, fault := Parse(after)
	switch {
	case fault != nil:
		return fmt.Errorf("%w: %w", errSideEffect, fault)
	case slices.ContainsFunc(edits, (*pawlv1.Edit).GetVerbatim):
		return nil // these add keys, and were tried in a build
	case !slices.EqualFunc(original.Documents, result.Documents, v.same) || len(v.whole) > 0:
		return errSideEffect
	}
	return nil
}

// verifier holds the edits that may explain a difference. Each of whole must, once and in order.
type verifier struct{ whole, embedded []*pawlv1.Edit }

func (v *verifier) same(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Anchor == b.Anchor && (a.Value == b.Value || v.explains(a, b)) && slices.EqualFunc(a.Content, b.Content, v.same)
}

func (v *verifier) explains(a, b *yaml.Node) bool {
	if len(v.whole) > 0 && a.Value == v.whole[0].GetSpan().GetValue() && b.Value == v.whole[0].GetValue() {
		v.whole = v.whole[1:]
		return b.Tag == "!!str"
	}
	return b.Tag == "!!str" && slices.ContainsFunc(v.embedded, func(edit *pawlv1.Edit) bool {
		return strings.Contains(a.Value, edit.GetSpan().GetText()) && strings.Contains(b.Value, edit.GetValue())
	})
}
