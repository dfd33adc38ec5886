package helmindex

import (
	"bytes"
	"regexp"
	"slices"
)

// blockKey matches a line "KEY: VALUE". Groups 1 to 3 are the key, plain or quoted, and group 4 is the value.
var blockKey = regexp.MustCompile(`^(?:([\w./+-]+)|"([\w./+-]+)"|'([\w./+-]+)'):(\s.*)?$`)

// Special values of the indents in a layoutTracker.
const (
	// unknownIndent means that no line has shown the indent yet.
	unknownIndent = 0
	// noBlockList means that the chart's value is not a list in block style.
	noBlockList = -1
)

// layoutTracker follows an index line by line, without parsing it, to tell which chart each line belongs to. It
// understands the block style that Helm writes, in which every line at the indent of the charts' names is either a
// chart's name or starts with "-":
//
//	apiVersion: v1
//	entries:
//	  shop:
//	  - name: shop
//	    version: 1.4.9
type layoutTracker struct {
	wanted []string

	hasAPIVersion bool
	hasEntries    bool
	// inEntries is true under the top-level key "entries".
	inEntries bool
	// chartIndent is the indent of the charts' names.
	chartIndent int
	// entryIndent is the indent of the "-" that starts each entry of the current chart.
	entryIndent int
	// chart is the current chart if it is wanted, and otherwise "".
	chart string
	// seen lists the wanted charts found so far.
	seen []string
	// startsEntry is true if the latest line is the first of an entry.
	startsEntry bool
}

// track notes where a line belongs. It returns false if the index is not in the usual layout.
func (t *layoutTracker) track(line []byte) bool {
	indent := 0
	for indent < len(line) && line[indent] == ' ' {
		indent++
	}
	// Nearly every line is inside an unwanted chart or inside an entry, and needs no closer look.
	isNested := t.chartIndent != unknownIndent && indent > t.chartIndent
	cannotStartEntry := t.entryIndent != unknownIndent && indent != t.entryIndent
	if isNested && (t.chart == "" || cannotStartEntry) {
		return true
	}

	text := bytes.TrimRight(line[indent:], " \t\r\n")
	if len(text) == 0 || text[0] == '#' {
		return true
	}
	isItem := text[0] == '-' && (len(text) == 1 || text[1] == ' ')
	switch {
	case indent == 0 && isItem && !t.inEntries:
		// The line is an item of a list under another top-level key.
		return true
	case indent == 0:
		return t.trackTopLevel(text)
	case !t.inEntries:
		return true
	case isItem:
		if t.entryIndent == unknownIndent {
			t.entryIndent = indent
		}
		t.startsEntry = indent == t.entryIndent
		return isNested || indent == t.chartIndent
	case isNested:
		if t.entryIndent == unknownIndent {
			t.entryIndent = noBlockList
		}
		return true
	default:
		return t.trackChartName(text, indent)
	}
}

// trackTopLevel handles a line without indent. It returns false if the layout is unusual.
func (t *layoutTracker) trackTopLevel(text []byte) bool {
	if string(text) == "---" {
		// The marker may open the first document, but not a second.
		return !t.hasAPIVersion && !t.hasEntries
	}
	key, value, isKey := splitKey(text)
	t.chart = ""
	t.inEntries = key == "entries"
	if key == "apiVersion" && value != "" {
		t.hasAPIVersion = true
	}
	if !t.inEntries {
		return isKey
	}
	isRepeated := t.hasEntries
	t.hasEntries = true
	return !isRepeated && (value == "" || value == "{}")
}

// trackChartName handles a line that should name a chart. It returns false if the layout is unusual.
func (t *layoutTracker) trackChartName(text []byte, indent int) bool {
	if t.chartIndent == unknownIndent {
		t.chartIndent = indent
	}
	name, value, isKey := splitKey(text)
	if !isKey || indent != t.chartIndent || slices.Contains(t.seen, name) {
		return false
	}
	t.chart = ""
	if slices.Contains(t.wanted, name) {
		t.chart = name
		t.seen = append(t.seen, name)
	}
	t.entryIndent = unknownIndent
	if value != "" && value[0] != '#' {
		t.entryIndent = noBlockList
	}
	return true
}

// splitKey splits a line that matches blockKey.
func splitKey(text []byte) (key, value string, ok bool) {
	match := blockKey.FindSubmatch(text)
	if match == nil {
		return "", "", false
	}
	return string(slices.Concat(match[1:4]...)), string(bytes.TrimSpace(match[4])), true
}
