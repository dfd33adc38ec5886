package outline

import (
	"regexp"
	"slices"
	"strings"
)

// A label or an annotation that a kustomization sets can change a version only if a patch selects by it or a
// replacement copies it. So the label is outlined as a variable, and such a patch or replacement as a structural use
// of that variable. A change to any other label then needs no build.

var (
	// labelMaps are the keys whose values are maps of labels or annotations.
	labelMaps = []string{"commonLabels", "commonAnnotations", "pairs", "labels", "annotations"}
	// toolKey matches the keys that Pawl, Flux, Argo CD or kustomize act on.
	toolKey = regexp.MustCompile(`pawl|flux|argo|config\.k`)
	// labelKey matches the keys in a selector, among other words.
	labelKey = regexp.MustCompile(`[\w./-]+`)
	// labelPath captures the key of a label or an annotation in a replacement's field path.
	labelPath = regexp.MustCompile(`(?:labels|annotations)\.?\[?['"]?([^\]'"]+)`)
)

// labelVariable returns the name of the variable that stands for a label or an annotation.
func labelVariable(key string) string { return "label " + key }

// isSharedLabel reports whether a position is that of a label or an annotation that no tool acts on by itself, in
// an object that may concern every release.
func isSharedLabel(at position) bool {
	if at.holds == inlineParameters {
		return false
	}
	return at.owner == Anything && slices.Contains(labelMaps, at.parentKey) && !toolKey.MatchString(at.key)
}

// linkUsedLabels adds a structural use for each of the labels and annotations that a selector or a replacement names.
func (b *builder) linkUsedLabels(at position, text string) {
	var keys []string
	switch at.key {
	case "labelSelector", "annotationSelector":
		keys = labelKey.FindAllString(text, -1)
	case "fieldPath", "fieldpath":
		if found := labelPath.FindStringSubmatch(text); found != nil {
			keys = []string{strings.ReplaceAll(found[1], `\`, "")}
		}
	}
	if at.isInApplication {
		// A generator selects clusters by their labels, which a kustomization may have set.
		switch at.parentKey {
		case "matchLabels":
			keys = append(keys, at.key)
		case "matchExpressions":
			keys = append(keys, text)
		}
	}
	for _, key := range keys {
		b.addLink(Anything, structuralUse(labelVariable(key)), Both)
	}
}
