package valuetext

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// scanner finds the bytes of each parsed node, by reading the text in step with the parser's tree. The parser says
// where a node starts, but not where it ends, nor where its colon, dash and comments are.
type scanner struct {
	*document
	at    int
	nodes map[*yaml.Node]*node
	// isLost is true once the text has failed to match the tree.
	isLost bool
	lostAt int
}

// scan reads a text that has at most one document, and no document markers.
func scan(text string) (*document, error) {
	file, syntaxErr := yamldoc.Parse([]byte(text))
	if syntaxErr == nil {
		syntaxErr = file.CheckAliases()
	}
	if syntaxErr != nil {
		return nil, errors.New(syntaxErr.Message)
	}
	s := &scanner{document: &document{text: text, comments: map[int]bool{}}, nodes: map[*yaml.Node]*node{}}
	if len(file.Documents) > 0 {
		s.root = s.node(file.Documents[0], nil)
	}
	if s.isLost {
		return nil, refuse(s.lostAt, `Pawl cannot edit YAML with a key after "?", or with a map that lacks its braces`)
	}
	s.skip()
	return s.document, nil
}

func (s *scanner) lose() {
	if !s.isLost {
		s.isLost = true
		s.lostAt = s.at
	}
}

// skip passes white space and comments, and notes the comments.
func (s *scanner) skip() {
	for s.at = s.skipAny(s.at, whiteSpace); s.byteAt(s.at) == '#'; s.at = s.skipAny(s.at, whiteSpace) {
		s.comments[s.at] = true
		s.at = s.lineEnd(s.at)
	}
}

// take passes the next token if it is the given indicator.
func (s *scanner) take(indicator byte) bool {
	s.skip()
	if s.byteAt(s.at) != indicator {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expect(indicator byte) {
	if !s.take(indicator) {
		s.lose()
	}
}

func (s *scanner) node(parsed *yaml.Node, owner *entry) *node {
	n := &node{Node: parsed, owner: owner, target: s.nodes[parsed.Alias]}
	s.nodes[parsed] = n
	s.properties(n)
	n.start = s.at
	if !n.isEmpty() {
		s.skip()
		n.start = s.at
		s.content(n)
	}
	n.end = s.at
	if n.properties == "" {
		n.begin = n.start
	}
	return n
}

// properties passes a node's anchor and tag.
func (s *scanner) properties(n *node) {
	needsAnchor := n.Anchor != ""
	needsTag := n.Style&yaml.TaggedStyle != 0
	for (needsAnchor || needsTag) && !s.isLost {
		s.skip()
		start := s.at
		if n.properties == "" {
			n.begin = start
		}
		if needsAnchor && s.take('&') {
			needsAnchor = false
			n.anchorAt = start
			s.word(n.Anchor)
			s.anchors = append(s.anchors, n)
		} else {
			needsTag = false
			s.expect('!')
			s.at = s.findAny(s.at, whiteSpace)
		}
		n.properties = strings.TrimSpace(n.properties + " " + s.text[start:s.at])
	}
	n.propertiesEnd = s.at
}

func (s *scanner) content(n *node) {
	switch {
	case n.Kind == yaml.AliasNode:
		s.expect('*')
		s.word(n.Value)
		s.aliases = append(s.aliases, n)
	case n.isFlow():
		s.expect(n.brackets()[0])
		s.collection(n)
		s.take(',')
		s.expect(n.brackets()[1])
	case n.Kind != yaml.ScalarNode:
		s.collection(n)
	case n.isBlockScalar():
		s.blockScalar(n)
	case n.quote() != "":
		s.quoted(n.quote()[0])
	default:
		s.word(n.Value)
	}
}

func (s *scanner) collection(n *node) {
	for rest := n.Content; len(rest) > 0 && !s.isLost; rest = rest[1:] {
		if n.isFlow() && len(n.entries) > 0 {
			s.expect(',')
		}
		s.skip()
		e := &entry{parent: n, start: s.at}
		n.entries = append(n.entries, e)
		s.entries = append(s.entries, e)
		if n.Kind == yaml.MappingNode {
			s.key(e, rest[0])
			rest = rest[1:]
		} else if !n.isFlow() {
			s.expect('-')
		}
		e.afterIndicator = s.at
		e.value = s.node(rest[0], e)
	}
}

// key passes a key and its colon. In a flow map, a key without a value needs no colon.
func (s *scanner) key(e *entry, parsed *yaml.Node) {
	e.key = s.node(parsed, e)
	if s.take(':') {
		return
	}
	if !e.parent.isFlow() {
		s.lose()
	}
	s.at = e.key.end
}

// word passes the text of a value that has no escapes. Only its white space differs from what is written.
func (s *scanner) word(value string) {
	for _, c := range []byte(value) {
		if strings.IndexByte(whiteSpace, c) >= 0 {
			continue
		}
		s.at = s.skipAny(s.at, whiteSpace)
		if s.byteAt(s.at) != c {
			s.lose()
			return
		}
		s.at++
	}
}

func (s *scanner) quoted(quote byte) {
	s.expect(quote)
	for ; s.at < len(s.text); s.at++ {
		c := s.text[s.at]
		isEscape := quote == '"' && c == '\\' || quote == '\'' && strings.HasPrefix(s.text[s.at:], "''")
		if isEscape && s.at+1 < len(s.text) {
			s.at++
		} else if c == quote {
			s.at++
			return
		}
	}
	s.lose()
}

func (s *scanner) blockScalar(n *node) {
	headerEnd := s.findAny(s.at, whiteSpace)
	keepsBlankLines := strings.Contains(s.text[s.at:headerEnd], "+")
	if comment := s.skipAny(headerEnd, blanks); s.byteAt(comment) == '#' {
		s.comments[comment] = true
	}
	s.at = s.lineEnd(s.at)
	s.word(n.Value)
	s.at = s.lineEnd(s.at)
	for keepsBlankLines && s.nextLine(s.at) < len(s.text) && s.endsLine(s.nextLine(s.at)) {
		s.at = s.lineEnd(s.nextLine(s.at))
	}
}
