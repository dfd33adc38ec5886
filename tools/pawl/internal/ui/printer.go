// Package ui prints for people on a terminal, and plainly for pipes and scripts.
package ui

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/text"
)

// Printer collects a result, so that it is written once and has one error.
type Printer struct {
	out    io.Writer
	format Format
	buffer bytes.Buffer
	// width is 0 unless out is a terminal.
	width  int
	colour bool
	// streams is true if the result is one of many.
	streams bool
}

// NewPrinter returns a printer that suits out.
func NewPrinter(out io.Writer, format Format) *Printer {
	p := &Printer{out: out, format: format}
	if format == Table {
		p.width = terminalWidth(out)
		p.colour = p.width > 0 && os.Getenv("NO_COLOR") == ""
	}
	return p
}

// Streaming has a result take one line of JSON, or one of several YAML documents.
func (p *Printer) Streaming() *Printer {
	p.streams = true
	return p
}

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

// Width is the terminal's, or 0 if the output is not for one.
func (p *Printer) Width() int { return p.width }

// Result is printed by its JSON fields, or for people by Show.
type Result interface{ Show(p *Printer) }

// Print writes a result in the printer's format.
func Print(p *Printer, result Result) error {
	switch p.format {
	case JSON:
		content, err := encodeJSON(result, !p.streams)
		if err != nil {
			return err
		}
		p.buffer.Write(content)
	case YAML:
		content, err := encodeJSON(result, false)
		if err == nil {
			content, err = yaml.JSONToYAML(content)
		}
		if err != nil {
			return err
		}
		if p.streams {
			p.buffer.WriteString("---\n")
		}
		p.buffer.Write(content)
	default:
		result.Show(p)
	}
	_, err := p.buffer.WriteTo(p.out)
	return err
}

// Style is a colour on a terminal, and nothing elsewhere.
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
	if !p.colour || style == Plain || s == "" {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}

// Gap starts a new paragraph.
func (p *Printer) Gap() {
	if p.buffer.Len() > 0 && !bytes.HasSuffix(p.buffer.Bytes(), []byte("\n\n")) {
		p.buffer.WriteByte('\n')
	}
}

// Line prints a line, which may hold outside text.
func (p *Printer) Line(style Style, line string) {
	line = text.Line(line)
	if p.format == Markdown {
		line = escapeMarkdown(line) + "  "
	} else if p.width > 0 {
		line = wrap(line, 0, p.width)
	}
	p.buffer.WriteString(p.paint(style, line) + "\n")
}

// YAML prints a document as it is. Its encoder has escaped whatever a terminal would obey.
func (p *Printer) YAML(document []byte) {
	if p.format != Markdown {
		p.buffer.Write(document)
		return
	}
	for line := range bytes.Lines(document) {
		p.buffer.WriteString("    " + string(line))
	}
}

// The zero-width space keeps a forge from reading a mention.
var markdownEscaper = strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`, "_", `\_`, "~", `\~`, "`", "\\`", "[", `\[`,
	"#", `\#`, "&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

func escapeMarkdown(s string) string { return markdownEscaper.Replace(s) }

// Item prints a line of a list, which may hold outside text.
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
