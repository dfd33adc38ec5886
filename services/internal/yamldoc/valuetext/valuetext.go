// Package valuetext turns edits of a release's values into edits of the YAML text in which the values are written.
// It never serialises the YAML, so comments, order, quoting and variables stay as they are.
//
// An edit takes four steps. The editor marks the entries that go (editor.go), writes each target (write.go) and removes
// the marked entries (remove.go), scanning the text again after each change. Then the result is parsed and compared
// with what valueedit.Apply gives (verify.go).
package valuetext

import (
	"bytes"
	"errors"
	"fmt"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// Address names a node of a YAML text.
type Address struct {
	// Document is an index of yamldoc.File.Documents, which leaves out empty documents.
	Document int
	// Path leads from the top of the document to the node.
	Path valueedit.Path
}

// Request asks for the edits of one tree of values in one file.
type Request struct {
	// File is the file's name, for the locations of the edits and for errors.
	File    string
	Content []byte
	// Embedded leads to the block scalar whose text holds the values, such as a ConfigMap's entry or an inline patch.
	// The first address is in the file, and each further one is in the text of the scalar before it. Embedded is empty
	// if the values are written in the file itself.
	Embedded []Address
	// Root is where the values start in the innermost text. It is a map, which is created if it is
	// missing, or a list such as a JSON patch.
	Root Address
	// Edits have paths that start at Root. Each source must be written in this tree.
	Edits []*pawlv1.ValueEdit
}

// Edit returns the edits of the file, for yamldoc.Apply. They are in order and do not overlap. An error names the file,
// the line and the cause, and never quotes a value.
//
// A key that comes through an alias or "<<" is edited at its anchor. That changes every other use of the anchor too,
// which the caller must judge.
func Edit(request Request) ([]*pawlv1.Edit, error) {
	if len(request.Edits) == 0 {
		return nil, nil
	}
	edits, err := editAndVerify(request)
	if located, ok := errors.AsType[*yamldoc.Error](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", request.File, located.Line, located.Message)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", request.File, err)
	}
	return edits, nil
}

// ending is a way to treat a text that has no final newline. A block scalar at the end of such a text has no newline
// either, so its value would change if it stopped being last, as would that of a block scalar that became last.
type ending int

const (
	endingAsItIs ending = iota
	// endingStripped gives the last block scalar the header "|-".
	endingStripped
	// endingWithNewline adds the final newline.
	endingWithNewline
)

func editAndVerify(request Request) ([]*pawlv1.Edit, error) {
	if bytes.Count(request.Content, []byte("\r")) != bytes.Count(request.Content, []byte("\r\n")) {
		return nil, errors.New("a line ends with a lone carriage return; save the file with LF or CRLF")
	}
	before, err := readLayers(request.Content, request.Embedded)
	if err != nil {
		return nil, err
	}
	place, err := findWindow(request)
	if err != nil {
		return nil, err
	}
	expected, err := expect(request, before, place.document)
	if err != nil {
		return nil, place.locate(err)
	}
	for _, end := range []ending{endingAsItIs, endingStripped, endingWithNewline} {
		edited, err := newEditor(request, place).run(end)
		if err != nil {
			return nil, place.locate(err)
		}
		if expected.isMetBy(edited.text) {
			return edited.edits(request), nil
		}
	}
	return nil, place.locate(errors.New("the values are written so that the edit would change other values too"))
}
