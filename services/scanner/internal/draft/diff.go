package draft

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
)

// secretContent matches a text that may hold what a Secret has. A reference to a Secret in valuesFrom does not match,
// unless the same file has a data field.
var secretContent = regexp.MustCompile(`(?s)secretGenerator|stringData|\bSecret\b.*\bdata\b|\bdata\b.*\bSecret\b`)

// Diff returns the draft's changes for people to read. It shows no line that may hold a part of a Secret.
func (d *Draft) Diff() (string, error) {
	var all strings.Builder
	for _, name := range d.Names() {
		content, _ := d.Read(name)
		contextLines := 1
		if secretContent.Match(content) {
			contextLines = 0
			// In flow style, a Secret may share a line with the edit.
			if hasFlowDocument(content) {
				continue
			}
		}
		diff, err := valuetext.Diff(name, d.Original(name), content, contextLines)
		if err != nil {
			return "", err
		}
		all.WriteString(diff)
	}
	return all.String(), nil
}

func hasFlowDocument(content []byte) bool {
	parsed, err := yamldoc.Parse(content)
	isFlow := func(document *yaml.Node) bool { return document.Style&yaml.FlowStyle != 0 }
	return err == nil && slices.ContainsFunc(parsed.Documents, isFlow)
}
