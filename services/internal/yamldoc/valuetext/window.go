package valuetext

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// window is the part of a file that holds one document. A document in a block scalar is edited where it stands, since
// YAML that is indented as a whole means the same.
type window struct {
	// file is the whole file, with a final newline.
	file       string
	newline    string
	start, end int
	// margin is the indentation of the whole document.
	margin   int
	document *document
	// rootAt is the offset in the document at which the values start, or else their nearest parent.
	rootAt int
}

// refusal is a reason not to edit, with its offset in the document as it was before the edits.
type refusal struct {
	at     int
	reason string
}

func (r *refusal) Error() string { return r.reason }

func refuse(at int, format string, args ...any) error {
	return &refusal{at: at, reason: fmt.Sprintf(format, args...)}
}

// locate gives an error its line in the file.
func (w *window) locate(err error) error {
	at := w.rootAt
	if located, ok := errors.AsType[*refusal](err); ok {
		at = located.at
	}
	return &yamldoc.Error{Line: yamldoc.LineOf([]byte(w.file), min(w.start+at, len(w.file))), Message: err.Error()}
}

// findWindow returns the document in which a request's values are written.
func findWindow(request Request) (*window, error) {
	w := &window{file: string(request.Content), newline: "\n"}
	if line, _, _ := strings.Cut(w.file, "\n"); strings.HasSuffix(line, "\r") {
		w.newline = "\r\n"
	}
	text := strings.TrimPrefix(w.file, "\ufeff")
	w.start = len(w.file) - len(text)
	if text != "" && !strings.HasSuffix(text, "\n") {
		w.file += w.newline
	}
	w.end = len(w.file)
	for _, address := range request.Embedded {
		if err := w.enterDocument(address); err != nil {
			return nil, w.locate(err)
		}
		if err := w.enterScalar(address); err != nil {
			return nil, w.locate(err)
		}
	}
	if err := w.enterDocument(request.Root); err != nil {
		return nil, w.locate(err)
	}
	return w, nil
}

// enterDocument narrows the window to a document. A text without any document has an empty one at its end.
func (w *window) enterDocument(address Address) error {
	w.rootAt = 0
	found := 0
	parts := w.splitDocuments()
	for i, part := range parts {
		text := w.file[part.start:part.end]
		if !hasContent(text) && (i < len(parts)-1 || found > 0) {
			continue
		}
		if found < address.Document {
			found++
			continue
		}
		w.start = part.start
		w.end = part.end
		var err error
		w.document, err = scan(text)
		if err != nil {
			return err
		}
		for _, e := range w.document.root.follow(address.Path) {
			w.rootAt = e.start
		}
		return nil
	}
	return fmt.Errorf("there is no document number %d", address.Document+1)
}

// hasContent reports whether the text between two document markers counts as a document.
func hasContent(text string) bool {
	file, err := yamldoc.Parse([]byte(text))
	if err != nil {
		return !strings.Contains("\n"+text, "\n%") // Directives such as %YAML stand before a marker.
	}
	return len(file.Documents) > 0
}

type byteRange struct{ start, end int }

// splitDocuments returns the parts of the window between the markers "---" and "...".
func (w *window) splitDocuments() []byteRange {
	parts := []byteRange{{start: w.start, end: w.end}}
	margin := strings.Repeat(" ", w.margin)
	at := w.start
	for line := range strings.Lines(w.file[w.start:w.end]) {
		isMarked := strings.HasPrefix(line, margin+"---") || strings.HasPrefix(line, margin+"...")
		if after := w.margin + len("---"); isMarked && strings.IndexByte(whiteSpace, line[after]) >= 0 {
			if rest := strings.TrimSpace(line[after:]); rest == "" || rest[0] == '#' {
				after = len(line)
			}
			parts[len(parts)-1].end = at
			parts = append(parts, byteRange{start: at + after, end: w.end})
		}
		at += len(line)
	}
	return parts
}

// enterScalar narrows the window to the lines of a block scalar.
func (w *window) enterScalar(address Address) error {
	d := w.document
	trail := d.root.follow(address.Path)
	if len(trail) == 0 || len(trail) < len(address.Path) {
		return fmt.Errorf("%s is not set", address.Path)
	}
	scalar := trail[len(trail)-1].value.resolved()
	if !scalar.isBlockScalar() {
		return fmt.Errorf("the YAML in %s is %s; write it as a block that starts with |", address.Path, formOf(scalar))
	}
	start := d.nextLine(scalar.start)
	end := d.nextLine(scalar.end)
	w.margin = d.column(d.skipAny(start, whiteSpace))
	if strings.TrimSpace(scalar.Value) == "" {
		w.margin = d.column(scalar.owner.start) + styleOf(d, Request{}).mapIndent
	}
	w.end = w.start + end
	w.start += start
	return nil
}

func formOf(scalar *node) string {
	if scalar.Kind == yaml.ScalarNode && scalar.quote() != "" {
		return "in quotes"
	}
	return "not a block of text"
}
