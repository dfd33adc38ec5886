package manual

import (
	"regexp"
	"slices"
	"strings"
)

// line is one line of a document that is not blank.
type line struct {
	text string
	// headings has the headings that the line is under, the outermost first. A heading is under itself.
	headings  []string
	isHeading bool
}

// place tells a reader where to find the line. A heading such as "Breaking changes" may occur in many entries, so it
// comes with the heading above it that names a version.
func (l line) place() string {
	if len(l.headings) == 0 {
		return l.text
	}
	own := l.headings[len(l.headings)-1]
	entry := slices.IndexFunc(l.headings, versionPattern.MatchString)
	if entry < 0 || l.headings[entry] == own {
		return own
	}
	return l.headings[entry] + ": " + own
}

func plainLines(content string) []line {
	var lines []line
	for raw := range strings.Lines(content) {
		// Warnings are often framed by a banner.
		if text := strings.Trim(raw, "#*=! \t\r\n"); text != "" {
			lines = append(lines, line{text: text})
		}
	}
	return lines
}

// linkPattern captures the text of a Markdown link.
var linkPattern = regexp.MustCompile(`\[([^\]]*)\](\([^)]*\))?`)

// outline has the headings that are in force at some point of a document, by their level counted from 0.
type outline [6]string

// open starts a section, which ends the sections of the same level and of deeper levels.
func (o *outline) open(level int, heading string) {
	clear(o[level-1:])
	o[level-1] = strings.Trim(linkPattern.ReplaceAllString(heading, "$1"), "#*` ")
}

func (o *outline) headings() []string {
	return slices.DeleteFunc(slices.Clone(o[:]), func(heading string) bool { return heading == "" })
}

// markdownLines splits a Markdown document. With skipsTitle, a first heading of the top level that names no version
// does not count, because a title such as "Database migration tool" says nothing about the sections under it.
func markdownLines(content string, skipsTitle bool) []line {
	var lines []line
	var sections outline
	var headings []string
	isInCode := false
	rawLines := strings.Split(content, "\n")
	for i, raw := range rawLines {
		text := strings.TrimSpace(raw)
		if strings.HasPrefix(text, "```") || strings.HasPrefix(text, "~~~") {
			isInCode = !isInCode
			continue
		}
		if text == "" || isUnderline(text) {
			continue
		}
		level := 0
		if !isInCode {
			level = headingLevel(rawLines[i:])
		}
		if level > 0 {
			isTitle := skipsTitle && level == 1 && !versionPattern.MatchString(text)
			skipsTitle = false
			if !isTitle {
				sections.open(level, text)
				headings = sections.headings()
			}
		}
		lines = append(lines, line{text: text, headings: headings, isHeading: level > 0})
	}
	return lines
}

// headingLevel returns the level of the heading in the first of some lines, or 0 if that line is not a heading.
func headingLevel(lines []string) int {
	rest := strings.TrimLeft(lines[0], "#")
	if level := len(lines[0]) - len(rest); level <= len(outline{}) && level > 0 && strings.HasPrefix(rest, " ") {
		return level
	}
	if len(lines) == 1 || !isUnderline(strings.TrimSpace(lines[1])) {
		return 0
	}
	if strings.HasPrefix(lines[1], "=") {
		return 1
	}
	return 2
}

func isUnderline(text string) bool {
	return len(text) >= 3 && (strings.Trim(text, "=") == "" || strings.Trim(text, "-") == "")
}
