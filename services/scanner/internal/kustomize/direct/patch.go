package direct

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize/library"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// parsedPatch is the parsed text of an entry of patches. Exactly one field is set.
type parsedPatch struct {
	merges     []*yamltree.Node
	operations []*yamltree.Node
}

// parsePatch returns nil for a patch that only the library can apply.
func parsePatch(text string) *parsedPatch {
	file, syntaxErr := yamldoc.Parse([]byte(text))
	if syntaxErr != nil || file.Check() != nil || len(file.Documents) == 0 || !file.IsPlain() || file.HasFoldedLines() {
		return nil
	}
	if file.Documents[0].Kind != yaml.SequenceNode {
		merges, err := library.Parse(text)
		if err != nil || len(merges) == 0 {
			return nil
		}
		return &parsedPatch{merges: merges}
	}
	isJSON := strings.HasPrefix(text, "[")
	if len(file.Documents) > 1 || isJSON && !json.Valid([]byte(text)) {
		return nil
	}
	operations, err := yamltree.FromYAML([]byte(text))
	if err != nil || len(operations.Items) == 0 || !survivesWriting(operations) {
		return nil
	}
	return &parsedPatch{operations: operations.Items}
}

// Patch applies an entry of patches. target may be nil.
func (s *Objects) Patch(c *Cache, text string, target *types.Selector) bool {
	patch := c.parsePatch(text)
	if patch == nil {
		return false
	}
	if target == nil {
		return s.mergeByID(c, patch.merges)
	}
	selected, isSure := s.selectObjects(target)
	if !isSure || len(patch.merges) > 1 {
		return false
	}
	for _, o := range selected {
		if len(patch.merges) == 0 {
			isSure = o.applyOperations(patch.operations)
		} else {
			isSure = s.merge(c, o, withField(patch.merges[0], "apiVersion", o.node.Field("apiVersion")))
		}
		if !isSure {
			return false
		}
	}
	return true
}

// mergeByID applies each patch to the one object that it names.
func (s *Objects) mergeByID(c *Cache, patches []*yamltree.Node) bool {
	for _, patch := range patches {
		id := idOf(patch)
		var matches []*object
		for _, o := range s.list {
			if o.hasOrHadID(id) {
				matches = append(matches, o)
			}
		}
		if len(matches) != 1 || !s.merge(c, matches[0], patch) {
			return false
		}
	}
	return len(patches) > 0
}

// selectObjects returns the objects that a target matches, by their original or their current name and namespace.
func (s *Objects) selectObjects(target *types.Selector) (selected []*object, isSure bool) {
	isGroup, groupErr := compilePattern(target.Group)
	isVersion, versionErr := compilePattern(target.Version)
	isKind, kindErr := compilePattern(target.Kind)
	isNamespace, namespaceErr := compilePattern(target.Namespace)
	isName, nameErr := compilePattern(target.Name)
	byLabels, labelErr := labels.Parse(target.LabelSelector)
	byAnnotations, annotationErr := labels.Parse(target.AnnotationSelector)
	err := errors.Join(groupErr, versionErr, kindErr, namespaceErr, nameErr, labelErr, annotationErr)
	if err != nil || mentionsOwnAnnotation(target.AnnotationSelector) {
		return nil, false
	}
	for _, o := range s.list {
		original := o.originalID()
		group, version := resid.ParseGroupVersion(o.id.apiVersion)
		matches := isKind(o.id.kind) && isGroup(group) && isVersion(version) &&
			(isName(o.id.name) || isName(original.name)) &&
			(isNamespace(o.id.namespace) || isNamespace(original.namespace)) &&
			o.matchesPairs("labels", byLabels) && o.matchesPairs("annotations", byAnnotations)
		if matches {
			selected = append(selected, o)
		}
	}
	return selected, true
}

// compilePattern returns the test for a field of a target, which is a regular expression or is empty.
func compilePattern(expression string) (matches func(text string) bool, err error) {
	if regexp.QuoteMeta(expression) == expression {
		return func(text string) bool { return expression == "" || text == expression }, nil
	}
	compiled, err := regexp.Compile("^(?:" + expression + ")$")
	if err != nil {
		return nil, err
	}
	return compiled.MatchString, nil
}

func (o *object) matchesPairs(field string, selector labels.Selector) bool {
	if selector.Empty() {
		return true
	}
	pairs := labels.Set{}
	written := o.node.Get("metadata", field)
	for _, key := range written.Keys() {
		pairs[key] = written.Text(key)
	}
	return selector.Matches(pairs)
}

// survivesWriting reports whether a node is sure to stay the same when the library writes it as YAML and reads it back.
func survivesWriting(node *yamltree.Node) bool {
	switch node.Kind {
	case yamltree.Number:
		return yamldoc.IsPlainNumber(node.Value)
	case yamltree.String:
		return isOneLine(node.Value) || isUsualBlock(node.Value)
	case yamltree.Map:
		for key, field := range node.Fields {
			if key == "" || !isOneLine(key) || !survivesWriting(field) {
				return false
			}
		}
		return true
	default:
		return !slices.ContainsFunc(node.Items, func(item *yamltree.Node) bool { return !survivesWriting(item) })
	}
}

// isOneLine reports whether a text has no line break or other control character, and is not YAML's merge key.
func isOneLine(text string) bool {
	return text != "<<" && !strings.ContainsFunc(text, yamltree.NeedsEscape)
}

// isUsualBlock reports whether a text starts with a visible character, and has no control character but line feeds.
func isUsualBlock(text string) bool {
	isUnusual := func(r rune) bool { return r != '\n' && yamltree.NeedsEscape(r) }
	return strings.Contains(text, "\n") && text[0] > ' ' && !strings.ContainsFunc(text, isUnusual)
}
