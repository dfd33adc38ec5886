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

	"github.com/pawl-dev/pawl/internal/lists"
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
	keeping     bool
	kept        bytes.Buffer
}

func streamYAML(stream *bufio.Reader, wanted []string) (Charts, error) {
	s := splitter{wanted: wanted}
	s.kept.WriteString("entries:\n")
	for midLine, done := false, false; !done; {
		line, err := stream.ReadSlice('\n')
		if done = errors.Is(err, io.EOF); err != nil && !done && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		if !midLine && !s.classify(line) {
			return nil, errLayout
		}
		if midLine = err != nil; s.keeping {
			s.kept.Write(line)
		}
		if s.kept.Len() > maxParsed {
			return nil, fmt.Errorf("%w: the wanted charts take more than %d MiB of it", errTooLarge, maxParsed>>20)
		}
	}
	file, fault := yamldoc.Parse(s.kept.Bytes())
	// A fault may be only an alias of something that was left out.
	if fault != nil || !s.hasAPIVersion || !s.hasEntries {
		return nil, errLayout
	}
	return readEntries(yamldoc.Get(file.Documents[0], "entries"), wanted), nil
}

// classify notes where a line belongs. It returns false if the layout is not the usual one.
func (s *splitter) classify(line []byte) bool {
	indent := 0
	for indent < len(line) && line[indent] == ' ' {
		indent++
	}
	if s.chartIndent > 0 && indent > s.chartIndent {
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
	case isItem:
		return indent == s.chartIndent
	}
	if s.chartIndent == 0 {
		s.chartIndent = indent
	}
	key, _, ok := splitKey(text)
	s.keeping = slices.Contains(s.wanted, key)
	return ok && indent == s.chartIndent
}

func (s *splitter) topLevel(text []byte) bool {
	if string(text) == "---" {
		return !s.hasAPIVersion && !s.hasEntries
	}
	key, value, ok := splitKey(text)
	s.keeping, s.inEntries = false, key == "entries"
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
	content, err := io.ReadAll(&limited{plain, maxParsed, maxParsed})
	if errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("%w for one that is malformed or not in the usual layout", err)
	}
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
	return readEntries(yamldoc.Get(file.Documents[0], "entries"), wanted), nil
}

func readEntries(entries *yaml.Node, wanted []string) Charts {
	charts := Charts{}
	for _, chart := range yamldoc.Entries(entries) {
		list := yamldoc.Resolve(chart.Value)
		if list.Kind != yaml.SequenceNode || !slices.Contains(wanted, chart.Key.Value) {
			continue
		}
		charts[chart.Key.Value] = catalog(chart.Key.Value, lists.Map(list.Content, entryFromYAML))
	}
	return charts
}
