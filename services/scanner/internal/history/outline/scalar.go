package outline

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// readScalar classifies a scalar as a mention or as structure. siblings is the mapping that the scalar is a value in,
// or nil.
func (b *builder) readScalar(node *yaml.Node, siblings mapping, at position) {
	text := node.Value
	lowerKey := strings.ToLower(at.key)
	b.size += len(text) + nodeSize
	b.linkUsedLabels(at, text)
	at.line = node.Line
	switch {
	case text == "" || node.Tag == "!!null":
		b.addStructure(at, node.Tag)
	case at.isInApplication && at.parentKey == "helm" && at.key == "values":
		b.readValuesText(text, at)
	case at.isInApplication && isTemplate(text):
		at.isEmbedded = true
		b.readTemplateText(text, at)
	case isSharedLabel(at) && !isVersionParameter(at, text):
		if at.holds == possibleParameters {
			b.addParameterStructure(at, text)
		}
		b.addVariable(at, labelVariable(at.key), text)
	case at.key == "patch" || at.key == "jsonOp" || at.key == "patchesStrategicMerge":
		b.readEmbedded(text, at)
	case at.parentKey == "substitute":
		b.addVariable(at, at.key, text)
	case at.key == "literals":
		b.addAssignment(at, text)
	case at.key == "fieldPath" && strings.HasPrefix(text, "data."):
		// A replacement may copy this key of a ConfigMap to any field.
		b.addLink(Anything, variable(strings.TrimPrefix(text, "data.")), Both)
		b.addStructure(at, text)
	case isChartVersion(at):
		b.addVersion(at, at.chart, Charts, text, formOf(node))
	case isFixedRevision(at, text):
		b.addStructure(at, "a fixed revision")
	case isTagKey(lowerKey, at.parentKey):
		subject := cmp.Or(siblingImage(siblings, at.key), at.owner)
		b.addTag(at, subject, text, formOf(node))
	case isReferenceKey(lowerKey, at.parentKey) && !strings.Contains(text, "://"):
		b.readImageReference(at, text)
	case isVersionParameter(at, text):
		b.addVersionParameter(node, siblings, at)
	default:
		b.addStructure(at, text)
	}
}

// formOf says whether a build passes on a scalar's text unchanged. A number such as 1.10 may come out as 1.1.
func formOf(node *yaml.Node) textForm {
	if node.Tag == "!!str" {
		return exactText
	}
	return inexactText
}

func isChartVersion(at position) bool {
	if at.chart == "" || at.scope != Both {
		return false
	}
	switch at.parentKey {
	case "ref":
		return at.key == "tag" || at.key == "semver" || at.key == "digest"
	case "spec", "chart", "dependencies", "helmCharts":
		return at.key == "version"
	case "source", "sources":
		return at.key == "targetRevision"
	default:
		return false
	}
}

// isTagKey reports whether a field may hold an image's tag or digest.
func isTagKey(lowerKey, parentKey string) bool {
	if strings.HasSuffix(lowerKey, "version") {
		return strings.Contains(lowerKey+strings.ToLower(parentKey), "image")
	}
	if parentKey == "ref" {
		// The ref of a GitRepository decides which files are built, so it is structure.
		return false
	}
	return strings.HasSuffix(lowerKey, "tag") || strings.HasSuffix(lowerKey, "digest") || lowerKey == "sha"
}

// isReferenceKey reports whether a field may hold a whole image reference.
func isReferenceKey(lowerKey, parentKey string) bool {
	for _, suffix := range []string{"image", "images", "imagename", "repository"} {
		if strings.HasSuffix(lowerKey, suffix) {
			return true
		}
	}
	if parentKey == "image" {
		return lowerKey == "name" || lowerKey == "repo"
	}
	return parentKey == "images"
}

// siblingImage returns the subject of the image repository that is named beside a tag. It returns "" if no repository
// is named, or if the name is not known.
func siblingImage(siblings mapping, tagKey string) Subject {
	var repository string
	switch {
	case tagKey == "newTag":
		repository = cmp.Or(siblings.text("newName"), siblings.text("name"))
	case slices.Contains([]string{"tag", "version", "digest", "sha"}, tagKey):
		repository = cmp.Or(siblings.text("repository"), siblings.text("repo"), siblings.text("image"))
	}
	if subject := Image(repository); subject != Anything {
		return subject
	}
	return ""
}

// readImageReference reads a scalar that may be NAME:TAG@DIGEST.
func (b *builder) readImageReference(at position, text string) {
	// A variable's default may contain any of the separators, so look for them in a copy with the variables masked.
	masked := variableUse.ReplaceAllStringFunc(text, func(use string) string { return strings.Repeat("$", len(use)) })
	nameAndTag, _, _ := strings.Cut(masked, "@")
	nameEnd := len(nameAndTag)
	// A colon before the last slash starts a port, not a tag.
	if colon := strings.LastIndex(nameAndTag, ":"); colon > strings.LastIndex(nameAndTag, "/") {
		nameEnd = colon
	}
	// Argo CD's kustomize.images has the form OLD=NEW:TAG.
	nameStart := strings.LastIndex(masked[:nameEnd], "=") + 1
	subject := Image(masked[nameStart:nameEnd])
	if subject == Anything {
		subject = at.owner
	}

	if nameEnd < len(text) {
		// The name and the separator after it are structure.
		b.addStructure(at, text[:nameEnd+1])
		b.addTag(at, subject, text[nameEnd+1:], exactText)
		return
	}
	b.addStructure(at, text)
	if strings.HasSuffix(path.Base(masked), "$") {
		// The reference ends in a variable, which may supply a tag.
		b.addVersion(at, subject, Images, text, inexactText)
	}
}
