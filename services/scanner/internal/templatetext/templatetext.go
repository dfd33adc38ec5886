// Package templatetext reads and edits YAML that is valid only once its template has been expanded, such as a chart's
// template or the values in an ApplicationSet.
//
// Each action in {{ }} is masked by a word, and a line that has only actions is masked by an empty line. The masked
// text is edited as YAML, and the edits are then turned into edits of the template. Only a build shows whether the
// edited template means what was intended.
package templatetext

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
)

const (
	wordPrefix = "pawlAction"
	// anyAction ends at the first "}}".
	anyAction = `\{\{(?:[^}]|\}[^}])*\}\}`
)

var (
	// lineOrAction matches a line of actions, or else one action. The group is the former, without its line break.
	lineOrAction = regexp.MustCompile(`(?m)^([ \t]*(?:` + anyAction + `[ \t]*)+)\r?$|` + anyAction)
	word         = regexp.MustCompile(wordPrefix + `\d+_`)
	emptyLine    = regexp.MustCompile(`\n\r?\n`)
)

// Parse returns the documents of a text, or nothing if it is not YAML. isMasked is true if the actions had to be
// masked. The nodes have the text's own lines.
func Parse(content []byte) (documents []*yaml.Node, isMasked bool) {
	documents = parse(content)
	isYAML := len(documents) > 0 && !slices.ContainsFunc(documents, hasMapAsKey)
	if isYAML || !bytes.Contains(content, []byte("{{")) {
		return documents, false
	}
	return parse(mask(content).text), true
}

func parse(content []byte) []*yaml.Node {
	parsed, err := yamldoc.Parse(content)
	if err != nil || parsed.CheckAliases() != nil {
		return nil
	}
	return parsed.Documents
}

// hasMapAsKey reports whether a node has what YAML makes of an action without quotes.
func hasMapAsKey(node *yaml.Node) bool {
	for i, inner := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if (isKey && inner.Kind == yaml.MappingNode) || hasMapAsKey(inner) {
			return true
		}
	}
	return false
}

// HasAction reports whether a scalar's text has an action, masked or not.
func HasAction(text string) bool { return strings.Contains(text, "{{") || word.MatchString(text) }

// Mask returns a template with its actions masked.
func Mask(content []byte) []byte { return mask(content).text }

// masked is a template with its actions masked.
type masked struct {
	original, text []byte
	replacements   []replacement
	// actions has the action behind each word.
	actions map[string]string
}

// replacement is a range of the masked text, and the range of the original that it stands for.
type replacement struct {
	start, end                 int
	originalStart, originalEnd int
	isLine                     bool
}

func mask(content []byte) masked {
	m := masked{original: content, actions: map[string]string{}}
	copied := 0
	for _, found := range lineOrAction.FindAllSubmatchIndex(content, -1) {
		r := replacement{originalStart: found[0], originalEnd: found[1], isLine: found[2] >= 0}
		m.text = append(m.text, content[copied:r.originalStart]...)
		r.start = len(m.text)
		if r.isLine {
			r.originalEnd = found[3]
			m.text = append(m.text, lineBreaksOf(content[r.originalStart:r.originalEnd])...)
		} else {
			name := wordPrefix + strconv.Itoa(len(m.actions)) + "_"
			m.actions[name] = string(content[r.originalStart:r.originalEnd])
			m.text = append(m.text, name...)
		}
		r.end = len(m.text)
		m.replacements = append(m.replacements, r)
		copied = r.originalEnd
	}
	m.text = append(m.text, content[copied:]...)
	return m
}

func lineBreaksOf(text []byte) []byte {
	return slices.DeleteFunc(slices.Clone(text), func(c byte) bool { return c != '\n' && c != '\r' })
}

// offsetInOriginal converts an offset that is not inside a replacement. At a masked line, it gives the line's start.
func (m masked) offsetInOriginal(offset int) int {
	shift := 0
	for _, r := range m.replacements {
		if r.start < offset {
			shift = r.originalEnd - r.end
		}
	}
	return offset + shift
}

// Edit is valuetext.Edit for a template. It refuses an edit that would move, repeat or delete a line of actions.
func Edit(request valuetext.Request) ([]*pawlv1.Edit, error) {
	m := mask(request.Content)
	request.Content = m.text
	edits, err := valuetext.Edit(request)
	if err != nil {
		return nil, err
	}
	for _, edit := range edits {
		span := edit.GetSpan()
		start := int(span.GetOffset())
		end := start + len(span.GetText())
		disturbs := func(r replacement) bool {
			return r.isLine && ((start <= r.end && r.start < end) || copiesEmptyLine(request, edit))
		}
		if slices.ContainsFunc(m.replacements, disturbs) {
			return nil, fmt.Errorf("%s:%d: the edit would move or delete a line of the template's own logic",
				request.File, span.GetLocation().GetLine())
		}
		span.Offset = int64(m.offsetInOriginal(start))
		span.Text = string(m.original[span.GetOffset():m.offsetInOriginal(end)])
		span.Value = span.GetText()
		span.Embedded = true
		edit.Value = word.ReplaceAllStringFunc(edit.GetValue(), func(name string) string { return m.actions[name] })
	}
	return edits, nil
}

// copiesEmptyLine reports whether an edit repeats an empty line of its source, which may be a masked line.
func copiesEmptyLine(request valuetext.Request, edit *pawlv1.Edit) bool {
	hasSource := func(e *pawlv1.ValueEdit) bool { return len(valueedit.PathOf(e.GetSource())) > 0 }
	return slices.ContainsFunc(request.Edits, hasSource) && emptyLine.MatchString(edit.GetValue())
}
