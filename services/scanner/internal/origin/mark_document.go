package origin

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// documentUse says what reads a document, which decides where markers can go.
type documentUse int

const (
	// kustomizeInput is an object, a patch or a kustomization. The fields that kustomize selects by get no marker.
	kustomizeInput documentUse = iota
	// plainData is anything else, such as Helm values. Every leaf gets a marker.
	plainData
	// parameters is plain data in which a string may hold YAML that a template inserts.
	parameters
)

// fieldPath is the keys from the top of a document to a node, with anyItem for each list index.
type fieldPath []string

const anyItem = "[]"

// fromEnd returns the nth step from the end of the path, where 1 is the last step. It returns "" if there is none.
func (p fieldPath) fromEnd(n int) string {
	if n > len(p) {
		return ""
	}
	return p[len(p)-n]
}

// mayBeOperation reports whether the path may lead to an operation of a JSON patch: to an item of a list that is
// either the whole document or the value of a "patch" key.
func (p fieldPath) mayBeOperation() bool {
	return p.fromEnd(1) == anyItem && (len(p) == 1 || p.fromEnd(2) == "patch")
}

func (p fieldPath) isPolicyAnnotation() bool {
	return len(p) == 3 && p[0] == "metadata" && p[1] == "annotations" && policy.IsAnnotation(p[2])
}

// isSelector reports whether kustomize picks objects or operations by the field, so that a marker in the field would
// change the build.
func (p fieldPath) isSelector() bool {
	if len(p) == 0 {
		return true
	}
	key := p.fromEnd(1)
	isDirective := strings.HasPrefix(key, "$") // For example $patch.
	if p[0] == "apiVersion" || isDirective {
		return true
	}
	if p[0] == "metadata" {
		return !p.isPolicyAnnotation()
	}
	return p[:len(p)-1].mayBeOperation() && slices.Contains([]string{"op", "path", "from"}, key)
}

// holdsPatch reports whether a string at the path is an inline patch.
func (p fieldPath) holdsPatch() bool {
	isStrategicMerge := len(p) == 2 && p[0] == "patchesStrategicMerge"
	return isStrategicMerge || p.fromEnd(1) == "patch" || p.fromEnd(1) == "jsonOp"
}

// holdsHelmValues reports whether the path leads to helm.values in a source of an Argo CD Application.
func (p fieldPath) holdsHelmValues() bool {
	if p.fromEnd(1) != "values" || p.fromEnd(2) != "helm" || p[0] != "spec" {
		return false
	}
	return p[1] == "source" || p[1] == "sources" || p[1] == "sourceHydrator"
}

// isContainerImage reports whether the path leads to the image of an item in containers, initContainers or the like.
func (p fieldPath) isContainerImage() bool {
	return p.fromEnd(1) == "image" && strings.HasSuffix(p.fromEnd(3), "ontainers")
}

// documentMarker converts one YAML document to a tree, and gives each leaf a site and a marker.
type documentMarker struct {
	layer            *layer
	document         *yaml.Node
	isKustomizeInput bool
	isSecret         bool
	isParameters     bool
	// siteByNode makes an alias lead to the same site as its anchor.
	siteByNode map[*yaml.Node]*Site
}

// markDocument returns a document of the layer as a tree with marked leaves.
func (l *layer) markDocument(document *yaml.Node, use documentUse) *yamltree.Node {
	m := documentMarker{
		layer:            l,
		document:         document,
		isKustomizeInput: use == kustomizeInput,
		isParameters:     use == parameters,
		isSecret:         yamldoc.Text(document, "kind") == "Secret",
		siteByNode:       map[*yaml.Node]*Site{},
	}
	const typicalDepth = 16
	return m.markNode(document, make(fieldPath, 0, typicalDepth), nil, nil)
}

