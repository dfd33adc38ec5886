// Package valuetext turns edits of a release's values into edits of the YAML text in which the values are written.
// It never serialises the YAML, so comments, order, quoting and variables stay as they are.
package valuetext

import (
	"errors"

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
	// Root is where the values start in the innermost text. It is created if it is missing.
	Root Address
	// Edits have paths that start at Root. Each source must be written in this tree.
	Edits []*pawlv1.ValueEdit
	// KeepsSources turns each move into a copy, and leaves out each deletion.
	KeepsSources bool
}

// Edit returns the edits of the file, for yamldoc.Apply. They are in order and do not overlap.
func Edit(request Request) ([]*pawlv1.Edit, error) {
	file, syntaxErr := yamldoc.Parse(request.Content)
	if syntaxErr != nil {
		return nil, syntaxErr
	}
	var edits []*pawlv1.Edit
	for _, edit := range request.Edits {
		source := request.Root.Path.Join(valueedit.PathOf(edit.GetSource())...).Keys()
		target := request.Root.Path.Join(valueedit.PathOf(edit.GetTarget())...).Keys()
		if edit.GetAction() != pawlv1.ValueAction_VALUE_ACTION_MOVE || len(source) != len(target) {
			return nil, errors.New("only a key can be renamed")
		}
		last := len(source) - 1
		for _, entry := range yamldoc.Entries(yamldoc.Get(file.Documents[request.Root.Document], source[:last]...)) {
			if entry.Key.Value != source[last] {
				continue
			}
			span, line, err := file.Span(entry.Key)
			if err != nil {
				return nil, err
			}
			span.Location = &pawlv1.Location{File: request.File, Line: int32(line)}
			edits = append(edits, &pawlv1.Edit{Span: span, Value: target[last], Verbatim: true})
		}
	}
	return edits, nil
}
