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

// versionOrDigest matches the values that an edit may write, unless the edit is verbatim. They need no escaping in any
// YAML style.
var versionOrDigest = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_:@-]*$`)

var errSideEffect = errors.New("the edit would change more than the version")

// Apply returns content with the edits made and every other byte as it was. It parses the result, and fails if
// anything but the edited scalars has changed.
func Apply(content []byte, edits []*pawlv1.Edit) ([]byte, error) {
	edits = slices.SortedStableFunc(slices.Values(edits), func(a, b *pawlv1.Edit) int {
		return cmp.Compare(a.GetSpan().GetOffset(), b.GetSpan().GetOffset())
	})
	// Several pins may ask for the same edit of a line that they share.
	edits = slices.CompactFunc(edits, func(a, b *pawlv1.Edit) bool { return proto.Equal(a, b) })
	var edited []byte
	copied := 0 // the offset in content up to which edited is complete
	for _, edit := range edits {
		span := edit.GetSpan()
		start := int(span.GetOffset())
		if start < copied || start > len(content) || !bytes.HasPrefix(content[start:], []byte(span.GetText())) {
			return nil, fmt.Errorf("%q is not at byte %d", span.GetText(), start)
		}
		if !edit.GetVerbatim() && !versionOrDigest.MatchString(edit.GetValue()) {
			return nil, fmt.Errorf("%q is not a version or a digest", edit.GetValue())
		}
		edited = append(edited, content[copied:start]...)
		edited = append(edited, formatValue(edit)...)
		copied = start + len(span.GetText())
	}
	edited = append(edited, content[copied:]...)
	if err := verify(content, edited, edits); err != nil {
		return nil, err
	}
	return edited, nil
}

// formatValue returns the text to write for an edit. It adds quotes if the value would otherwise not be a string.
func formatValue(edit *pawlv1.Edit) string {
	if edit.GetSpan().GetBare() && !edit.GetVerbatim() && !StaysString(edit.GetValue()) {
		return `"` + edit.GetValue() + `"`
	}
	return edit.GetValue()
}

// yaml11Number matches what YAML 1.1, which Kubernetes reads, may parse as a number.
var yaml11Number = regexp.MustCompile(`^[0-9][0-9_:]*(\.[0-9_]*)?([eE][-+]?[0-9]+)?$|^0_*b[-+_01]+$`)

// StaysString reports whether YAML reads a value as a string even if it has no quotes.
func StaysString(value string) bool {
	if _, isBool := Bool(value); isBool || yaml11Number.MatchString(value) {
		return false
	}
	file, err := Parse([]byte(value))
	return err == nil && len(file.Documents) == 1 && file.Documents[0].Tag == "!!str"
}

// verify checks that the edits account for every difference between the YAML before and after them.
func verify(before, after []byte, edits []*pawlv1.Edit) error {
	v := newVerifier(edits)
	original, err := Parse(before)
	if err != nil {
		if len(v.pending) == 0 {
			return nil // The file is not YAML. It may be a script or a list of variables.
		}
		return err
	}
	result, err := Parse(after)
	if err != nil {
		return fmt.Errorf("%w: %w", errSideEffect, err)
	}
	if slices.ContainsFunc(edits, (*pawlv1.Edit).GetVerbatim) {
		return nil // Verbatim edits add keys, so the trees differ. The scanner has tried those edits in a build.
	}
	if !slices.EqualFunc(original.Documents, result.Documents, v.equalApartFromEdits) || len(v.pending) > 0 {
		return errSideEffect
	}
	return nil
}

// verifier compares two YAML trees, and allows only the differences that edits have made.
type verifier struct {
	// pending holds the edits of whole scalars that have not been found yet. Each must be found once, and in order.
	pending []*pawlv1.Edit
	// embedded holds the edits that change only a part of a scalar.
	embedded []*pawlv1.Edit
}

func newVerifier(edits []*pawlv1.Edit) *verifier {
	v := &verifier{}
	for _, edit := range edits {
		if edit.GetSpan().GetEmbedded() {
			v.embedded = append(v.embedded, edit)
		} else if edit.GetValue() != edit.GetSpan().GetValue() {
			v.pending = append(v.pending, edit)
		}
	}
	return v
}

func (v *verifier) equalApartFromEdits(before, after *yaml.Node) bool {
	if before.Kind != after.Kind || before.Anchor != after.Anchor {
		return false
	}
	if before.Value != after.Value && !v.matchEdit(before, after) {
		return false
	}
	return slices.EqualFunc(before.Content, after.Content, v.equalApartFromEdits)
}

// matchEdit reports whether an edit accounts for a changed scalar, which must still be a string. If that edit is the
// first pending edit, it is removed from the list.
func (v *verifier) matchEdit(before, after *yaml.Node) bool {
	if after.Tag != "!!str" {
		return false
	}
	if len(v.pending) > 0 {
		next := v.pending[0]
		if before.Value == next.GetSpan().GetValue() && after.Value == next.GetValue() {
			v.pending = v.pending[1:]
			return true
		}
	}
	return slices.ContainsFunc(v.embedded, func(edit *pawlv1.Edit) bool {
		return strings.Contains(before.Value, edit.GetSpan().GetText()) &&
			strings.Contains(after.Value, edit.GetValue())
	})
}
