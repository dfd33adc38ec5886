package origin

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// maxNested is the longest text whose own YAML is traced. A longer one is traced as a whole.
const maxNested = 1 << 20

// item stands in a path for any place in a list.
const item = "[]"

// marking gives one document's scalars their sites.
type marking struct {
	*layer
	document *yaml.Node
	// isObject is true if kustomize will read the document, and false for values.
	isObject bool
	isSecret bool
	// sites makes an alias lead to the same site as its anchor.
	sites map[*yaml.Node]*Site
}

func (l *layer) markDocument(document *yaml.Node, isObject bool) *yamltree.Node {
	m := marking{layer: l, document: document, isObject: isObject, isSecret: yamldoc.Text(document, "kind") == "Secret", sites: map[*yaml.Node]*Site{}}
	return m.mark(document, make([]string, 0, 16), nil, nil)
}

func (m marking) mark(node *yaml.Node, path []string, key, mapping *yaml.Node) *yamltree.Node {
	var n *yamltree.Node
	node = yamldoc.Resolve(node)
	switch {
	case node.Kind != yaml.ScalarNode && m.isObject && isPolicyAnnotation(path):
		// Kustomize makes an empty string of such an annotation. Its site is all that shows what was written.
		n = yamltree.NewString("")
	case node.Kind == yaml.MappingNode:
		n = yamltree.NewMap()
		for _, entry := range yamldoc.Entries(node) {
			n.Fields[entry.Key.Value] = m.mark(entry.Value, m.below(path, node, entry.Key.Value), entry.Key, node)
		}
	case node.Kind == yaml.SequenceNode:
		n = &yamltree.Node{Kind: yamltree.List}
		for _, child := range node.Content {
			n.Items = append(n.Items, m.mark(child, append(path, item), nil, nil))
		}
	default:
		n = yamltree.Scalar(node.ShortTag(), node.Value)
	}
	if !n.IsLeaf() || m.isObject && selects(path) {
		return n
	}
	site := m.sites[node]
	if site == nil {
		site = m.file.newSite(&Site{layer: m.layer, Value: node.Value, node: node, key: key, mapping: mapping, document: m.document})
		m.sites[node] = site
	}
	n.Marked = m.markScalar(site, path, n.Kind == yamltree.String)
	return n
}

// below extends a path. The value of a JSON patch goes by where it will be put, and a
// patch that is written as an object starts afresh.
func (m marking) below(path []string, mapping *yaml.Node, key string) []string {
	if n := len(path); m.isObject && n > 0 && path[n-1] == item {
		switch {
		case key == "value" && (n == 1 || path[n-2] == "patch") && yamldoc.Get(mapping, "op") != nil:
			steps := strings.Split(strings.TrimPrefix(yamldoc.Text(mapping, "path"), "/"), "/")
			for i, step := range steps {
				steps[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
				if strings.Trim(step, "-0123456789") == "" {
					steps[i] = item
				}
			}
			return steps
		case n > 1 && path[n-2] == "patchesStrategicMerge":
			return []string{key}
		}
	}
	return append(path, key)
}

func isPolicyAnnotation(path []string) bool {
	return len(path) == 3 && path[0] == "metadata" && path[1] == "annotations" && policy.IsAnnotation(path[2])
}

// selects reports whether kustomize picks objects or operations by the field, so that a marker would upset it.
func selects(path []string) bool {
	n := len(path)
	switch {
	case n == 0 || path[0] == "apiVersion" || strings.HasPrefix(path[n-1], "$"):
		return true
	case path[0] == "metadata":
		return !isPolicyAnnotation(path)
	}
	isOperation := n > 1 && path[n-2] == item && (n == 2 || path[n-3] == "patch")
	return isOperation && slices.Contains([]string{"op", "path", "from"}, path[n-1])
}

func (m marking) markScalar(site *Site, path []string, isString bool) string {
	n := len(path)
	if !isString || !m.isObject {
		return markDefaults(site)
	}
	isPatch := path[n-1] == "patch" || path[n-1] == "jsonOp" || n == 2 && path[0] == "patchesStrategicMerge"
	isData := n == 2 && (path[0] == "stringData" || path[0] == "data" && !m.isSecret)
	switch {
	case (isPatch || isData) && strings.Contains(site.Value, ":") && len(site.Value) <= maxNested:
		nested, _ := parseLayer(m.file, site, []byte(site.Value))
		return nested.markText(site.Value, site, isPatch)
	case n > 2 && path[n-1] == "image" && strings.HasSuffix(path[n-3], "ontainers") && untagged.MatchString(site.Value):
		// Kustomize picks images by name, so the marker must stand where a tag would.
		return site.Value + ":" + site.marker
	case n > 1 && path[n-2] == "literals":
		key, value := SplitLiteral(site.Value)
		from := len(key) + 1 + (len(site.Value)-len(key)-1-len(value))/2
		if from <= len(site.Value) {
			return markDefaults(site.part(from, from+len(value)))
		}
	}
	return markDefaults(site)
}

var untagged = regexp.MustCompile(`^([\w.:-]+/)*[\w.-]+$`)

// SplitLiteral reads a generator's KEY=VALUE. In the document, its Marked is of the value alone.
func SplitLiteral(literal string) (key, value string) {
	key, value, _ = strings.Cut(literal, "=")
	if n := len(value); n > 1 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
		value = value[1 : n-1]
	}
	return key, value
}

