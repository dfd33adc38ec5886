package ui

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

var (
	githubMessage  = strings.NewReplacer("%", "%25")
	githubProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

// Annotation prints a workflow command, and reports whether the format is the one that takes them.
func (p *Printer) Annotation(level, file string, line int, message string) bool {
	if p.format == GitHub {
		fmt.Fprintf(&p.buffer, "::%s file=%s,line=%d,title=pawl lint::%s\n", level, githubProperty.Replace(text.Line(file)), line, githubMessage.Replace(text.Line(message)))
	}
	return p.format == GitHub
}
