package outline

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// readScalar sorts a scalar into mentions and structure. siblings is the mapping that it is a value of, if any.
func (r *reader) readScalar(node *yaml.Node, siblings mapping, at position) {
	text := node.Value
	key := strings.ToLower(at.key)
	r.size += len(text) + nodeSize
	r.linkUsedLabels(at, text)
	switch {
	case text == "" || node.Tag == "!!null":
		r.addStructure(at, node.Tag)
	case isSharedLabel(at):
		r.addVariable(at, labelVariable(at.key), text)
	case at.key == "patch" || at.key == "jsonOp" || at.key == "patchesStrategicMerge":
		r.readEmbedded(text, at)
	case at.parent == "substitute":
		r.addVariable(at, at.key, text)
	case at.key == "literals":
		r.addAssignment(at, text)
	case at.key == "fieldPath" && strings.HasPrefix(text, "data."):
		// A replacement may copy this key of a ConfigMap to any field.
		r.link(Anything, variable(strings.TrimPrefix(text, "data.")), Both)
		r.addStructure(at, text)
	case isChartVersion(at):
		r.addVersion(at, at.chart, Charts, text, node.Tag == "!!str")
	case isTagKey(key, at.parent):
		r.addTag(at, cmp.Or(imageBeside(siblings, at.key), at.owner), text, node.Tag == "!!str")
	case isReferenceKey(key, at.parent) && !strings.Contains(text, "://"):
		r.readReference(at, text)
	default:
		r.addStructure(at, text)
	}
}

func isChartVersion(at position) bool {
	if at.chart == "" || at.scope != Both {
		return false
	}
	if at.parent == "ref" {
		return at.key == "tag" || at.key == "semver" || at.key == "digest"
	}
	return at.key == "version" && (at.parent == "spec" || at.parent == "chart")
}

func isTagKey(key, parent string) bool {
	if strings.HasSuffix(key, "version") {
		return strings.Contains(key+strings.ToLower(parent), "image")
	}
	// The ref of a GitRepository decides which files are built.
	return parent != "ref" && (strings.HasSuffix(key, "tag") || strings.HasSuffix(key, "digest") || key == "sha")
}

func isReferenceKey(key, parent string) bool {
	isNamed := slices.ContainsFunc([]string{"image", "images", "imagename", "repository"}, func(suffix string) bool {
		return strings.HasSuffix(key, suffix)
	})
	return isNamed || parent == "images" || parent == "image" && (key == "name" || key == "repo")
}

// imageBeside returns the subject of the repository beside a tag, or "" if there is none.
func imageBeside(siblings mapping, key string) Subject {
	keys := []string{"repository", "repo", "image"}
	if key == "newTag" {
		keys = []string{"newName", "name"}
	} else if !slices.Contains([]string{"tag", "version", "digest", "sha"}, key) {
		return ""
	}
	for _, key := range keys {
		if repository := siblings.text(key); repository != "" {
			if subject := Image(repository); subject != Anything {
				return subject
			}
			return ""
		}
	}
	return ""
}

// readReference reads a scalar that may be NAME:TAG@DIGEST.
func (r *reader) readReference(at position, text string) {
	// A variable's default may hold any of the separators.
	masked := variableUse.ReplaceAllStringFunc(text, func(use string) string { return strings.Repeat("$", len(use)) })
	tagged, _, _ := strings.Cut(masked, "@")
	end := len(tagged)
	if colon := strings.LastIndex(tagged, ":"); colon > strings.LastIndex(tagged, "/") {
		end = colon
	}
	subject := Image(masked[:end])
	if subject == Anything {
		subject = at.owner
	}
	r.addStructure(at, text[:end]+text[end:min(end+1, len(text))])
	if end < len(text) {
		r.addTag(at, subject, text[end+1:], true)
	} else if strings.HasSuffix(path.Base(masked), "$") {
		r.addVersion(at, subject, Images, text, false)
	}
}

// addTag adds a tag, and the digest behind it.
func (r *reader) addTag(at position, subject Subject, text string, isString bool) {
	tag, digest, hasDigest := strings.Cut(text, "@")
	r.addVersion(at, subject, Images, tag, isString)
	if hasDigest {
		r.addVersion(at.below("@"), subject, Images, digest, isString)
	}
}

func (r *reader) addVersion(at position, subject Subject, scope Scope, text string, isString bool) {
	value := Value(text)
	if !isString || !plainText.MatchString(text) && !value.IsDigest() {
		value = hashed(text)
		r.addOtherText(text)
	}
	for _, name := range variablesIn(text) {
		r.link(subject, variable(name), scope)
	}
	r.addMention(mention{subject: subject, scope: scope, place: at.place}, value)
}

func (r *reader) addMention(m mention, value Value) {
	if r.mentions[m] != "" {
		m.place += uint64(len(r.mentions))
	}
	r.mentions[m] = value
	r.subjects = append(r.subjects, m.subject)
}

// addAssignment adds a variable that is written as NAME=VALUE.
func (r *reader) addAssignment(at position, text string) {
	if name, value, isAssignment := strings.Cut(text, "="); isAssignment {
		r.addVariable(at, name, strings.Trim(value, `"'`))
	}
}

func (r *reader) addVariable(at position, name, text string) {
	subject := variable(name)
	use := structuralUse(name)
	value := Value(text)
	// Flux parses a value again after substituting it, so 1.10 would turn into a number.
	_, notNumber := strconv.ParseFloat(text, 64)
	isVersion := notNumber != nil && plainText.MatchString(text) && value.Number() != ""
	if !isVersion && !value.IsDigest() {
		value = hashed(text)
		r.addOtherText(text)
	}
	for _, inner := range variablesIn(text) {
		r.link(subject, variable(inner), Both)
		r.link(use, structuralUse(inner), Both)
	}
	r.uses[subject] = use
	r.subjects = append(r.subjects, use)
	r.addMention(mention{subject: subject, scope: Both, place: at.place}, value)
}

func (r *reader) addStructure(at position, text string) {
	r.addOtherText(text)
	r.imageHash = combine(r.imageHash^at.place, text)
	if at.scope == Both {
		r.chartHash = combine(r.chartHash^at.place, text)
	}
	for _, name := range variablesIn(text) {
		r.link(at.owner, structuralUse(name), at.scope)
	}
}

func (r *reader) addOtherText(text string) {
	const shortestDigest = 64
	if len(text) >= shortestDigest || strings.Count(text, ".") >= 2 {
		r.otherTexts = append(r.otherTexts, text)
	}
}

func (r *reader) link(from, to Subject, scope Scope) {
	r.links = append(r.links, Link{From: from, To: to, Scope: scope})
}

func variablesIn(text string) []string {
	if !strings.Contains(text, "${") {
		return nil
	}
	var names []string
	for _, use := range variableUse.FindAllStringSubmatch(text, -1) {
		names = append(names, use[1])
	}
	return names
}
