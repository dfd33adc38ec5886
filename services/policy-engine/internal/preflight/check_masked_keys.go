package preflight

import "regexp"

// readsKeyNamesPattern matches the template functions that can tell one name of a key from another.
var readsKeyNamesPattern = regexp.MustCompile(`(range\s+\$\w*\s*,|` +
	`\b(?:keys|index|get|hasKey|pluck|dig|pick|omit|unset|tpl|contains|hasPrefix|hasSuffix|\w*[rR]egex\w+)\b)`)

// checkMaskedKeys marks a comparison as unverified if the real name of a masked key might change a render.
func (r *run) checkMaskedKeys() {
	for _, s := range r.sides() {
		if !hasMaskedKeys(s.input) {
			continue
		}
		words := s.chart.Words()
		schemaTestsNames := words.Has("patternProperties") || words.Has("propertyNames")
		if schemaTestsNames || s.chart.SearchActions(readsKeyNamesPattern) != nil {
			r.markUnverified("it was rendered with masked names for keys that only a Secret has, " +
				"and the chart may test those names")
		}
	}
}