// markText marks the YAML in a text, given as l, or else the text as a whole. The whole's
// marker follows the YAML as a comment.
func (l *layer) markText(text string, whole *Site, isPatch bool) string {
	if l == nil || len(l.parsed.Documents) == 0 || len(text) > maxNested ||
		l.parsed.Documents[0].Kind != yaml.MappingNode && (!isPatch || l.parsed.Documents[0].Kind != yaml.SequenceNode) {
		if isPatch {
			return ""
		}
		return markDefaults(whole)
	}
	var documents []*yamltree.Node
	for _, document := range l.parsed.Documents {
		marked := l.markDocument(document, isPatch)
		// An object's kind says where the object is defined, which is never in a patch.
		if kind := marked.Field("kind"); isPatch && kind != nil {
			kind.Marked = ""
		}
		// A test compares with real values, and the real build has made it.
		marked.Items = slices.DeleteFunc(marked.Items, func(operation *yamltree.Node) bool { return operation.Text("op") == "test" })
		documents = append(documents, marked)
	}
	return Traced(documents) + afterYAML + whole.marker
}

const afterYAML = "\n#"

// TracedYAML returns the traced copy of a text that holds YAML, or "" if it has none.
func TracedYAML(text *yamltree.Node) string {
	if end := strings.LastIndex(text.Marked, afterYAML+opening); end >= 0 {
		return text.Marked[:end]
	}
	return ""
}

var variableDefault = regexp.MustCompile(`\$\{\w+(?::[-=+?]|=)([^${}]+)\}`)

// markDefaults marks a site, and the default of each variable in it.
func markDefaults(site *Site) string {
	if !strings.Contains(site.Value, "${") {
		return site.Value + site.marker
	}
	var marked strings.Builder
	done := 0
	for _, found := range variableDefault.FindAllStringSubmatchIndex(site.Value, -1) {
		marked.WriteString(site.Value[done:found[3]] + site.part(found[2], found[3]).marker)
		done = found[3]
	}
	return marked.String() + site.Value[done:] + site.marker
}

// markVariables marks the value on each KEY=VALUE line.
func (l *layer) markVariables() string {
	var marked strings.Builder
	offset := 0
	number := 0
	for line := range strings.Lines(string(l.content)) {
		number++
		body := strings.TrimRight(line, "\r\n")
		if key, value, found := strings.Cut(body, "="); found && !strings.HasPrefix(strings.TrimLeft(key, " \t\ufeff"), "#") {
			body = key + "=" + markDefaults(l.file.newSite(&Site{layer: l, Value: value, offset: offset + len(key) + 1, line: number}))
		}
		marked.WriteString(body + "\n")
		offset += len(line)
	}
	return marked.String()
}
