package chartfile

import (
	"bytes"
	"errors"
	"reflect"
	"regexp"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// CheckRaise returns an error unless the version in a Chart.yaml can be raised with no effect on its other fields.
func CheckRaise(content []byte) error {
	span, err := VersionSpan(content)
	if err != nil {
		return err
	}
	next, err := Raise(span.GetValue())
	if err != nil {
		return err
	}
	raised, err := yamldoc.Apply(content, []*pawlv1.Edit{{Span: span, Value: next}})
	if err != nil {
		return err
	}
	if !differsOnlyInVersion(content, raised) {
		return errors.New("a YAML alias uses that version too")
	}
	return nil
}

func differsOnlyInVersion(a, b []byte) bool {
	first, firstErr := Parse(a)
	second, secondErr := Parse(b)
	if firstErr != nil || secondErr != nil {
		return false
	}
	second.Version = first.Version
	return reflect.DeepEqual(first, second)
}

const markPrefix = " # raised by Pawl, "

var markAtEnd = regexp.MustCompile(markPrefix + `\w+$`)

// MarkVersion ends the line of the chart's own version with a comment that has an id, in place of any earlier one.
//
// Git merges two branches that raise the version alike, and Flux then never deploys the second. With different ids,
// the second branch conflicts until it is built again on top of the first.
func MarkVersion(content []byte, id string) ([]byte, error) {
	span, err := VersionSpan(content)
	if err != nil {
		return nil, err
	}
	end := len(content)
	if length := bytes.IndexAny(content[span.GetOffset():], "\r\n"); length >= 0 {
		end = int(span.GetOffset()) + length
	}
	kept := markAtEnd.ReplaceAll(content[:end], nil)
	marked := slices.Concat(kept, []byte(markPrefix+id), content[end:])
	after, err := VersionSpan(marked)
	if err != nil || after.GetValue() != span.GetValue() || !differsOnlyInVersion(content, marked) {
		return nil, errors.New("no comment can follow the chart's version; write the version on a line of its own")
	}
	return marked, nil
}
