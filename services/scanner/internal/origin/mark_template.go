package origin

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// The templates of a ResourceSet are not YAML until they are expanded, so their scalars are found as text. The marked
// template can then be expanded too, and its markers come out in the YAML that it makes.

// templateKey is the field whose string is a template of whole documents.
const templateKey = "resourcesTemplate"

// isInTemplate reports whether the path leads into the templates of a ResourceSet.
func (p fieldPath) isInTemplate() bool {
	if len(p) < 2 || p[0] != "spec" {
		return false
	}
	rest := p[1:]
	if len(rest) > 2 && rest[0] == "steps" {
		rest = rest[2:]
	}
	return rest[0] == templateKey || rest[0] == "resources"
}

// holdsTemplateText reports whether a string at the path is YAML text that a ResourceSet expands.
func (m *documentMarker) holdsTemplateText(site *Site, path fieldPath) bool {
	if !path.isInTemplate() || len(site.Value) > maxNestedYAML {
		return false
	}
	if path.fromEnd(1) == templateKey {
		return true
	}
	return site.DocumentKind() == "ResourceSet" && (path.holdsPatch() || strings.Contains(site.Value, "\n"))
}

var (
	templateAction = regexp.MustCompile(`(?s)<<.*?>>`)
	variableUse    = regexp.MustCompile(`\$\{[^}\n]*\}`)
	// templateEntry captures the value in "key: value". The value is in double quotes, in single quotes, or is a word.
	templateEntry = regexp.MustCompile(`[\w"'\x00]: +(?:"([^"\\\n]+)"|'([^'\n]+)'|([^\s"'{}\[\],|>&*!#][^\s{}\[\],]*))`)
)

// markTemplate returns the marked text of a ResourceSet's template, in the form that TracedYAML reads.
func markTemplate(whole *Site) string {
	return markRanges(whole, entryValues(whole.Value, templateAction)) + trailerPrefix + whole.marker
}

// textRange is the offsets at which a part of a text starts and ends.
type textRange struct{ start, end int }

// entryValues returns the value of each "key: value" in a template. A value that ends in an action is left out, because
// the action may write quotes or a whole mapping.
func entryValues(template string, action *regexp.Regexp) []textRange {
	const actionByte = "\x00"
	masked := action.ReplaceAllStringFunc(template, fillWith(actionByte))
	masked = variableUse.ReplaceAllStringFunc(masked, fillWith("$"))
	var ranges []textRange
	for _, found := range templateEntry.FindAllStringSubmatchIndex(masked, -1) {
		start := max(found[2], found[4], found[6])
		end := max(found[3], found[5], found[7])
		if !strings.HasSuffix(masked[start:end], actionByte) && !strings.HasSuffix(masked[start:end], ":") {
			ranges = append(ranges, textRange{start, end})
		}
	}
	return ranges
}

// markRanges returns a site's value with a new site's marker after each range. Of two ranges that overlap, the one that
// starts first is marked.
func markRanges(whole *Site, ranges []textRange) string {
	slices.SortStableFunc(ranges, func(a, b textRange) int { return a.start - b.start })
	text := &layer{file: whole.File(), parent: whole, content: []byte(whole.Value)}
	var marked strings.Builder
	copied := 0
	line := 1
	for _, r := range ranges {
		if r.start < copied {
			continue
		}
		line += strings.Count(whole.Value[copied:r.start], "\n")
		site := &Site{Value: whole.Value[r.start:r.end], layer: text, offset: r.start, line: line}
		line += strings.Count(site.Value, "\n")
		marked.WriteString(whole.Value[copied:r.start])
		marked.WriteString(markScalar(whole.File().registerSite(site)))
		copied = r.end
	}
	return marked.String() + whole.Value[copied:]
}

// fillWith returns a function that replaces each byte of a text with a filler.
func fillWith(filler string) func(string) string {
	return func(text string) string { return strings.Repeat(filler, len(text)) }
}

// MarkExpanded returns the Marked text of a string that a template has made. key is the string's key, and traced is
// the string with markers in it. own is the markers of the place where the template has the string.
func MarkExpanded(key, traced, own string) string {
	isPatch := fieldPath{key}.holdsPatch()
	if !isPatch && !strings.Contains(traced, "\n") {
		return traced + own
	}
	trailer := trailerPrefix + own
	if own == "" {
		trailer += anyMarker.FindString(traced) + placeholder.Marker()
	}
	if !isPatch {
		return traced + trailer
	}
	patch, err := yamltree.FromYAML([]byte(traced))
	if err != nil || patch.IsLeaf() || strings.Contains(traced, "\n---") {
		return ""
	}
	isTest := func(operation *yamltree.Node) bool { return Unmarked(operation.Text("op")) == "test" }
	patch.Items = slices.DeleteFunc(patch.Items, isTest)
	patch = patch.MapKeys(Unmarked)
	moveMarkersAside(patch, nil)
	return Traced([]*yamltree.Node{patch}) + trailer
}

// moveMarkersAside moves the markers in a patch's values to their Marked text. It drops the markers of the fields that
// kustomize selects by.
func moveMarkersAside(node *yamltree.Node, path fieldPath) {
	if HasMarker(node.Value) {
		if !path.isSelector() && !slices.Equal(path, fieldPath{"kind"}) {
			node.Marked = node.Value
		}
		node.Value = Unmarked(node.Value)
	}
	pointer := Unmarked(node.Text("path"))
	for key, field := range node.Fields {
		if key == "value" && path.mayBeOperation() {
			moveMarkersAside(field, parseJSONPointer(pointer))
		} else {
			moveMarkersAside(field, append(path, key))
		}
	}
	for _, item := range node.Items {
		moveMarkersAside(item, append(path, anyItem))
	}
}