// markNode converts a node and everything below it. key and mapping are nil unless the node is a value in a mapping.
func (m *documentMarker) markNode(node *yaml.Node, path fieldPath, key, mapping *yaml.Node) *yamltree.Node {
	node = yamldoc.Resolve(node)
	var tree *yamltree.Node
	switch {
	case node.Kind != yaml.ScalarNode && m.isKustomizeInput && path.isPolicyAnnotation():
		// Kustomize turns an annotation that is a list or a mapping into an empty string. Only the site then shows
		// what was written.
		tree = yamltree.NewString("")
	case node.Kind == yaml.MappingNode:
		tree = yamltree.NewMap()
		for _, entry := range yamldoc.Entries(node) {
			name := entry.Key.Value
			tree.Fields[name] = m.markNode(entry.Value, m.childPath(path, node, name), entry.Key, node)
		}
	case node.Kind == yaml.SequenceNode:
		tree = &yamltree.Node{Kind: yamltree.List}
		for _, item := range node.Content {
			tree.Items = append(tree.Items, m.markNode(item, append(path, anyItem), nil, nil))
		}
	default:
		tree = yamltree.Scalar(node.ShortTag(), node.Value)
	}
	if !tree.IsLeaf() {
		return tree
	}
	if m.isKustomizeInput && path.isSelector() && !m.isClusterVersion(node, path) {
		return tree
	}

	site := m.siteFor(node, key, mapping)
	switch {
	case m.isKustomizeInput && tree.Kind == yamltree.String:
		tree.Marked = m.markString(site, path)
	case m.isParameters && hasSeveralEntries(site.Value) && len(site.Value) <= maxNestedYAML:
		tree.Marked = markYAMLTemplate(site)
	default:
		tree.Marked = markScalar(site)
	}
	return tree
}

// siteFor returns the site of a node, and registers the site on first use.
func (m *documentMarker) siteFor(node, key, mapping *yaml.Node) *Site {
	if site := m.siteByNode[node]; site != nil {
		return site
	}
	site := m.layer.file.registerSite(&Site{
		Value:    node.Value,
		layer:    m.layer,
		node:     node,
		document: m.document,
		key:      key,
		mapping:  mapping,
	})
	m.siteByNode[node] = site
	return site
}

// childPath returns the path of a mapping's field. Inside a patch, that is the path which the field will have in the
// patched object.
func (m *documentMarker) childPath(path fieldPath, mapping *yaml.Node, key string) fieldPath {
	if !m.isKustomizeInput || path.fromEnd(1) != anyItem {
		return append(path, key)
	}
	if key == "value" && path.mayBeOperation() && yamldoc.Get(mapping, "op") != nil {
		return parseJSONPointer(yamldoc.Text(mapping, "path"))
	}
	if path.fromEnd(2) == "patchesStrategicMerge" {
		return fieldPath{key}
	}
	return append(path, key)
}

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

// parseJSONPointer converts the path of a JSON patch operation, such as /spec/containers/0/image.
func parseJSONPointer(pointer string) fieldPath {
	steps := strings.Split(strings.TrimPrefix(pointer, "/"), "/")
	for i, step := range steps {
		if isIndex := strings.Trim(step, "-0123456789") == ""; isIndex {
			steps[i] = anyItem
		} else {
			steps[i] = pointerUnescaper.Replace(step)
		}
	}
	return steps
}

var untaggedImage = regexp.MustCompile(`^([\w.:-]+/)*[\w.-]+$`)

// markString returns the marked text of a string that kustomize reads.
func (m *documentMarker) markString(site *Site, path fieldPath) string {
	isPatch := path.holdsPatch()
	mayHoldYAML := isPatch || m.isPlainTextData(path) || path.holdsHelmValues()
	switch {
	case m.isInApplicationSet(path):
		return markInApplicationSet(site, path)
	case m.holdsTemplateText(site, path):
		return markTemplate(site)
	case mayHoldYAML && strings.Contains(site.Value, ":") && len(site.Value) <= maxNestedYAML:
		nested, _ := parseLayer(m.layer.file, site, []byte(site.Value)) // It is nil if the string is not YAML.
		if isPatch {
			return markText(site, nested, asPatch)
		}
		return markText(site, nested, asData)
	case path.isContainerImage() && untaggedImage.MatchString(site.Value):
		// Kustomize selects images by name, so the marker must stand where a tag would.
		return site.Value + ":" + site.marker
	case path.fromEnd(2) == "literals":
		return markLiteral(site)
	default:
		return markScalar(site)
	}
}

// isPlainTextData reports whether the path leads to a data value of a ConfigMap or a Secret that is not in base64.
func (m *documentMarker) isPlainTextData(path fieldPath) bool {
	if len(path) != 2 {
		return false
	}
	if path[0] == "data" {
		return !m.isSecret
	}
	return path[0] == "stringData"
}
