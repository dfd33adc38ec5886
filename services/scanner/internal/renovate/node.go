package renovate

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/titanous/json5"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// maxDepth is how deeply a configuration's values may be nested.
const maxDepth = 32

// node is a JSON5 value with its place in a file. Its methods accept nil, which stands for a missing value.
type node struct {
	at *pawlv1.Location
	// fields is set for an object, and items for an array.
	fields map[string]*node
	items  []*node
	// text is a string's value, or any other scalar as it is written. It is "" for null.
	text string
}

// span is a part of the text that is being parsed. The library hands out slices of that text without copying them, so
// a span's capacity tells where it starts.
type span struct{ text []byte }

func (s *span) UnmarshalJSON(text []byte) error {
	s.text = text
	return nil
}

// parser reads one file.
type parser struct {
	content []byte
	// locate returns the location of a line.
	locate func(line int) *pawlv1.Location
}

// parse reads a file that must hold an object. JSON5 includes JSON, with or without comments.
func parse(content []byte, locate func(line int) *pawlv1.Location) (*node, error) {
	// The library needs a line end after a final comment.
	content = append(bytes.Clone(bytes.TrimPrefix(content, []byte("\ufeff"))), '\n')
	p := parser{content: content, locate: locate}
	var whole span
	if err := json5.Unmarshal(content, &whole); err != nil {
		line := 1
		if syntaxErr, ok := errors.AsType[*json5.SyntaxError](err); ok {
			line = p.lineAt(int(syntaxErr.Offset) - 1)
		}
		return nil, fmt.Errorf("%s: this is not valid JSON5: %w", problem.Where(locate(line)), err)
	}
	root, err := p.read(whole, 0)
	if err == nil && root.fields == nil {
		err = errors.New("it must be an object")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: this is not a Renovate configuration: %w", problem.Where(locate(1)), err)
	}
	return root, nil
}

func (p parser) lineAt(offset int) int {
	return 1 + bytes.Count(p.content[:min(max(offset, 0), len(p.content)-1)], []byte("\n"))
}

func (p parser) read(value span, depth int) (*node, error) {
	if depth > maxDepth {
		return nil, errors.New("it is nested too deeply")
	}
	n := &node{at: p.locate(p.lineAt(cap(p.content) - cap(value.text)))}
	switch {
	case bytes.HasPrefix(value.text, []byte("{")):
		return n, p.readFields(n, value, depth)
	case bytes.HasPrefix(value.text, []byte("[")):
		return n, p.readItems(n, value, depth)
	case bytes.HasPrefix(value.text, []byte(`"`)), bytes.HasPrefix(value.text, []byte("'")):
		return n, json5.Unmarshal(value.text, &n.text)
	case string(value.text) != "null":
		n.text = string(value.text)
	}
	return n, nil
}

func (p parser) readFields(n *node, object span, depth int) error {
	var fields map[string]span
	if err := json5.Unmarshal(object.text, &fields); err != nil {
		return err
	}
	n.fields = map[string]*node{}
	for key, value := range fields {
		field, err := p.read(value, depth+1)
		if err != nil {
			return err
		}
		n.fields[key] = field
	}
	return nil
}

func (p parser) readItems(n *node, array span, depth int) error {
	var items []span
	if err := json5.Unmarshal(array.text, &items); err != nil {
		return err
	}
	n.items = []*node{}
	for _, value := range items {
		item, err := p.read(value, depth+1)
		if err != nil {
			return err
		}
		n.items = append(n.items, item)
	}
	return nil
}

func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	return n.fields[key]
}

// value returns a scalar's text, or "".
func (n *node) value() string {
	if n == nil {
		return ""
	}
	return n.text
}

// list returns an array's items. Renovate accepts a single value in place of an array.
func (n *node) list() []*node {
	switch {
	case n == nil:
		return nil
	case n.text != "" || n.fields != nil:
		return []*node{n}
	}
	return n.items
}

func (n *node) texts() []string { return lists.Map(n.list(), (*node).value) }
