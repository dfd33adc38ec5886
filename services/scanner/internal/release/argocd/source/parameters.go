package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// maxShownName is how much of a parameter's name a message quotes.
const maxShownName = 80

func (m *merger) addParameters() {
	var plain, forced []*yamltree.Node
	for _, entry := range m.source.Helm().List("parameters") {
		if entry.IsTrue("forceString") {
			forced = append(forced, entry)
		} else {
			plain = append(plain, entry)
		}
	}
	for _, entry := range lastOfEachName(plain) {
		m.addParameter(values.Set, entry)
	}
	for _, entry := range lastOfEachName(forced) {
		m.addParameter(values.SetString, entry)
	}
}

// lastOfEachName drops each entry whose name a later entry has too, because Argo CD keeps parameters in a map.
func lastOfEachName(entries []*yamltree.Node) []*yamltree.Node {
	last := map[string]*yamltree.Node{}
	for _, entry := range entries {
		last[entry.Text("name")] = entry
	}
	isReplaced := func(entry *yamltree.Node) bool { return last[entry.Text("name")] != entry }
	return slices.DeleteFunc(slices.Clone(entries), isReplaced)
}

func (m *merger) addParameter(flag values.Flag, entry *yamltree.Node) {
	value := m.source.withUnknownParameters(m.source.Expand(entry.Get("value")))
	m.set(Layer{Kind: Parameter, Entry: entry}, flag, escapeCommas(value.Value), value)
}

// escapeCommas keeps Helm from splitting a value at its commas, unless the value is a list in braces.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	const escaped = `\,`
	return strings.ReplaceAll(strings.ReplaceAll(value, escaped, ","), ",", escaped)
}

func (m *merger) addFileParameters() {
	for _, entry := range lastOfEachName(m.source.Helm().List("fileParameters")) {
		written := entry.Get("path")
		found := m.locate(written)
		var file *origin.File
		if found.view != nil {
			file = m.readFile(found, written, mustExist)
		}
		switch {
		case file != nil:
			content := m.textOf(file)
			m.set(Layer{Kind: FileParameter, Entry: entry, File: file}, values.SetFile, content.Value, content)
		case found.failure != "":
			m.fail(entry, fmt.Sprintf("the file %s %s", show(written), found.failure))
		case found.view == nil:
			m.result.UnknownTargets = append(m.result.UnknownTargets, entry.Text("name"))
			warning := m.warn(entry, fmt.Sprintf("the file %s is unknown, as %s", show(written), found.whyUnknown))
			m.result.UnknownInputs = append(m.result.UnknownInputs, warning)
		}
	}
}

// set applies one flag, whose name is in the layer's entry. from has the markers of the value.
func (m *merger) set(layer Layer, flag values.Flag, value string, from *yamltree.Node) {
	entry := layer.Entry
	name := entry.Text("name")
	if IsUnknown(entry.Get("name")) {
		m.markUnknown(entry, "the name of this parameter comes from something that git does not hold")
		return
	}
	if name == "" {
		m.fail(entry, "a parameter needs a name")
		return
	}
	shown := text.Cut(name, maxShownName)
	err := m.stack.Set(flag, name, value, from)
	switch {
	case err != nil && gitops.IsUnknown(from):
		m.markUnknown(entry, "the value of the parameter "+shown+" comes from something that git does not hold")
		return
	case err != nil:
		m.fail(entry, fmt.Sprintf("the parameter %s cannot be set: %v", shown, err))
		return
	}
	var alone values.Stack
	_ = alone.Set(flag, name, value, from) // It cannot fail where the whole stack has accepted it.
	layer.Values = alone.Values()
	m.result.Layers = append(m.result.Layers, layer)

	isChartFile := func(other Layer) bool { return other.Kind == ChartFile }
	if strings.Contains(name, "[") && slices.ContainsFunc(m.result.Layers, isChartFile) {
		m.result.HasUnknownValues = true
		m.warn(entry, "the parameter "+shown+" may change a list that a values file inside the chart sets")
	}
}
