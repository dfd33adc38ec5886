package helmindex

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

var blockKey = regexp.MustCompile(`^(?:([\w./+-]+)|"([\w./+-]+)"|'([\w./+-]+)'):(\s.*)?$`)

// splitter picks the wanted charts' lines out of an index in block style, in which
// a chart's name is the only thing at its depth that does not start with "-".
type splitter struct {
	wanted []string

	hasAPIVersion, hasEntries, inEntries bool
	// chartIndent is 0 until the first chart is met.
	chartIndent int
	// itemIndent is that of the chart's list: 0 until its first line, and -1 if it has none in block style.
	itemIndent int
	// chart is the one whose lines are being kept, or "".
	chart string
	met   []string
	// atItem is true if the last line started one of its entries.
	atItem bool
}

// batch gathers lines, and parses them a few at a time.
type batch struct {
	lines  bytes.Buffer
	charts Charts
	wanted []string
	// hasAnchors is true once later lines may refer to those in it, so that it must be parsed whole.
	hasAnchors bool
}

func streamYAML(stream *bufio.Reader, wanted []string, batchSize int) (Charts, error) {
	s := splitter{wanted: wanted}
	kept := batch{charts: Charts{}, wanted: wanted}
	var fields sieve
	kept.lines.WriteString("entries:\n")
	for midLine, done := false, false; !done; {
		line, err := stream.ReadSlice('\n')
		done = errors.Is(err, io.EOF)
		if err != nil && !done && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		s.atItem = false
		if !midLine && !s.classify(line) {
			return nil, errLayout
		}
		isStart := !midLine
		midLine = err != nil
		if s.chart == "" {
			continue
		}
		if isStart {
			fields.before(line, &kept.lines)
		}
		if s.atItem && kept.lines.Len() > batchSize && !kept.hasAnchors {
			if err := kept.parse(fmt.Sprintf("entries:\n%*s%q:\n", s.chartIndent, "", s.chart)); err != nil {
				return nil, err
			}
		}
		if s.atItem {
			fields.atEntry(line, kept.lines.Len())
		}
		kept.lines.Write(line)
		if kept.lines.Len() > maxParsed {
			return nil, sizelimit.ExceededError{What: "the part of chart " + s.chart + " that must be parsed at once", Bytes: maxParsed}
		}
	}
	if !s.hasAPIVersion || !s.hasEntries {
		return nil, errLayout
	}
	err := kept.parse("")
	return kept.charts.sorted(), err
}

// parse takes in what has been gathered, and starts again from next, which is "" at the end.
func (b *batch) parse(next string) error {
	file, fault := yamldoc.Parse(b.lines.Bytes())
	// A fault may be only an alias of something that was left out.
	if fault != nil {
		return errLayout
	}
	b.hasAnchors = next != "" && hasAnchor(file.Documents[0])
	if b.hasAnchors {
		return nil
	}
	err := b.charts.readYAML(yamldoc.Get(file.Documents[0], "entries"), b.wanted)
	b.lines.Reset()
	b.lines.WriteString(next)
	return err
}

func hasAnchor(node *yaml.Node) bool {
	return node.Anchor != "" || slices.ContainsFunc(node.Content, hasAnchor)
}

// classify notes where a line belongs. It returns false if the layout is not the usual one.
func (s *splitter) classify(line []byte) bool {
	indent := 0
	for indent < len(line) && line[indent] == ' ' {
		indent++
	}
	isDeep := s.chartIndent > 0 && indent > s.chartIndent
	if isDeep && (s.chart == "" || s.itemIndent != 0 && indent != s.itemIndent) {
		return true
	}
	text := bytes.TrimRight(line[indent:], " \t\r\n")
	isItem := len(text) > 0 && text[0] == '-' && (len(text) == 1 || text[1] == ' ')
	switch {
	case len(text) == 0 || text[0] == '#':
		return true
	case indent == 0:
		return isItem && !s.inEntries || s.topLevel(text)
	case !s.inEntries:
		return true
	case isItem || isDeep:
		if s.itemIndent == 0 && isItem {
			s.itemIndent = indent
		} else if s.itemIndent == 0 {
			s.itemIndent = -1
		}
		s.atItem = isItem && indent == s.itemIndent
		return isDeep || indent == s.chartIndent
	}
	if s.chartIndent == 0 {
		s.chartIndent = indent
	}
	key, value, ok := splitKey(text)
	s.chart = ""
	s.itemIndent = 0
	if slices.Contains(s.wanted, key) {
		ok = ok && !slices.Contains(s.met, key)
		s.chart = key
		s.met = append(s.met, key)
	}
	if value != "" && value[0] != '#' {
		s.itemIndent = -1
	}
	return ok && indent == s.chartIndent
}

func (s *splitter) topLevel(text []byte) bool {
	if string(text) == "---" {
		return !s.hasAPIVersion && !s.hasEntries
	}
	key, value, ok := splitKey(text)
	s.chart = ""
	s.inEntries = key == "entries"
	if s.inEntries {
		ok = ok && !s.hasEntries && (value == "" || value == "{}")
		s.hasEntries = true
	}
	s.hasAPIVersion = s.hasAPIVersion || key == "apiVersion" && value != ""
	return ok
}

func splitKey(text []byte) (key, value string, ok bool) {
	match := blockKey.FindSubmatch(text)
	if match == nil {
		return "", "", false
	}
	return string(slices.Concat(match[1:4]...)), string(bytes.TrimSpace(match[4])), true
}

func parseWhole(plain io.Reader, wanted []string) (Charts, error) {
	content, err := io.ReadAll(sizelimit.Reader(plain, "an index that is malformed or not in the usual layout", maxParsed))
	if err != nil {
		return nil, err
	}
	file, fault := yamldoc.Parse(content)
	if fault != nil {
		return nil, fmt.Errorf("%w: %w", errNotIndex, fault)
	}
	if len(file.Documents) == 0 || yamldoc.Text(file.Documents[0], "apiVersion") == "" {
		return nil, fmt.Errorf("%w: it has no apiVersion", errNotIndex)
	}
	charts := Charts{}
	err = charts.readYAML(yamldoc.Get(file.Documents[0], "entries"), wanted)
	return charts.sorted(), err
}

func (c Charts) readYAML(entries *yaml.Node, wanted []string) error {
	for _, chart := range yamldoc.Entries(entries) {
		name := chart.Key.Value
		list := yamldoc.Resolve(chart.Value)
		if list.Kind != yaml.SequenceNode || !slices.Contains(wanted, name) {
			continue
		}
		c.open(name)
		for _, item := range list.Content {
			if err := c.add(name, entryFromYAML(item)); err != nil {
				return err
			}
		}
	}
	return nil
}
