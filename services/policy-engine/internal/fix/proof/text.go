package proof

import (
	"errors"
	"io"
	"regexp"
	"strings"

	yamlstream "go.yaml.in/yaml/v4"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// A value often determines only a part of a text: one flag of a command, one setting of a file, or the repository of
// an image. This file splits such texts, so that the chart may change their other parts.

var (
	// imagePattern captures a repository, a tag and a digest.
	imagePattern   = regexp.MustCompile(`^([\w.-]+(?::\d+)?(?:/[\w.-]+)+|[\w.-]+)(?::([\w.+-]+))?(?:@(\w+:\w+))?$`)
	flagPattern    = regexp.MustCompile(`(?s)^(--?[A-Za-z][^\s=]*)(=.*)?$`)
	sectionPattern = regexp.MustCompile(`^\[+[^\]]+\]+$`)
	settingPattern = regexp.MustCompile(`^([\w.-]+)\s*(?:=|:\s)\s*(.*)$`)
)

// newText returns the node for a scalar. It is never nil.
func newText(key, text, at string) *node {
	if image := newImage(key, text); image != nil {
		return image
	}
	if file := newFile(key, text, at); file != nil {
		file.isFile = true
		return file
	}
	return newScalar(key, strings.TrimSpace(text))
}

// newImage returns nil for a text that is no image. Under another key than image, it must have a slash and a tag.
func newImage(key, text string) *node {
	if key != "image" && (!strings.Contains(text, "/") || !strings.Contains(text, ":")) {
		return nil
	}
	match := imagePattern.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	repository := strings.TrimPrefix(strings.TrimPrefix(match[1], "docker.io/"), "library/")
	parts := []*node{newScalar("repository", repository), newScalar("tag", match[2]), newScalar("digest", match[3])}
	return newParent(mapShape, key, parts)
}

// newFile returns nil for a text that is neither YAML or JSON, nor several lines, nor a command with flags.
func newFile(key, text, at string) *node {
	hasLines := strings.Contains(text, "\n")
	if (hasLines || strings.HasPrefix(text, "{")) && isOneDocument(text) {
		var parsed manifest.Value
		err := yaml.UnmarshalStrict([]byte(text), &parsed.Raw)
		if err == nil && (parsed.Map() != nil || parsed.IsList()) {
			return newNode(key, parsed, at)
		}
	}
	if !hasLines && !strings.Contains(text, " --") {
		return nil
	}
	return newParent(listShape, key, newLines(text, at))
}

// isOneDocument reports whether a text is one YAML document and nothing more. Unmarshal ignores what follows the first
// document, so it would take an INI file for the list that its first [section] spells.
func isOneDocument(text string) bool {
	decoder := yamlstream.NewDecoder(strings.NewReader(text))
	var document yamlstream.Node
	return decoder.Decode(&document) == nil && errors.Is(decoder.Decode(&yamlstream.Node{}), io.EOF)
}

// newLines returns a node for each line that is no comment. A line's key says which setting it is, and where: under
// which [section], and below which lines that are indented less.
func newLines(text, at string) []*node {
	type heading struct {
		indent int
		text   string
	}
	var lines []*node
	var headings []heading
	section := ""
	for written := range strings.Lines(text) {
		line := strings.TrimSpace(written)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if sectionPattern.MatchString(line) {
			section = line
		}
		indent := len(written) - len(strings.TrimLeft(written, " \t"))
		for len(headings) > 0 && headings[len(headings)-1].indent >= indent {
			headings = headings[:len(headings)-1]
		}
		place := section
		for _, above := range headings {
			place += above.text
		}
		lines = append(lines, newLine(place, line, at)...)
		if strings.HasSuffix(line, ":") || strings.HasSuffix(line, "{") {
			headings = append(headings, heading{indent: indent, text: line})
		}
	}
	return lines
}

func newLine(place, line, at string) []*node {
	if strings.HasPrefix(line, "--") || strings.Contains(line, " --") {
		var words []manifest.Value
		for word := range strings.FieldsSeq(strings.TrimSuffix(line, `\`)) {
			words = append(words, manifest.Value{Raw: word})
		}
		return newArguments(words, at)
	}
	if setting := settingPattern.FindStringSubmatch(line); setting != nil {
		return []*node{newScalar(place+setting[1], setting[2])}
	}
	return []*node{newScalar(place, line)}
}

// newArguments gives each flag its content, whether it is written as --port=80, as --port 80, or as a bare --verbose.
func newArguments(arguments []manifest.Value, at string) []*node {
	var nodes []*node
	for i := 0; i < len(arguments); i++ {
		match := flagPattern.FindStringSubmatch(arguments[i].Text())
		if match == nil {
			nodes = append(nodes, newText("", arguments[i].Text(), at))
			continue
		}
		content, hasContent := strings.CutPrefix(match[2], "=")
		if !hasContent {
			content = "true"
			if i+1 < len(arguments) && !strings.HasPrefix(arguments[i+1].Text(), "-") {
				i++
				content = arguments[i].Text()
			}
		}
		name := match[1]
		// Charts change the case of long flags for programs that ignore it. -v and -V are different flags.
		if strings.HasPrefix(name, "--") {
			name = strings.ToLower(name)
		}
		flag := newText(name, content, at)
		flag.isSetting = true
		nodes = append(nodes, flag)
	}
	return nodes
}

// containsWord reports whether a text has a part that no letter or digit continues on either side.
func containsWord(text, word string) bool {
	return indexOfWord(text, word, isAlphanumeric) >= 0
}

// indexOfWord returns where a text first has a word that is not next to a byte that would continue it, or -1.
func indexOfWord(text, word string, continues func(byte) bool) int {
	for start := 0; word != ""; {
		offset := strings.Index(text[start:], word)
		if offset < 0 {
			break
		}
		start += offset
		end := start + len(word)
		if (start == 0 || !continues(text[start-1])) && (end == len(text) || !continues(text[end])) {
			return start
		}
		start++
	}
	return -1
}

func isAlphanumeric(b byte) bool {
	return b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
}

var wordPattern = regexp.MustCompile(`[A-Za-z0-9]+`)

// isSameSetting reports whether two flags or variables differ only in spelling, as --log-level and LOG_LEVEL do. A
// variable may have one more word in front, which is usually the program's name.
func isSameSetting(a, b *node) bool {
	spellings := func(setting *node) (whole, withoutPrefix string) {
		words := wordPattern.FindAllString(strings.ToLower(setting.key), -1)
		whole = strings.Join(words, "")
		if len(words) > 2 && setting.parent.key == "env" {
			return whole, strings.Join(words[1:], "")
		}
		return whole, whole
	}
	first, shortFirst := spellings(a)
	second, shortSecond := spellings(b)
	if a.parent.key == b.parent.key {
		return first == second
	}
	return first == second || shortFirst == shortSecond
}
