package outline

import (
	"regexp"
	"slices"
	"strings"
)

// A label or an annotation that a kustomization sets can change a version only if a patch selects by it or a
// replacement copies it. So it is outlined as a variable, which such a patch or replacement uses.

var (
	labelMaps = []string{"commonLabels", "commonAnnotations", "pairs", "labels", "annotations"}
	// toolKey fits the keys that Pawl, Flux or kustomize act on.
	toolKey = regexp.MustCompile(`pawl|flux|config\.k`)
	// labelKey fits the keys in a selector, among other words.
	labelKey = regexp.MustCompile(`[\w./-]+`)
	// labelPath fits the path of a label or an annotation in a replacement.
	labelPath = regexp.MustCompile(`(?:labels|annotations)\.?\[?['"]?([^\]'"]+)`)
)

func labelVariable(key string) string { return "label " + key }

// isSharedLabel reports whether a position is that of a label or an annotation that no tool acts on by itself, in
// an object that may concern every release.
func isSharedLabel(at position) bool {
	return at.owner == Anything && slices.Contains(labelMaps, at.parent) && !toolKey.MatchString(at.key)
}

// linkUsedLabels notes the labels and annotations that a selector or a replacement names.
func (r *reader) linkUsedLabels(at position, text string) {
	var keys []string
	switch at.key {
	case "labelSelector", "annotationSelector":
		keys = labelKey.FindAllString(text, -1)
	case "fieldPath", "fieldpath":
		if found := labelPath.FindStringSubmatch(text); found != nil {
			keys = []string{strings.ReplaceAll(found[1], `\`, "")}
		}
	}
	for _, key := range keys {
		r.link(Anything, structuralUse(labelVariable(key)), Both)
	}
}
