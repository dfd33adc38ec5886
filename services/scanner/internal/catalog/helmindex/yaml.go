package helmindex

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// streamYAML reads an index in block style. It parses only the lines of the wanted charts, about batchBytes at a
// time. It returns errUnusualLayout if the index has to be parsed whole.
func streamYAML(stream *bufio.Reader, wanted []string, batchBytes int) (Charts, error) {
	layout := layoutTracker{wanted: wanted}
	pending := batch{wanted: wanted, targetBytes: batchBytes, charts: Charts{}}
	pending.lines.WriteString("entries:\n")
	// A line that is longer than the stream's buffer comes in several chunks.
	startsLine := true
	for {
		chunk, readErr := stream.ReadSlice('\n')
		atEOF := errors.Is(readErr, io.EOF)
		if readErr != nil && !atEOF && !errors.Is(readErr, bufio.ErrBufferFull) {
			return nil, readErr
		}
		layout.startsEntry = false
		if startsLine && !layout.track(chunk) {
			return nil, errUnusualLayout
		}
		if layout.chart != "" {
			if err := pending.add(chunk, startsLine, &layout); err != nil {
				return nil, err
			}
		}
		if atEOF {
			break
		}
		startsLine = readErr == nil
	}
	if !layout.hasAPIVersion || !layout.hasEntries {
		return nil, errUnusualLayout
	}
	err := pending.finish()
	return pending.charts.sortVersions(), err
}

// batch collects the lines of the wanted charts as a small YAML document, and parses it when it is large enough.
type batch struct {
	wanted      []string
	targetBytes int
	// charts receives the entries that have been parsed.
	charts Charts

	lines   bytes.Buffer
	skipper fieldSkipper
	// hasAnchors is true once the batch is known to define a YAML anchor. Later lines may refer to the anchor, so
	// the batch then grows until the end of the index.
	hasAnchors bool
}

// add adds a chunk of a wanted chart's line, which layout has already tracked.
func (b *batch) add(chunk []byte, startsLine bool, layout *layoutTracker) error {
	if startsLine {
		b.skipper.beforeLine(chunk, &b.lines)
	}
	if layout.startsEntry {
		if b.lines.Len() > b.targetBytes && !b.hasAnchors {
			if err := b.flush(layout.chart, layout.chartIndent); err != nil {
				return err
			}
		}
		b.skipper.startEntry(chunk, b.lines.Len())
	}
	b.lines.Write(chunk)
	if b.lines.Len() > maxParsedBytes {
		what := "the part of chart " + layout.chart + " that must be parsed at once"
		return sizelimit.ExceededError{What: what, Bytes: maxParsedBytes}
	}
	return nil
}

// flush parses the lines so far, and starts a new document that continues the entries of a chart. If the lines
// define an anchor, it keeps them instead.
func (b *batch) flush(chart string, chartIndent int) error {
	document, err := b.parse()
	if err != nil {
		return err
	}
	if hasAnchor(document) {
		b.hasAnchors = true
		return nil
	}
	if err := b.charts.addYAMLEntries(document, b.wanted); err != nil {
		return err
	}
	header := fmt.Sprintf("entries:\n%*s%q:\n", chartIndent, "", chart)
	b.lines.Reset()
	b.lines.WriteString(header)
	return nil
}

// finish parses the remaining lines.
func (b *batch) finish() error {
	document, err := b.parse()
	if err != nil {
		return err
	}
	return b.charts.addYAMLEntries(document, b.wanted)
}

func (b *batch) parse() (*yaml.Node, error) {
	if document := parseSimple(b.lines.String()); document != nil {
		return document, nil
	}
	file, parseErr := yamldoc.Parse(b.lines.Bytes())
	if parseErr != nil {
		// The index may be valid: the lines may use an anchor that is defined in a chart that was left out.
		return nil, errUnusualLayout
	}
	return file.Documents[0], nil
}

func hasAnchor(node *yaml.Node) bool {
	return node.Anchor != "" || slices.ContainsFunc(node.Content, hasAnchor)
}

// parseWhole reads an index in any layout by parsing all of it at once.
func parseWhole(index io.Reader, wanted []string) (Charts, error) {
	limited := sizelimit.Reader(index, "an index that is malformed or not in the usual layout", maxParsedBytes)
	content, err := io.ReadAll(limited)
	if err != nil {
		return nil, err
	}
	file, parseErr := yamldoc.Parse(content)
	if parseErr != nil {
		return nil, fmt.Errorf("%w: %w", errNotIndex, parseErr)
	}
	if len(file.Documents) == 0 || yamldoc.Text(file.Documents[0], "apiVersion") == "" {
		return nil, fmt.Errorf("%w: it has no apiVersion", errNotIndex)
	}
	charts := Charts{}
	err = charts.addYAMLEntries(file.Documents[0], wanted)
	return charts.sortVersions(), err
}

// addYAMLEntries adds the entries of the wanted charts in a parsed index.
func (c Charts) addYAMLEntries(index *yaml.Node, wanted []string) error {
	for _, chart := range yamldoc.Entries(yamldoc.Get(index, "entries")) {
		name := chart.Key.Value
		list := yamldoc.Resolve(chart.Value)
		if list.Kind != yaml.SequenceNode || !slices.Contains(wanted, name) {
			continue
		}
		c.ensureCatalog(name)
		for _, item := range list.Content {
			if err := c.add(name, entryFromYAML(item)); err != nil {
				return err
			}
		}
	}
	return nil
}
