package ui

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// These escape the two parts of a GitHub Actions workflow command.
var (
	githubMessageEscaper  = strings.NewReplacer("%", "%25")
	githubPropertyEscaper = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

// IsGitHub reports whether the output format is GitHub Actions workflow commands.
func (p *Printer) IsGitHub() bool { return p.format == GitHub }

// Annotation prints a GitHub Actions workflow command that attaches a message to a line of a file.
func (p *Printer) Annotation(level, file string, line int, message string) {
	file = githubPropertyEscaper.Replace(text.Line(file))
	message = githubMessageEscaper.Replace(text.Line(message))
	fmt.Fprintf(&p.buffer, "::%s file=%s,line=%d,title=pawl lint::%s\n", level, file, line, message)
}
