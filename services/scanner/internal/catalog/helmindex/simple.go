package helmindex

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	// maxSimpleIndent and maxSimpleKey are well within the YAML parser's limits on depth and on the length of a key.
	maxSimpleIndent = 100
	maxSimpleKey    = 200
)

// simpleParser reads the YAML that is left of an index as Helm writes it, once the unused fields are removed: block
// mappings and block lists of one-line scalars. It takes a fifth of the YAML parser's time. Its nodes have only a kind,
// a value and a content, and none is a null.
//
// Each method returns nil for anything else, which is then for the YAML parser to read.
type simpleParser struct {
	// indent and text are what is left of the current line. At the end of the input, indent is -1.
	indent int
	text   string
	rest   string
}

func parseSimple(content string) *yaml.Node {
	isUnusual := func(r rune) bool { return r > '~' || r < ' ' && r != '\n' }
	if strings.ContainsFunc(content, isUnusual) {
		return nil
	}
	p := &simpleParser{rest: content}
	p.nextLine()
	root := p.mapping()
	if p.indent >= 0 {
		return nil
	}
	return root
}

// nextLine skips blank lines.
func (p *simpleParser) nextLine() {
	for p.rest != "" {
		p.indent = 0
		p.text, p.rest, _ = strings.Cut(p.rest, "\n")
		p.skip(0)
		if p.text != "" {
			return
		}
	}
	p.indent = -1
	p.text = ""
}

// skip moves past some bytes of the current line, and past the spaces after those.
func (p *simpleParser) skip(count int) {
	trimmed := strings.TrimLeft(p.text[count:], " ")
	p.indent += len(p.text) - len(trimmed)
	p.text = trimmed
}

func (p *simpleParser) isAtItem() bool {
	return p.text == "-" || strings.HasPrefix(p.text, "- ")
}

// key returns the text before the colon that ends a key, or "" if the line has no such colon.
func (p *simpleParser) key() string {
	if key, _, isFound := strings.Cut(p.text, ": "); isFound {
		return key
	}
	if key, isFound := strings.CutSuffix(p.text, ":"); isFound {
		return key
	}
	return ""
}

func (p *simpleParser) mapping() *yaml.Node {
	indent := p.indent
	if indent < 0 || indent > maxSimpleIndent {
		return nil
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	for p.indent == indent {
		written := p.key()
		key := simpleScalar(written)
		if key == nil || len(written) > maxSimpleKey {
			return nil
		}
		p.skip(len(written) + len(":"))
		value := p.fieldValue(indent)
		if value == nil {
			return nil
		}
		node.Content = append(node.Content, key, value)
	}
	return node
}

// fieldValue reads what follows the colon of a key at an indent.
func (p *simpleParser) fieldValue(keyIndent int) *yaml.Node {
	if p.text != "" {
		return p.scalar()
	}
	p.nextLine()
	switch {
	case p.indent >= keyIndent && p.isAtItem():
		return p.list()
	case p.indent > keyIndent:
		return p.mapping()
	default:
		return nil
	}
}

func (p *simpleParser) list() *yaml.Node {
	indent := p.indent
	node := &yaml.Node{Kind: yaml.SequenceNode}
	for p.indent == indent && p.isAtItem() {
		p.skip(len("-"))
		if p.text == "" {
			p.nextLine()
		}
		var item *yaml.Node
		switch {
		case p.indent <= indent:
		case p.key() != "":
			item = p.mapping()
		default:
			item = p.scalar()
		}
		if item == nil {
			return nil
		}
		node.Content = append(node.Content, item)
	}
	return node
}

// scalar reads the rest of the line. If the scalar continues on the next line, no mapping or list has that line's
// indent, and parseSimple fails.
func (p *simpleParser) scalar() *yaml.Node {
	node := simpleScalar(p.text)
	p.nextLine()
	return node
}

func simpleScalar(written string) *yaml.Node {
	if written == "" {
		return nil
	}
	value := written
	first := written[0]
	last := written[len(written)-1]
	if first == '"' || first == '\'' {
		value = strings.Trim(written, written[:1])
		if len(value) != len(written)-2 || last != first || strings.ContainsAny(value, `"'\`) {
			return nil
		}
	} else if !isSimpleUnquoted(written) {
		return nil
	}
	// A substring would keep the whole batch in memory.
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strings.Clone(value)}
}

func isSimpleUnquoted(text string) bool {
	first := text[0]
	last := text[len(text)-1]
	startsWithWord := '0' <= first && first <= '9' || !isNotASCIILetter(rune(first))
	hasIndicator := strings.Contains(text, ": ") || strings.Contains(text, " #") || last == ':' || last == ' '
	return startsWithWord && !hasIndicator && !strings.EqualFold(text, "null")
}
