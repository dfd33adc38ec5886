package preflight

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkReshapedValues blocks a candidate that expects a map where the release has a text of settings. The chart then
// passes the text through toYaml or toJson, and the application gets one quoted string in the place of its settings.
// The value still has an effect, so probing would not call it lost. This check needs no probes.
func (r *run) checkReshapedValues() {
	if r.isSameChart() {
		return
	}
	changed := sync.OnceValue(r.changedContents)
	for _, at := range leafPaths(r.candidate.values) {
		content := r.candidate.values.Get(at...).AsString()
		if isSettingsText(content) && !r.isMadeUp(at) && content == r.current.values.Get(at...).AsString() {
			r.reportIfReshaped(at, changed())
		}
	}
}

// changedContent is an object of the candidate's render, in both renders. before is zero for a new object.
type changedContent struct {
	id            manifest.ID
	before, after manifest.Value
}

// changedContents returns the objects to which the upgrade adds a line.
func (r *run) changedContents() []changedContent {
	_, added := r.current.chartOutput.Compare(r.candidate.chartOutput, nil)
	isChanged := map[manifest.ID]bool{}
	for fact := range added {
		isChanged[fact.Object] = true
	}
	before := map[manifest.ID]manifest.Value{}
	for _, object := range r.current.chartOutput {
		if isChanged[object.ID] {
			before[object.ID] = readableContent(object)
		}
	}
	var changed []changedContent
	for _, object := range r.candidate.chartOutput {
		if isChanged[object.ID] {
			changed = append(changed, changedContent{object.ID, before[object.ID], readableContent(object)})
		}
	}
	return changed
}

func (r *run) reportIfReshaped(at path, changed []changedContent) {
	settings := textValue{
		lines: trimmedLines(r.candidate.values.Text(at...)),
		// A chart whose default is a text may put that text inside its own settings on purpose.
		mayBeNested: r.candidate.defaults().Get(at...).AsString() != "",
	}
	for _, object := range changed {
		field := settings.findQuoted(object.before, object.after)
		if field == nil || !settings.isPlainIn(r.current.chartOutput) {
			continue
		}
		r.block(LostValue, at, fmt.Sprintf("its effect has changed shape: the chart now writes this text as one "+
			"quoted string in %s of %s, and no longer as settings. If the chart now expects a map, write the value "+
			"as a map, in the same commit as the version", field.format(object.after), object.id))
		return
	}
}

// isSettingsText reports whether a string has several lines, or is a map or a list that is written as text.
func isSettingsText(content string) bool {
	content = strings.TrimSpace(content)
	if strings.Contains(content, "\n") {
		return true
	}
	mayBeStructured := strings.Contains(content, ": ") || strings.HasPrefix(content, "{")
	return mayBeStructured && isStructured(parseYAML(content))
}

func isStructured(value manifest.Value) bool {
	return len(value.Map()) > 0 || len(value.Items()) > 0
}

// parseYAML returns the zero value for a text that is not YAML.
func parseYAML(content string) manifest.Value {
	var parsed any
	if err := yaml.Unmarshal([]byte(content), &parsed); err != nil {
		return manifest.Value{}
	}
	return manifest.Value{Raw: parsed}
}

// trimmedLines returns the lines that are not blank, without their indentation.
func trimmedLines(content string) []string {
	var lines []string
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// readableContent returns an object's content, with the data of a Secret decoded.
func readableContent(object *manifest.Object) manifest.Value {
	if object.ID.Kind != "Secret" {
		return object.Value
	}
	content := object.Copy()
	data := content.Get("data")
	for _, key := range data.Keys() {
		if decoded, err := base64.StdEncoding.DecodeString(data.Text(key)); err == nil {
			data.Map()[key] = string(decoded)
		}
	}
	return content
}

// textValue is a value that holds settings as text.
type textValue struct {
	lines []string
	// mayBeNested is true if the text may rightly be one string within a larger file.
	mayBeNested bool
}

// isMostOf reports whether a string is this text. Some lines may differ, as the chart may run the text through tpl.
func (s textValue) isMostOf(content string) bool {
	lines := trimmedLines(content)
	return 2*s.countLinesAmong(lines) > max(len(s.lines), len(lines))
}

// isWithin reports whether a file has most lines of this text.
func (s textValue) isWithin(file string) bool {
	return 2*s.countLinesAmong(trimmedLines(file)) > len(s.lines)
}

func (s textValue) countLinesAmong(lines []string) int {
	isPresent := map[string]bool{}
	for _, line := range lines {
		isPresent[line] = true
	}
	count := 0
	for _, line := range s.lines {
		if isPresent[line] {
			count++
		}
	}
	return count
}

// isPlainIn reports whether a render has this text as lines of a file, and nowhere as a file of one quoted string.
func (s textValue) isPlainIn(objects manifest.Set) bool {
	isPlain := false
	for _, object := range objects {
		content := readableContent(object)
		for _, at := range leafPaths(content) {
			file := content.Get(at...).AsString()
			if s.isQuotedFile(file) {
				return false
			}
			isPlain = isPlain || s.isWithin(file)
		}
	}
	return isPlain
}

// isQuotedFile reports whether a file, apart from its comments, is this text written as one string of YAML or JSON.
func (s textValue) isQuotedFile(file string) bool {
	for line := range strings.Lines(file) {
		line = strings.TrimSpace(line)
		if line != "" && line != "---" && line[0] != '#' {
			return strings.ContainsAny(line[:1], `|>"'`) && s.isMostOf(parseYAML(file).AsString())
		}
	}
	return false
}

// findQuoted returns the path of a file within after that has this text as one quoted string, or nil. before is the
// same part of the current render.
func (s textValue) findQuoted(before, after manifest.Value) path {
	for _, at := range leafPaths(after) {
		file := after.Get(at...).AsString()
		oldFile := before.Get(at...).AsString()
		if file == oldFile {
			continue
		}
		if s.isQuotedFile(file) {
			return at
		}
		if !s.mayBeNested && s.isWithin(oldFile) && s.replacesSection(parseYAML(oldFile), parseYAML(file)) {
			return at
		}
	}
	return nil
}

// replacesSection takes two versions of a file. It reports whether a map or a list has become this text, as a string.
func (s textValue) replacesSection(before, after manifest.Value) bool {
	return slices.ContainsFunc(leafPaths(after), func(at path) bool {
		return isStructured(before.Get(at...)) && s.isMostOf(after.Get(at...).AsString())
	})
}
