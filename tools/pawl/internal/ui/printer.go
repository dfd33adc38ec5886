// Package ui is the terminal interface of the pawl command: it prints results in each output format, shows progress,
// and parses flag values.
package ui

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/text"
)

// Printer prints a result in one format. Output is buffered until Print writes it, so only Print can fail.
type Printer struct {
	out    io.Writer
	format Format
	buffer bytes.Buffer
	// width is the terminal's width, or 0 if the output is not a table on a terminal.
	width      int
	usesColour bool
	// isStreaming is true if the result is one of a stream of results.
	isStreaming bool
}

// NewPrinter returns a printer that writes to out. Tables are coloured and wrapped only if out is a terminal.
func NewPrinter(out io.Writer, format Format) *Printer {
	p := &Printer{out: out, format: format}
	if format == Table {
		p.width = terminalWidth(out)
		p.usesColour = p.width > 0 && os.Getenv("NO_COLOR") == ""
	}
	return p
}

// NewTerminalPrinter returns a printer that writes tables for a terminal of a given width, without colour.
func NewTerminalPrinter(out io.Writer, width int) *Printer {
	return &Printer{out: out, format: Table, width: width}
}

// IsTerminal reports whether p prints tables on a terminal.
func (p *Printer) IsTerminal() bool { return p.width > 0 }

// Streaming sets p up for a stream of results, and returns p. Each result is then one line of JSON, or one YAML
// document with a separator before it.
func (p *Printer) Streaming() *Printer {
	p.isStreaming = true
	return p
}

// terminalWidth returns the number of columns, or 0 if out is not a terminal that understands escape sequences.
func terminalWidth(out io.Writer) int {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return cmp.Or(width, 80)
}

// Result is what a command prints. The JSON and YAML formats marshal it, and the other formats call Show.
type Result interface{ Show(p *Printer) }

// Print writes a result in the printer's format.
func (p *Printer) Print(result Result) error {
	var err error
	switch p.format {
	case JSON:
		err = p.marshalJSON(result)
	case YAML:
		err = p.marshalYAML(result)
	default:
		result.Show(p)
	}
	if err != nil {
		return err
	}
	_, err = p.buffer.WriteTo(p.out)
	return err
}

func (p *Printer) marshalJSON(result Result) error {
	indent := twoSpaces
	if p.isStreaming {
		indent = singleLine
	}
	content, err := encodeJSON(result, indent)
	if err != nil {
		return err
	}
	p.buffer.Write(content)
	return nil
}

func (p *Printer) marshalYAML(result Result) error {
	asJSON, err := encodeJSON(result, singleLine)
	if err != nil {
		return err
	}
	content, err := yaml.JSONToYAML(asJSON)
	if err != nil {
		return err
	}
	if p.isStreaming {
		p.buffer.WriteString("---\n")
	}
	p.buffer.Write(content)
	return nil
}

// Style is an ANSI text attribute. It has an effect only on a terminal.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

func (p *Printer) paint(style Style, s string) string {
	if !p.usesColour || style == Plain || s == "" {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}

// Gap prints a blank line, unless the output is empty or already ends with a blank line.
func (p *Printer) Gap() {
	if p.buffer.Len() > 0 && !bytes.HasSuffix(p.buffer.Bytes(), []byte("\n\n")) {
		p.buffer.WriteByte('\n')
	}
}

// Line prints a line, which may contain untrusted text.
func (p *Printer) Line(style Style, line string) {
	line = text.Line(line)
	if p.format == Markdown {
		line = escapeMarkdown(line) + "  "
	} else if p.width > 0 {
		line = wrap(line, 0, p.width)
	}
	p.buffer.WriteString(p.paint(style, line) + "\n")
}

// Heading starts a new paragraph with a heading, which may contain untrusted text.
func (p *Printer) Heading(style Style, heading string) {
	p.Gap()
	if p.format == Markdown {
		p.buffer.WriteString("#### " + escapeMarkdown(text.Line(heading)) + "\n\n")
		return
	}
	p.Line(style, heading)
}

// Item prints a list item, which may contain untrusted text.
func (p *Printer) Item(style Style, line string) {
	const indent = "  "
	line = text.Line(line)
	switch {
	case p.format == Markdown:
		p.buffer.WriteString("- " + escapeMarkdown(line) + "\n")
	case p.width > 0:
		p.buffer.WriteString(indent + p.paint(style, wrap(line, 2*len(indent), p.width)) + "\n")
	default:
		p.buffer.WriteString(indent + line + "\n")
	}
}

// Steps prints a numbered list, which may contain untrusted text.
func (p *Printer) Steps(steps []string) {
	for i, step := range steps {
		if p.format == Markdown {
			fmt.Fprintf(&p.buffer, "%d. %s\n", i+1, escapeMarkdown(text.Line(step)))
		} else {
			p.Item(Plain, fmt.Sprintf("%d. %s", i+1, step))
		}
	}
	if p.format == Markdown {
		p.Gap()
	}
}

// YAML prints a YAML document unchanged, or in Markdown as an indented code block. The document is not sanitized,
// because the YAML encoder has already escaped every character that a terminal would act on.
func (p *Printer) YAML(document []byte) {
	if p.format != Markdown {
		p.buffer.Write(document)
		return
	}
	for line := range bytes.Lines(document) {
		p.buffer.WriteString("    " + string(line))
	}
}
