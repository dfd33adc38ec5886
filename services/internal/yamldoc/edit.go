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

// Apply returns content with the edits made and every other byte as it was. It parses the result, and fails if an edit
// of a version changes anything but its scalar, or if verbatim edits leave YAML that cannot be used. An edit whose span
// has no text is an insertion. For an edit that creates a file, content must be empty.
func Apply(content []byte, edits []*pawlv1.Edit) ([]byte, error) {
	edits = inOrder(edits)
	if slices.ContainsFunc(edits, (*pawlv1.Edit).GetCreatesFile) {
		return create(content, edits)
	}
	edited, err := splice(content, edits)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(edits, (*pawlv1.Edit).GetVerbatim) {
		err = verifyWithVerbatim(content, edited, edits)
	} else {
		err = verify(content, edited, edits)
	}
	if err != nil {
		return nil, err
	}
	return edited, nil
}

// inOrder sorts edits by offset, with an insertion before an edit that starts at the same byte. It drops repeated
// edits, because several pins may ask for the same edit of a line that they share.
func inOrder(edits []*pawlv1.Edit) []*pawlv1.Edit {
	compare := func(a, b *pawlv1.Edit) int {
		return cmp.Or(
			cmp.Compare(a.GetSpan().GetOffset(), b.GetSpan().GetOffset()),
			cmp.Compare(len(a.GetSpan().GetText()), len(b.GetSpan().GetText())),
		)
	}
	var distinct []*pawlv1.Edit
	sameSpan := 0 // the index in distinct of the first edit with the current span
	for _, edit := range slices.SortedStableFunc(slices.Values(edits), compare) {
		if len(distinct) > 0 && compare(distinct[sameSpan], edit) != 0 {
			sameSpan = len(distinct)
		}
		isSame := func(other *pawlv1.Edit) bool { return proto.Equal(edit, other) }
		if !slices.ContainsFunc(distinct[sameSpan:], isSame) {
			distinct = append(distinct, edit)
		}
	}
	return distinct
}

// create returns the content of a new file.
func create(content []byte, edits []*pawlv1.Edit) ([]byte, error) {
	if len(content) > 0 {
		return nil, errors.New("the file to be created exists already")
	}
	if len(edits) > 1 {
		return nil, errors.New("the file to be created has other edits too")
	}
	if err := CheckText(edits[0].GetValue()); err != nil {
		return nil, fmt.Errorf("the file to be created cannot be used: %w", err)
	}
	return []byte(edits[0].GetValue()), nil
}

// splice makes edits that are in order.
func splice(content []byte, edits []*pawlv1.Edit) ([]byte, error) {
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
	return append(edited, content[copied:]...), nil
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
	if !slices.EqualFunc(original.Documents, result.Documents, v.equalApartFromEdits) || len(v.pending) > 0 {
		return errSideEffect
	}
	return nil
}

// verifyWithVerbatim checks edits of which some are verbatim. Those change the tree, and the scanner has tried them in
// a build. So the edits of versions are verified alone, and the whole result must be as usable as the original.
func verifyWithVerbatim(before, after []byte, edits []*pawlv1.Edit) error {
	original, syntaxErr := Parse(before)
	if syntaxErr != nil {
		return verify(before, after, edits)
	}
	result, syntaxErr := Parse(after)
	if syntaxErr == nil && original.Check() == nil {
		syntaxErr = result.Check()
	}
	if syntaxErr != nil {
		return fmt.Errorf("%w: %w", errSideEffect, syntaxErr)
	}
	versions := slices.DeleteFunc(slices.Clone(edits), (*pawlv1.Edit).GetVerbatim)
	if len(versions) == 0 {
		return nil
	}
	withVersions, err := splice(before, versions)
	if err != nil {
		return err
	}
	return verify(before, withVersions, versions)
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
